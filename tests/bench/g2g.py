"""What hosting costs a frame on g2g, beside g2g's own Python host."""

import os
import resource
import shutil
import site
import subprocess
import sys
import tempfile
from pathlib import Path

PEER = "g2g-launch-py"
INSTALL = "cargo install g2g-python --version 0.12.0 --features launch"
# g2g's threads spin when they preempt one another, which the batch policy keeps them from.
ONE_CORE = ["chrt", "-b", "0", "taskset", "-c", "0"]
FRAMES, REPEATS = 30_000, 5

CLASSES = """
import numpy as np

class Empty:
    def g2g_process(self, buf, width, height, fmt, meta):
        pass

class View:
    def g2g_process(self, buf, width, height, fmt, meta):
        np.frombuffer(buf, np.uint8)

class Boxes:
    def g2g_process(self, buf, width, height, fmt, meta):
        meta.set_class_names(["thing"])
        for index in range(100):
            meta.add_object(0, 1.0, 1.0, 2.0, 2.0, 0.5)
"""
NATIVE = """
import numpy as np
import pyml

class Many(pyml.Transform):
    INPUT_CAPS = "video/x-raw,format=RGBA"
    boxes, scores = np.tile(np.float32([1, 1, 2, 2]), (100, 1)), np.full(100, 0.5, np.float32)

    def process(self, frame):
        frame.add_detections("thing", self.boxes, self.scores)
"""

# A title, our element, the peer's, and how many times lower our cost must be with `--threads`.
CASES = [
    ("empty hook", "classes class=Empty", "classes class=Empty", 4),
    ("numpy view", "classes class=View", "classes class=View", 4),
    ("100 boxes, one by one", "classes class=Boxes", "classes class=Boxes", 1),
    ("100 boxes, add_detections", "native class=Many", "classes class=Boxes", 2),
]


def processor_seconds(command, environment):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, env=environment, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def microseconds_a_frame(runner, element, environment):
    """The least of several runs, less the time to start and to end."""

    def least(frames):
        line = (
            f"videotestsrc num-buffers={frames} pattern=black "
            f"! video/x-raw,format=RGBA,width=16,height=16 ! {element} ! fakesink"
        )
        command = [*ONE_CORE, *runner, "-q", *line.split()]
        return min(processor_seconds(command, environment) for _ in range(REPEATS))

    return (least(FRAMES + 1) - least(1)) / FRAMES * 1e6


def costs(runner, modules, environment):
    """What each class adds to a pipeline that has `identity` in its place."""
    bare = microseconds_a_frame(runner, "identity", environment)
    return {
        module: microseconds_a_frame(runner, f"pyelement module={module}", environment) - bare
        for module in dict.fromkeys(modules)
    }


def main():
    """Prints the table. Returns whether every target that could be judged was met."""
    peer = shutil.which(os.environ.get("G2G_LAUNCH") or PEER)
    if not peer:
        print(f"No {PEER} on PATH or in G2G_LAUNCH, so pyml is measured alone. Get it with:")
        print(f"  {INSTALL}")
    met = True
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "classes.py").write_text(CLASSES)
        Path(folder, "native.py").write_text(NATIVE)
        environment = {**os.environ, "PYTHONPATH": ":".join([folder, *site.getsitepackages()])}
        for title, flags in [("threaded", ["--threads"]), ("cooperative", [])]:
            ours = costs(["pyml-g2g", *flags], [case[1] for case in CASES], environment)
            theirs = peer and costs([peer, *flags], [case[2] for case in CASES], environment)
            print(f"\n{f'g2g, {title}: µs a frame':<32}{'pyml':>8}{PEER:>16}{'ratio':>8}  target")
            for name, own, other, target in CASES:
                row = f"{name:<32}{ours[own]:8.1f}"
                if theirs:
                    ratio, target = theirs[other] / max(ours[own], 0.1), target if flags else 1
                    met &= ratio >= target
                    verdict = "met" if ratio >= target else "MISSED"
                    row += f"{theirs[other]:16.1f}{ratio:8.1f}  {target}, {verdict}"
                print(row, flush=True)
    return met


if __name__ == "__main__":
    sys.exit(not main())
