"""What the classes in the tests share."""

import glob
import json
import os
import sys
import time
import zlib

import numpy as np

import pyml

__all__ = [
    "box_adder",
    "checksum",
    "np",
    "os",
    "pyml",
    "say",
    "tight_planes",
    "time",
    "touch",
    "wait_for",
]


def say(*values):
    """Reports to the test. One write keeps lines from different threads whole."""
    sys.stdout.write(f"> {json.dumps(values[0] if len(values) == 1 else values)}\n")


def checksum(*arrays):
    return zlib.crc32(b"".join(array.tobytes() for array in arrays))


def tight_planes(buf, width, height, format):
    values = np.frombuffer(buf, "<u2" if format in ("GRAY16_LE", "P010_10LE") else "u1")
    half = (height + 1) // 2, (width + 1) // 2
    luma, chroma = values[: width * height], values[width * height :]
    if format == "I420":
        return luma.reshape(height, width), *chroma.reshape(2, *half)
    if format in ("NV12", "P010_10LE"):
        return luma.reshape(height, width), chroma.reshape(*half, 2)
    return (values.reshape(height, width, -1),)


def box_adder(meta):
    """Like `frame.add_detection`, with a label table of its own."""
    names = []

    def add(label, x, y, w, h, score=1.0, track_id=None):
        names.append(label)
        meta.set_class_names(names)
        handle = meta.add_object(len(names) - 1, x, y, w, h, score)
        if track_id is not None:
            meta.relate(handle, meta.add_tracking(track_id))

    return add


class Probe(pyml.Sink):
    READS_PIXELS = False
    tag = pyml.Property("")

    def process(self, frame):
        say(
            {
                "tag": self.tag,
                "size": [frame.width, frame.height],
                "format": frame.format,
                "pts": frame.pts,
                "duration": frame.duration,
                "boxes": [
                    [box.label, box.x, box.y, box.w, box.h, round(box.score, 4), box.track_id]
                    for box in frame.detections
                ],
                "classes": [
                    [found.label, round(found.score, 4)] for found in frame.classifications
                ],
                "blobs": {name: blob.decode("latin-1") for name, blob in frame.blobs.items()},
            }
        )


class Text(pyml.Sink):
    INPUT_CAPS = "text/x-raw,format=utf8"

    def process(self, frame):
        say(frame.text, frame.pts, frame.duration)


class Audio(pyml.Sink):
    INPUT_CAPS = "audio/x-raw,format=S16LE"

    def process(self, frame):
        say(len(frame.array), frame.pts, frame.duration)


def wait_for(pattern, count=1):
    """Returns once so many files match, which synchronises classes in several processes."""
    deadline = time.monotonic() + 40
    while len(glob.glob(pattern)) < count:
        assert time.monotonic() < deadline, f"{pattern} never came"
        time.sleep(0.005)


def touch(name):
    open(name, "w").close()


class Paused(pyml.Source):
    """Gives `first` numbered frames, waits for a file called resume, and gives `then` more."""

    OUTPUT_CAPS = "video/x-raw,format=RGB,width=4,height=2,framerate=25/1"
    first = pyml.Property(3)
    then = pyml.Property(1)

    def frames(self):
        images = [np.full((2, 4, 3), number, "u1") for number in range(self.first + self.then)]
        yield from images[: self.first]
        wait_for("resume")
        yield from images[self.first :]
