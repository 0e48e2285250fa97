"""Numbered frames, and ways to follow a pipeline while it runs."""

import json
import time
from pathlib import Path

import numpy as np

FRAME = 40_000_000
NUMBER = "number = int(planes()[0][0, 0, 0])\n"


def numbered(runner, count, width=6, height=4):
    """The start of a pipeline. Every value in a frame is its number, which `NUMBER` reads."""
    return runner.video([[np.full((height, width, 3), n, "u1")] for n in range(count)], "RGB")


def numbers(said):
    """Of the frames that a probe saw."""
    return [frame["pts"] // FRAME for frame in said if isinstance(frame, dict)]


def hear(process):
    """The next thing that a running class says. It needs PYTHONUNBUFFERED."""
    line = process.stdout.readline()
    assert line, process.communicate()
    return json.loads(line[2:]) if line.startswith("> ") else hear(process)


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)
