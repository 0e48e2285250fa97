"""Plays a pipeline whose element `e` hosts a class, and prints what a frame costs once it runs.

That is the microseconds of processor time in the element's own threads and worker processes, those
in all threads, and the copies.
"""

import sys
import time
from pathlib import Path

import gi

gi.require_version("Gst", "1.0")
from gi.repository import Gst  # noqa: E402

WINDOWS, SECONDS = 4, 0.3


def microseconds(tasks):
    return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks) / 1e3


def totals(element):
    stats = element.get_property("hook-stats")
    threads = list(Path("/proc/self/task").iterdir())
    ours = [task for task in threads if (task / "comm").read_text().startswith("pyml-")]
    children = [pid for task in threads for pid in (task / "children").read_text().split()]
    workers = [task for pid in children for task in Path(f"/proc/{pid}/task").iterdir()]
    times = microseconds(ours + workers), microseconds(threads + workers)
    return stats.get_value("frames"), *times, stats.get_value("copies")


def window(element):
    before = totals(element)
    time.sleep(SECONDS)
    frames, *spent = (now - then for now, then in zip(totals(element), before, strict=True))
    return [one / frames for one in spent]


Gst.init([])
pipeline = Gst.parse_launch(sys.argv[1])
pipeline.set_state(Gst.State.PLAYING)
assert pipeline.get_state(60 * Gst.SECOND)[0] == Gst.StateChangeReturn.SUCCESS
time.sleep(SECONDS)
windows = [window(pipeline.get_by_name("e")) for _ in range(WINDOWS)]
pipeline.set_state(Gst.State.NULL)
print(*map(min, zip(*windows, strict=True)))
