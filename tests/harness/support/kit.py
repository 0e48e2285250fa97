"""What the classes in the tests share."""

import json
import sys
import zlib

import numpy as np

import pyml

__all__ = ["box_adder", "checksum", "np", "pyml", "say", "tight_planes"]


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


class Sound(pyml.Sink):
    INPUT_CAPS = "audio/x-raw,format=S16LE"

    def process(self, frame):
        say(len(frame.array), frame.pts, frame.duration)
