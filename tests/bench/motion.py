"""What pyml_motion costs, and on the clip that MOTION_CLIP names, what it saves and misses."""

import itertools
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

from tests.bench.measure import ELEMENTS, PINNED, heading, launch, row

WIDTH, HEIGHT = 1920, 1080
BYTES_A_PIXEL = {"I420": 1.5, "NV12": 1.5, "P010_10LE": 3, "RGB": 3, "RGBA": 4}
# Frames are read in turn from so much memory, which no cache holds.
MEMORY = 400 * 10**6
# Of the frames that were passed over, the detector labels so many.
LABELLED = 60

# The difference between two runs is the element's, since the source touches no memory.
PROGRAM = """
import os, sys, time, gi
gi.require_version("Gst", "1.0")
from gi.repository import Gst
Gst.init([])
caps, (size, count, kinds) = sys.argv[1], map(int, sys.argv[2:])
images = [os.urandom(size) for _ in range(kinds)]
buffers = [Gst.Buffer.new_wrapped(images[number % kinds]) for number in range(count)]

def seconds(element, frames=1000):
    pipeline = Gst.parse_launch(f"appsrc name=s format=time caps={caps} ! {element} ! fakesink")
    source = pipeline.get_by_name("s")
    pipeline.set_state(Gst.State.PAUSED)
    for number in range(frames):
        buffer = buffers[number % count].copy_region(Gst.BufferCopyFlags.MEMORY, 0, size)
        buffer.pts = number * Gst.SECOND // 30
        source.emit("push-buffer", buffer)
    source.emit("end-of-stream")
    pipeline.get_state(Gst.CLOCK_TIME_NONE)
    began = time.process_time()
    pipeline.set_state(Gst.State.PLAYING)
    ends = Gst.MessageType.EOS | Gst.MessageType.ERROR
    assert pipeline.get_bus().timed_pop_filtered(Gst.CLOCK_TIME_NONE, ends).type == Gst.MessageType.EOS
    spent = time.process_time() - began
    pipeline.set_state(Gst.State.NULL)
    return spent / frames

ours, bare = (min(seconds(element) for _ in range(3)) for element in ("pyml_motion", "identity"))
print((ours - bare) * 1e3)
"""


def opencv_cost(format, size):
    """Milliseconds for the usual recipe: a small grey image, its difference, and a count."""
    import cv2

    cv2.setNumThreads(1)
    shape = (HEIGHT, WIDTH, size // (WIDTH * HEIGHT)) if "RGB" in format else (HEIGHT, WIDTH)
    image = np.random.default_rng(0).integers(0, 255, shape, "u2" if "10" in format else "u1")
    images, last = [image.copy() for _ in range(MEMORY // size)], None
    began = time.process_time()
    for image in images:
        grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) if image.ndim == 3 else image
        small = cv2.resize(grey, (160, 90), interpolation=cv2.INTER_AREA)
        np.count_nonzero(cv2.absdiff(small, small if last is None else last) > 10)
        last = small
    return (time.process_time() - began) / len(images) * 1e3


def cost():
    heading("Motion at 1080p, from outside the cache", "OpenCV")
    for format, kinds in [*((it, 1) for it in BYTES_A_PIXEL), ("I420", 2), ("RGB", 2)]:
        size = int(WIDTH * HEIGHT * BYTES_A_PIXEL[format])
        caps = f"video/x-raw,format={format},width={WIDTH},height={HEIGHT},framerate=30/1"
        command = [*PINNED, "python", "-c", PROGRAM, caps, *map(str, (size, MEMORY // size, kinds))]
        label = f"{format}, {'still' if kinds == 1 else 'snow'}"
        row(label, float(subprocess.check_output(command)), opencv_cost(format, size), "ms")


def decode(clip, rest):
    command = launch(f"filesrc name=clip ! decodebin ! {rest}")
    command.insert(command.index("name=clip"), f"location={clip}")
    return subprocess.check_output(command, text=True)


def overlap(one, other):
    def area(left, top, right, bottom):
        return max(right - left, 0) * max(bottom - top, 0)

    common = area(*map(max, one[:2], other[:2]), *map(min, one[2:], other[2:]))
    return common / (area(*one) + area(*other) - common)


def savings(clip, scratch):
    """A person is missed if the last frame that the model was given has nobody in that place."""
    decode(clip, f"pyml_motion ! pyml_metasink location={scratch}/records")
    marks = [
        "motion" in json.loads(line) for line in (scratch / "records").read_text().splitlines()
    ]
    last_marked = list(itertools.accumulate((n * mark for n, mark in enumerate(marks)), max))
    passed = [number for number, mark in enumerate(marks) if not mark]
    print(f"\n{clip.name}: {len(passed)} of {len(marks)} calls saved", flush=True)
    if not passed:
        return
    sample = [passed[at] for at in np.unique(np.linspace(0, len(passed) - 1, LABELLED, dtype=int))]
    (scratch / "wanted").write_text(json.dumps(sample + [last_marked[n] for n in sample]))
    labeller = f"pysink module={ELEMENTS}/people.py py::wanted={scratch}/wanted"
    people = dict(map(json.loads, decode(clip, f"videoconvert ! {labeller}").splitlines()))
    is_known = [
        any(overlap(box, earlier) >= 0.5 for earlier in people[last_marked[number]])
        for number in sample
        for box in people[number]
    ]
    print(
        f"  In {len(sample)} of the frames passed over, DETR labels {len(is_known)} people. "
        f"{is_known.count(False)} of them are not where the last marked frame has a person."
    )


def main():
    cost()
    if clip := os.environ.get("MOTION_CLIP"):
        with tempfile.TemporaryDirectory() as scratch:
            savings(Path(clip), Path(scratch))
    else:
        print("  Set MOTION_CLIP to a video of people, for the calls saved and the people missed.")
