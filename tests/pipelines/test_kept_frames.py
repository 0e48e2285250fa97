"""What a class holds back leaves on its own stream, and one stream's failures are its own."""

import pytest

from tests.harness import PROBE
from tests.pipelines.test_streams import flat, frames, line

CLASSES = """
from kit import *

class Delay(pyml.Transform):
    KEEPS_STATE = True
    def start(self):
        self.held = []
    def process(self, frame):
        frame.add_classification(f"{frame.stream}:{frame.array[0, 0, 0]}", 1.0)
        self.held.append(frame)
        return self.held.pop(0) if len(self.held) > 3 else []
    def drain(self):
        return [self.held.pop(0) for _ in list(self.held)]

class Last:
    INPUT_CAPS, KEEPS_STATE = "video/x-raw,format=RGB", True
    def g2g_process(self, buf, width, height, fmt, meta):
        self.last = bytes(buf)
    def g2g_eos(self):
        say(self.last[0])

class Picky(pyml.Transform):
    def process_batch(self, frames):
        for frame in frames:
            frame.array += 100
            frame.add_classification(str(frame.array[0, 0, 0]), 1.0)
        if any(frame.stream == 1 for frame in frames):
            raise ValueError("bad")
"""


def labels(result, stream):
    return [label for frame in frames(result, stream) for label, _ in frame["classes"]]


@pytest.mark.parametrize("executor", ["inline", "thread", "process"])
def test_kept_frames_leave_on_their_own_streams_although_one_ends_early(backend, executor):
    backend.write("c.py", CLASSES)
    streams = [flat(*range(count), width=4 + 4 * count) for count in (2, 9, 5)]
    between = f"pyelement module=c.py class=Delay executor={executor}"
    result = backend.run(line(backend, between, *streams))
    for index, stream in enumerate(streams):
        assert labels(result, index) == [f"{index}:{number}" for number in range(len(stream))]


def test_the_instance_of_each_stream_is_drained_once(backend):
    backend.write("c.py", CLASSES)
    streams = flat(1, 2), flat(11, 12, 13, 14), flat(21)
    said = backend.run(line(backend, "pyelement module=c.py class=Last", *streams)).said
    assert sorted(item for item in said if isinstance(item, int)) == [2, 14, 21]


@pytest.mark.parametrize("executor", ["inline", "process"])
def test_a_failed_batch_is_tried_again_as_it_came(backend, executor):
    backend.write("c.py", CLASSES)
    between = f"pyelement module=c.py class=Picky on-error=drop executor={executor}"
    sinks = [f"{PROBE} py::tag={index}" for index in range(3)]
    result = backend.run(line(backend, between, flat(1, 2), flat(3, 4), flat(5, 6), sinks=sinks))
    assert [labels(result, index) for index in range(3)] == [["101", "102"], [], ["105", "106"]]
