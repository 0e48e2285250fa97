"""Work that holds the GIL, about 2 ms a frame, in each calling convention."""

import pyml


def work():
    total = 0
    for number in range(50_000):
        total += number * number


class Pyml(pyml.Transform):
    INPUT_CAPS = "video/x-raw,format=RGBA"

    def process(self, frame):
        work()


class G2g:
    def g2g_process(self, buf, width, height, fmt, meta):
        work()
