"""Classes that count themselves into a frame, keep it, and check what they kept.

A frame starts with its number in 8 bytes. The ninth counts the classes that it has passed.
"""

import collections

import pyml

EDITION = 0


def visit(kept, pixels):
    pixels[8] += 1
    kept.append((pixels, bytes(pixels[:9])))
    assert all(bytes(old[:9]) == start for old, start in kept), "a kept frame has changed"


class Native(pyml.Transform):
    INPUT_CAPS = "video/x-raw,format=RGBA"
    level = pyml.Property(0)

    def start(self):
        self.kept = collections.deque(maxlen=5)

    def process_batch(self, frames):
        for frame in frames:
            visit(self.kept, frame.array.reshape(-1))
            frame.add_detection(f"level {self.level} of {EDITION}", 1, 2, 3, 4)
            frame.blobs["level"] = bytes(self.level % 1000)


class Portable:
    level = 0

    def __init__(self):
        self._kept = collections.deque(maxlen=5)

    def g2g_process(self, buf, width, height, fmt, meta):
        visit(self._kept, memoryview(buf))
        meta.set_class_names([f"level {self.level} of {EDITION}"])
        meta.add_object(0, 1, 2, 3, 4, 1.0)
