"""What the programs that use `pyml.Pipeline` in the tests share."""

import contextlib
import functools
import os
import signal
import threading
import time

import numpy as np
from kit import say

import pyml

__all__ = [
    "BACKEND",
    "CAMERA",
    "CLIP",
    "ENDLESS",
    "TO_MP4",
    "Pipeline",
    "np",
    "number",
    "os",
    "pyml",
    "raises",
    "say",
    "threading",
    "time",
    "until",
]

# A shell's background job inherits an ignored SIGINT.
signal.signal(signal.SIGINT, signal.default_int_handler)

BACKEND = os.environ["TEST_BACKEND"]
Pipeline = functools.partial(pyml.Pipeline, backend=BACKEND)

CLIP = "filesrc location=clip.mp4 ! decodebin"
ENDLESS = "videotestsrc ! video/x-raw,width=64,height=48"
CAMERA = "videotestsrc is-live=true ! video/x-raw,width=64,height=48,framerate=50/1"
TO_MP4 = "videoconvert ! video/x-raw,format=I420 ! x264enc ! mp4mux ! filesink location=out.mp4"


def number(frame):
    """Of a frame of one of the clips."""
    return round((float(frame.array.mean()) + 1) / 5)


def until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


@contextlib.contextmanager
def raises(*fragments, kind=pyml.PipelineError):
    try:
        yield
    except kind as error:
        assert all(fragment in str(error) for fragment in fragments), error
    else:
        raise AssertionError(f"no {kind.__name__} with {fragments}")
