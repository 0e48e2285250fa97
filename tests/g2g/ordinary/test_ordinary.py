"""Ordinary pipelines run on g2g as typed, and give what they give on GStreamer."""

import json
import signal
import socket
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.g2g.ordinary import media, pipelines, results
from tests.harness import BACKENDS, Runner
from tests.launcher.conftest import Launcher

SERVERS = Path(__file__).with_name("servers.py")
PASSWORD = "hunter2"
CAMERA = (
    "multifilesrc location=frame%03d.jpg start-index=1 loop=true caps=image/jpeg,framerate=25/1 "
    "! jpegdec ! videoconvert ! video/x-raw,format=I420,colorimetry=bt601 "
    "! x264enc tune=zerolatency key-int-max=5 ! rtph264pay name=pay0 config-interval=-1"
)
CLASSES = f"module={media.CLASSES}"
ELEMENTS = {
    name.lower(): f"pysink {CLASSES} class={name}" for name in ("Video", "Bgr", "Audio", "Speech")
}
ELEMENTS["invert"] = f"pyelement {CLASSES} class=Invert"


@contextmanager
def running(runner, command):
    with runner.start(command) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_until(condition, process):
    deadline = time.monotonic() + 30
    while not condition():
        assert process.poll() is None, process.communicate()
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.fixture(scope="module")
def library(tmp_path_factory, environment):
    """A `Runner` in the folder of the media."""
    gst = Runner("gst", tmp_path_factory.mktemp("media"), environment)
    media.make_all(gst)
    return gst


@pytest.fixture(scope="module")
def addresses(library):
    with running(library, [sys.executable, SERVERS, PASSWORD, CAMERA]) as server:
        http, rtsp = server.stdout.readline().split()
        yield {
            "http": f"http://127.0.0.1:{http}",
            "rtsp": f"rtsp://127.0.0.1:{rtsp}/camera",
            "private": f"rtsp://me:{PASSWORD}@127.0.0.1:{rtsp}/private",
        }


@pytest.fixture
def port():
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@pytest.fixture
def fill(library, addresses, port):
    return lambda line: line.format(folder=library.folder, port=port, **addresses, **ELEMENTS)


@pytest.fixture
def launchers(tmp_path, environment, library):
    """One for each backend, in a folder of its own that has the media."""
    made = [Launcher(name, tmp_path / name, environment | {"no_proxy": "*"}) for name in BACKENDS]
    for launcher in made:
        launcher.folder.mkdir()
        for file in library.folder.iterdir():
            (launcher.folder / file.name).symlink_to(file)
    return made


@pytest.mark.parametrize("name", pipelines.FILES | pipelines.TEXT)
def test_a_pipeline_gives_the_same_on_both_backends(launchers, fill, name):
    for launcher in launchers:
        launcher.run(fill((pipelines.FILES | pipelines.TEXT)[name]), time_limit=30)
    results.check(*(launcher.folder for launcher in launchers), has_text=name in pipelines.TEXT)


def test_an_encoder_prints_no_statistics(launchers):
    _, g2g = launchers
    assert "x264 @" not in g2g.run("videotestsrc num-buffers=1 ! x264enc ! fakesink").stderr


@pytest.mark.parametrize("name", pipelines.LIVE)
def test_a_live_stream_gives_the_same_on_both_backends(launchers, fill, library, name):
    camera = library.command(fill(CAMERA + " ! udpsink host=127.0.0.1 port={port}"))
    with running(library, camera):
        for launcher in launchers:
            with running(launcher, launcher.command(fill(pipelines.LIVE[name]), "-q")) as run:
                folder = launcher.folder
                wait_until(lambda: len(results.kept(folder).arrays) >= 2 * media.FRAMES, run)  # noqa: B023
                run.send_signal(signal.SIGINT)
                result = launcher.finish(run, time_limit=10)
                # GStreamer's rtspsrc sometimes cuts off its own PAUSE request as it stops.
                cut_off = "Could not send message. (Received end-of-file)"
                is_cut_off = launcher.backend == "gst" and cut_off in result.stderr
                assert (result.status == 0 or is_cut_off) and PASSWORD not in str(result), result
    results.check_loop(*(launcher.folder for launcher in launchers), media.FRAMES)


@pytest.mark.parametrize(
    "source", ["rtspsrc location={}-gone", "uridecodebin name=d uri={} d.", "uridecodebin uri=no{}"]
)
def test_a_failure_on_g2g_shows_no_password(launchers, addresses, source):
    _, g2g = launchers
    result = g2g.fail(f"{source.format(addresses['private'])} ! fakesink", "127.0.0.1")
    assert PASSWORD not in str(result)


@pytest.mark.parametrize("name", pipelines.SENDERS)
def test_a_receiver_gets_the_same_from_both_backends(launchers, fill, port, name):
    for launcher in launchers:
        with socket.socket(type=socket.SOCK_DGRAM) as receiver:
            receiver.bind(("127.0.0.1", port))
            launcher.run(fill(pipelines.SENDERS[name]))
            receiver.sendto(b"", receiver.getsockname())
            packets = iter(lambda: receiver.recv(65536), b"")
            framed = b"".join(len(packet).to_bytes(2) + packet for packet in packets)
        (launcher.folder / "packets").write_bytes(framed)
        stream = pipelines.RTP.replace("x-rtp", "x-rtp-stream")
        Runner("gst", launcher.folder, launcher.environment).run(
            fill(
                f"filesrc location=packets ! {stream} ! rtpstreamdepay ! rtph264depay "
                "! avdec_h264 ! videoconvert ! {video}"
            )
        )
    results.check_loop(*(launcher.folder for launcher in launchers), media.FRAMES)


def test_a_cameras_frames_have_their_capture_time(launchers, fill):
    sources = {
        "gst": "rtspsrc location={rtsp} latency=100 add-reference-timestamp-meta=true "
        "! rtph264depay",
        "g2g": "rtspsrcn name=camera location={rtsp} camera.",
    }
    for launcher in launchers:
        records, began = launcher.folder / "records", time.time()
        records.touch()
        line = f"{sources[launcher.backend]} ! h264parse ! avdec_h264 ! pyml_metasink"
        with running(launcher, launcher.command(fill(f"{line} location=records"))) as run:
            wait_until(lambda: records.read_text().count("capture_time") > 1, run)  # noqa: B023
        first = next(line for line in records.read_text().splitlines() if "capture_time" in line)
        assert began - 1 < json.loads(first)["capture_time"] < time.time() + 1
