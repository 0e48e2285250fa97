"""`pyml_camera`, against a real RTSP server."""

import contextlib
import itertools
import json
import re
import shlex
import signal
import subprocess
import threading
import time
import urllib.parse

import pytest
from PIL import Image

from tests.harness.streams import wait_until

WATCH = "pysink module=camerakit class=Watch"
PASSWORD = "s3cr/t@#word"


class Run:
    """A pipeline that plays under the launcher, and all that it has printed."""

    def __init__(self, runner, line, **variables):
        command = ["pyml-launch", "--backend", runner.backend, "-m", "-e", *shlex.split(line)]
        self.process = runner.start(command, PYTHONUNBUFFERED=1, **variables)
        self.lines = []
        pipes = self.process.stdout, self.process.stderr
        self.readers = [threading.Thread(target=self.read, args=[pipe]) for pipe in pipes]
        for reader in self.readers:
            reader.start()

    def read(self, pipe):
        with pipe:
            for line in pipe:
                self.lines.append(line)

    @property
    def text(self):
        return "".join(self.lines)

    @property
    def states(self):
        return re.findall(r'pyml-camera.*?state(?:=\(string\)|":")(\w+)', self.text) or re.findall(
            r'"state":"(\w+).*pyml-camera', self.text
        )

    def frames(self, camera=0, since=0):
        said = map(json.loads, re.findall(r"> (\{.*\})", self.text))
        return [one for one in said if one["camera"] == camera and one["made"] >= since]

    def wait(self, condition):
        try:
            wait_until(lambda: condition() or self.process.poll() is not None)
        finally:
            assert condition(), self.text[-5000:]

    def wait_for_frames(self, camera=0):
        """Waits for ten that are made from now on."""
        since = time.monotonic()
        self.wait(lambda: len(self.frames(camera, since)) >= 10)
        return self.frames(camera, since)

    def wait_for_state(self, state):
        self.wait(lambda: self.states[-1:] == [state])


@contextlib.contextmanager
def playing(runner, line, **variables):
    """It must end well on Ctrl-C, whatever state its cameras are in."""
    run = Run(runner, line, **variables)
    try:
        yield run
        run.process.send_signal(signal.SIGINT)
        with contextlib.suppress(subprocess.TimeoutExpired):
            run.process.wait(30)
    finally:
        run.process.kill()
        for reader in run.readers:
            reader.join()
    assert run.process.wait() == 0 and "CRITICAL" not in run.text, run.text[-5000:]
    assert '"is_real": false' not in run.text


def rises(frames):
    return all(one["pts"] < other["pts"] for one, other in itertools.pairwise(frames))


@pytest.mark.parametrize("codec", ["h264", "h265"])
def test_a_camera_gives_the_format_that_downstream_takes(backend, servers, codec):
    server = servers(codec=codec).start()
    frames = backend.run(f"pyml_camera uri={server.uri()} num-buffers=10 ! {WATCH}").said
    assert [(one["is_real"], one["width"]) for one in frames] == [(True, 128)] * 10
    assert rises(frames)


@pytest.mark.parametrize("codec", ["h264", "h265"])
@pytest.mark.parametrize(("colorimetry", "light"), [("bt709", 255), ("1:4:5:1", 235)])
def test_a_camera_may_have_either_range(backend, servers, codec, colorimetry, light):
    server = servers(codec=codec, more_caps=f",colorimetry={colorimetry}").start()
    frames = backend.run(f"pyml_camera uri={server.uri()} num-buffers=3 ! {WATCH}").said
    assert [one["light"] for one in frames] == pytest.approx([light] * 3, abs=3)


def test_a_snapshot_is_not_washed_out(backend, servers):
    source = f"pyml_camera uri={servers().start().uri()} num-buffers=1"
    backend.run(f"{source} ! jpegenc ! filesink location=out.jpg")
    with Image.open(backend.folder / "out.jpg") as image:
        assert min(image.getpixel((127, 63))) > 250


def test_a_camera_may_be_down_drop_stall_and_change_its_size(backend, servers):
    server = servers()
    with playing(backend, f"pyml_camera uri={server.uri()} timeout=2 ! {WATCH}") as run:
        run.wait_for_state("disconnected")
        server.start()
        assert run.wait_for_frames()[-1]["width"] == 128
        server.kill()
        run.wait_for_state("disconnected")
        server.start(size=(192, 96))
        assert run.wait_for_frames()[-1]["width"] == 192
        server.process.send_signal(signal.SIGSTOP)
        run.wait_for_state("disconnected")
        server.process.send_signal(signal.SIGCONT)
        run.wait_for_frames()
        server.process.send_signal(signal.SIGSTOP)
        run.wait_for_state("disconnected")
    assert run.states == ["connecting", *["disconnected", "connected"] * 3, "disconnected"]
    assert rises(run.frames())


def test_frames_have_the_cameras_capture_time(backend, servers):
    with playing(backend, f"pyml_camera uri={servers().start().uri()} ! {WATCH}") as run:
        run.wait(lambda: any(frame["capture_time"] for frame in run.frames()))
    frame = next(frame for frame in run.frames() if frame["capture_time"])
    made = frame["made"] + time.time() - time.monotonic()
    assert frame["capture_time"] / 1e9 == pytest.approx(made, abs=1)


def test_a_scaler_hides_a_change_of_size(backend, servers):
    server = servers(size=(128, 64)).start()
    scale = "videoconvert ! videoscale ! video/x-raw,format=RGB,width=128,height=64"
    with playing(backend, f"pyml_camera uri={server.uri()} ! {scale} ! fakesink") as run:
        run.wait_for_state("connected")
        server.kill()
        run.wait_for_state("disconnected")
        server.start(size=(256, 128))
        run.wait_for_state("connected")


def test_jumps_in_a_cameras_time_are_not_passed_on(backend, servers):
    server = servers().start()
    began = time.monotonic()
    with playing(backend, f"pyml_camera uri={server.uri()} ! {WATCH}") as run:
        for _ in range(4):
            run.wait_for_frames()
            server.process.send_signal(signal.SIGUSR1)
        run.wait_for_frames()
    assert rises(run.frames()) and run.frames()[-1]["pts"] / 1e9 < time.monotonic() - began


def test_a_key_frame_is_awaited_for_longer_than_the_timeout(backend, servers):
    server = servers(key_seconds=6).start()
    line = f"pyml_camera uri={server.uri()} timeout=2 ! {WATCH}"
    with playing(backend, line) as first:
        first.wait_for_frames()
        with playing(backend, line) as late:
            late.wait_for_frames()
    assert late.states == ["connecting", "connected"]


@pytest.mark.parametrize("spelt", [PASSWORD, urllib.parse.quote(PASSWORD, safe="")])
def test_the_right_password_is_sent_and_never_shown(backend, servers, spelt):
    server = servers(password=PASSWORD).start()
    line = f"pyml_camera uri={server.uri(user_info=f'admin:{spelt}@')} ! {WATCH}"
    with playing(backend, line, GST_DEBUG="3,pyml*:6,rtsp*:6", G2G_DEBUG="6") as run:
        run.wait_for_frames()
        server.kill()
        run.wait_for_state("disconnected")
    assert "s3cr" not in run.text


@pytest.mark.parametrize(
    ("user_info", "words"),
    [("admin:s3cret@", "the password is wrong"), ("", "it needs a user name and a password")],
)
def test_a_wrong_password_is_reported_as_such_and_never_shown(backend, servers, user_info, words):
    server = servers(password=PASSWORD).start()
    uri = f"{server.uri(user_info=user_info)}?password=s3cret"
    with playing(backend, f"pyml_camera uri={uri} ! {WATCH}") as run:
        run.wait_for_state("unauthorized")
    assert words in run.text and "s3cr" not in run.text


def test_one_cameras_trouble_holds_no_other_up(backend, servers):
    steady, troubled = servers().start(), servers(rates={1: 10})
    backend.write("model.py", MODEL)
    line = "pyml_streammux name=m ! pyelement module=model.py ! pyml_streamdemux name=d"
    for number, server in enumerate([steady, troubled]):
        line += f" pyml_camera uri={server.uri(number)} ! m.sink_{number} d.src_{number} ! {WATCH}"
    with playing(backend, line) as run:
        for size in (128, 64), (160, 80):
            run.wait_for_frames(0)
            troubled.start(size=size)
            assert run.wait_for_frames(1)[-1]["width"] == size[0]
            troubled.kill()
        run.wait_for_frames(0)
    assert rises(run.frames(0)) and rises(run.frames(1))


MODEL = """
import camerakit, pyml
class Model(pyml.Transform):
    INPUT_CAPS = "video/x-raw,format=RGB"
    def process_batch(self, frames):
        assert all(camerakit.read(frame)[0] == frame.stream for frame in frames)
"""


def test_a_file_is_played_in_real_time_and_again(backend, gst):
    gst.run("videotestsrc num-buffers=5 ! video/x-raw,format=I420,framerate=10/1 ! x264enc "
            "! mp4mux ! filesink location='a b.mp4'")  # fmt: skip
    uri = (backend.folder / "a b.mp4").as_uri()
    result = backend.run(f"pyml_camera uri={uri} num-buffers=12 ! {WATCH}")
    frames = result.said
    assert "no video" not in result.stdout + result.stderr
    assert len(frames) == 12 and rises(frames) and frames[-1]["pts"] - frames[0]["pts"] > 0.8e9


@pytest.mark.parametrize(
    ("uri", "words"),
    [("", "set uri to"), ("uri=front-door", "set uri to"), ("uri=nope://127.0.0.1/", "nope://")],
)
def test_a_uri_that_can_never_work_is_an_error(backend, uri, words):
    backend.fail(f"pyml_camera {uri} ! fakesink", words)


def test_the_element_can_be_inspected_and_its_uri_read_without_the_password(gst):
    assert "timeout" in gst.inspect("pyml_camera")
    program = """
        camera = Gst.parse_launch("pyml_camera uri=rtsp://me:secret@127.0.0.1/a?token=secret&n=1")
        say(camera.get_property("uri"))
    """
    assert gst.application(program).said == ["rtsp://me:***@127.0.0.1/a?token=***&n=1"]
