"""What the host costs for each frame on g2g, net of the bare pipeline, beside g2g's own host."""

import functools
import os
import shutil
import site

from tests.bench.measure import ELEMENTS, frame_cost, heading, row

PEER = "g2g-launch-py"
INSTALL = "cargo install g2g-python --version 0.12.0 --features launch"
# The least picture that holds every box, since the source draws each frame.
SOURCE = "videotestsrc pattern=black num-buffers={} ! video/x-raw,format=RGBA,width=120,height=140"
RUNNERS = {"threaded": ("--threads",), "cooperative": ()}

# A label, our class and the peer's.
CASES = [
    ("empty hook", "portable class=Empty", "portable class=Empty"),
    ("empty hook, executor=inline", "portable class=Empty executor=inline", "portable class=Empty"),
    ("numpy view", "portable class=View", "portable class=View"),
    ("100 boxes", "portable class=Boxes", "portable class=Boxes"),
    ("100 boxes, add_detections", "hosted class=PymlBulk", "portable class=Boxes"),
]


@functools.cache
def pipeline_cost(runner, element):
    environment = os.environ | {"PYTHONPATH": ":".join([str(ELEMENTS), *site.getsitepackages()])}
    line = f"-q {SOURCE} ! {element} ! fakesink"
    return frame_cost(lambda count: [*runner, *line.format(count).split()], environment)


def cost(runner, module):
    hosted = pipeline_cost(runner, f"pyelement module={module}")
    return hosted - pipeline_cost(runner, "identity")


def main():
    peer = shutil.which(os.environ.get("G2G_LAUNCH") or PEER)
    if not peer:
        print(f"\nTo compare with {PEER}, put it on PATH or in G2G_LAUNCH: {INSTALL}")
    for name, flags in RUNNERS.items():
        heading(f"A frame on g2g's {name} runner", "g2g-python" if peer else "")
        for label, ours, theirs in CASES:
            own = cost(("pyml-g2g", *flags), ours)
            if peer:
                row(label, own, cost((peer, *flags), theirs), "µs")
            else:
                print(f"  {label:46} {own:9.2f} µs", flush=True)
