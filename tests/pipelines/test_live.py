"""A live stream keeps up with a slow class, and a file beside it loses nothing."""

import re

import pytest

from tests.harness import BACKENDS, Runner

FRAMES = 60
CLASSES = f"""
from kit import *

class Camera(pyml.Source):
    OUTPUT_CAPS = "video/x-raw,format=RGB,width=8,height=8,framerate=50/1"
    def frames(self):
        for number in range({FRAMES}):
            yield np.full((8, 8, 3), number, np.uint8)

class Slow(pyml.Transform):
    seconds = pyml.Property(0.1)
    def process_batch(self, frames):
        time.sleep(self.seconds)

class Pairs(Slow):
    def start(self):
        self.seen = [[], []]
    def process_batch(self, frames):
        time.sleep(self.seconds)
        for frame in frames:
            self.seen[frame.stream].append(round(frame.stream_time / 20e6))
    def drain(self):
        say("file", self.seen[0]), say("camera", self.seen[1])

class Jump(pyml.Transform):
    def process(self, frame):
        jump = 3600 * 10**9 * (10 <= frame.array[0, 0, 0] < 40).item()
        return pyml.Output(frame.array.copy(), pts=frame.pts + jump)

class Count(pyml.Sink):
    tag = pyml.Property("")
    def start(self):
        self.seen = []
    def process(self, frame):
        self.seen.append(int(frame.array[0, 0, 0]))
    def drain(self):
        say(self.tag, self.seen)
"""
FILE = "pysrc module=c.py class=Camera"
CAMERA = f"{FILE} is-live=true"
TEST_CAMERA = (
    f"videotestsrc is-live=true num-buffers={FRAMES} "
    "! video/x-raw,width=8,height=8,framerate=50/1 ! videoconvert ! video/x-raw,format=RGB"
)
SLOW = "pyelement name=slow module=c.py class=Slow"
COUNT = "pysink module=c.py class=Count"
ALL = list(range(FRAMES))
WARNING = "Slow is slower than its input"


def run(backend, line):
    backend.write("c.py", CLASSES)
    result = backend.run(line)
    return dict(result.said), result.stderr.count(WARNING)


def is_thinned(seen):
    return seen == sorted(set(seen)) and len(seen) < FRAMES * 2 // 3


@pytest.mark.parametrize("settings", ["", "executor=inline", "executor=process", "workers=2"])
def test_a_slow_class_gets_the_newest_frames_of_a_camera(backend, settings):
    seen, warnings = run(backend, f"{CAMERA} ! {SLOW} {settings} py::seconds=0.2 ! {COUNT}")
    assert is_thinned(seen[""]) and warnings == 1, seen


@pytest.mark.parametrize(
    "line",
    [
        f"{CAMERA} ! {SLOW} py::seconds=0.03 when-busy=wait",
        f"{CAMERA} ! {SLOW} py::seconds=0.03 qos=false",
        f"{FILE} ! {SLOW} py::seconds=0.03",
        f"{FILE} ! clocksync ! {SLOW} py::seconds=0.03",
    ],
    ids=["wait", "no qos", "file", "file in real time"],
)
def test_otherwise_every_frame_is_kept(backend, line):
    assert run(backend, f"{line} ! {COUNT}") == ({"": ALL}, 0)


def test_cameras_share_the_class(backend):
    inputs = " ".join(f"{CAMERA} ! m.sink_{n} d.src_{n} ! {COUNT} py::tag={n}" for n in range(3))
    seen, warnings = run(backend, f"mp_streammux name=m ! {SLOW} ! mp_streamdemux name=d {inputs}")
    assert warnings == 1 and len(seen) == 3
    assert all(is_thinned(own) and own[-1] == FRAMES - 1 and len(own) > 3 for own in seen.values())


@pytest.mark.parametrize("executor", ["auto", "inline"])
def test_a_file_beside_a_camera_loses_nothing_and_holds_it_back_little(backend, executor):
    seen, _ = run(
        backend,
        f"mp_streammux name=m ! {SLOW} py::seconds=0.08 executor={executor} ! mp_streamdemux name=d "
        f"{CAMERA} ! m.sink_0 d.src_0 ! {COUNT} py::tag=camera "
        f"{FILE} ! m.sink_1 d.src_1 ! {COUNT} py::tag=file",
    )
    assert seen["file"] == ALL and is_thinned(seen["camera"])
    assert seen["camera"][-1] == FRAMES - 1 or executor == "inline"


@pytest.mark.parametrize("name", BACKENDS)
def test_the_statistics_show_each_stream(tmp_path, environment, name):
    runner = Runner(name, tmp_path, environment)
    runner.write("c.py", CLASSES)
    inputs = " ".join(f"{CAMERA} ! m.sink_{n} d.src_{n} ! fakesink" for n in range(2))
    line = f"mp_streammux name=m ! {SLOW} ! mp_streamdemux name=d {inputs}"
    table = runner.execute(["pyml-launch", "--backend", name, "--stats", line]).stderr
    rows = re.findall(r"^slow +(\d+) +(\d+) +(\d+) +(\d+)\.\d +\d+\.\d$", table, re.MULTILINE)
    assert [row[0] for row in rows] == ["0", "1"], table
    for _, frames, drops, delay in rows:
        assert int(frames) + int(drops) == FRAMES and int(drops) > 0 and int(delay) >= 100


def test_an_aggregator_of_cameras_gets_their_newest_frames(backend):
    inputs = f"{CAMERA} ! m.sink_0 {CAMERA} ! m.sink_1"
    seen, warnings = run(backend, f"pyaggregator name=m module=c.py class=Slow ! {COUNT} {inputs}")
    assert is_thinned(seen[""]) and warnings == 1


def test_an_aggregator_gets_all_of_a_file_and_the_newest_frames_of_a_camera(backend):
    pairs = "pyaggregator name=m module=c.py class=Pairs py::seconds=0.05 ! fakesink"
    seen, _ = run(backend, f"{pairs} {FILE} ! m.sink_0 {TEST_CAMERA} ! m.sink_1")
    assert seen["file"] == ALL and is_thinned(seen["camera"])


def test_no_output_waits_out_a_jump_in_a_cameras_time(backend):
    ends = " ".join(f"d.src_{n} ! clocksync ! {COUNT} py::tag={n}" for n in range(2))
    jumping = f"{CAMERA} ! pyelement module=c.py class=Jump qos=false"
    line = f"mp_streammux name=m ! mp_streamdemux name=d {CAMERA} ! m.sink_0 {jumping} ! m.sink_1"
    assert run(backend, f"{line} {ends}") == ({"0": ALL, "1": ALL}, 0)


def test_a_live_test_source_is_live(backend):
    seen, warnings = run(backend, f"{TEST_CAMERA} ! {SLOW} ! {COUNT}")
    assert len(seen[""]) < FRAMES * 2 // 3 and warnings == 1
