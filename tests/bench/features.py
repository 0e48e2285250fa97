"""What each feature adds to a frame through each interface, with no model. CASES=word picks rows."""

import functools
import os
import sys

from tests.bench.measure import ELEMENTS, REUSE, seconds
from tests.bench.tracking import command, video
from tests.harness import BACKENDS

ENVIRONMENT = os.environ | REUSE
# Width, height and boxes.
SIZES = {"320x240, 5 boxes": (320, 240, 5), "1080p, 200 boxes": (1920, 1080, 200)}
# Each timed run takes at least so many seconds more than a start.
SPAN = 0.5
LOOP = """
import sys, pyml
for frame in pyml.Pipeline(sys.argv[2], backend=sys.argv[1], format=None): pass
"""
ZONES = (
    """'zones=[{"name":"a","line":[60,0,60,240]},{"name":"b","polygon":[[0,0],[200,0],[0,200]]}]'"""
)


def hosted(name, settings=""):
    return f"! pyelement module={ELEMENTS}/features.py class={name} {settings}"


BOXES = hosted("Walkers", "py::count=COUNT")
TRACKS = f"{BOXES} ! pyml_track"
# What comes before each feature, and the feature.
CASES = {
    "a detector, every frame": ("", BOXES),
    "the same, interval=5": ("", f"{BOXES} interval=5"),
    "a g2g_* detector, every frame": ("", hosted("G2gWalkers", "py::count=COUNT")),
    "the same g2g_*, interval=5": ("", hosted("G2gWalkers", "py::count=COUNT interval=5")),
    "pyml_track": (BOXES, "! pyml_track"),
    "pyml_zones": (TRACKS, f"! pyml_zones {ZONES}"),
    "pyml_motion": ("", "! pyml_motion"),
    "process_objects, every frame": (TRACKS, hosted("Visitor")),
    "process_objects, once a track": (TRACKS, hosted("Visitor", "object-interval=0")),
    "frame.crops to 64x128": (BOXES, hosted("Crops")),
    "frame.tensor, antialias": ("", hosted("Tensor")),
    "supervision.from_frame": (BOXES, hosted("Supervision")),
    "an async hook": ("", hosted("Awaits")),
    "a worker process": (BOXES, hosted("Reader", "executor=process")),
}


def launched(backend, line):
    return [*command(backend, ""), f"{line} ! pysink module={ELEMENTS}/features.py class=End"]


def looped(backend, line):
    return [sys.executable, "-c", LOOP, backend, line]


INTERFACES = {
    f"{name} {backend}": functools.partial(make, backend)
    for name, make in [("launch", launched), ("loop", looped)]
    for backend in BACKENDS
}


@functools.cache
def cost(interface, size, elements):
    """Microseconds a frame, without start-up."""
    width, height, boxes = SIZES[size]

    def spent(count, repeats):
        line = f"{video(width, height, 25, count)} {elements.replace('COUNT', str(boxes))}"
        return seconds(INTERFACES[interface](line), ENVIRONMENT, repeats)

    start, count = spent(1, 2), 200
    while (extra := spent(count, 1) - start) < SPAN:
        count = int(count * min(20, 1.3 * SPAN / max(extra, 0.001)))
    return min(extra, spent(count, 2) - start) / (count - 1) * 1e6


def main():
    for size in SIZES:
        print(f"\n{f'µs a frame of I420, {size}':40}", *(f"{name:>11}" for name in INTERFACES))
        for label, (before, feature) in CASES.items():
            if os.environ.get("CASES", "") in label:
                both = f"{before} {feature}".strip()
                added = (cost(it, size, both) - cost(it, size, before) for it in INTERFACES)
                print(f"  {label:38}", *(f"{figure:11.1f}" for figure in added), flush=True)
