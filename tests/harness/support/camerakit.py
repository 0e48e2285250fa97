"""Reads the frames of `rtsp_server.py`."""

import time

import numpy as np
from kit import pyml, say


def read(frame):
    """The camera's number, and when it made the frame, in seconds of `time.monotonic`."""
    bits = frame.array[4:24:8, 4:128:8, 1] > 128
    shown = np.packbits(bits).tobytes()
    return shown[0], int.from_bytes(shown[1:], "big") / 1000


class Watch(pyml.Sink):
    INPUT_CAPS = "video/x-raw,format=RGB"

    def process(self, frame):
        number, made = read(frame)
        is_real = frame.array[-1, -1, 1] > 220 and -0.01 < time.monotonic() - made < 60
        facts = {"camera": number, "pts": frame.pts, "width": frame.width, "made": made}
        facts["light"] = int(frame.array[-1, -1, 1])
        say({**facts, "is_real": bool(is_real), "capture_time": frame.capture_time})
