"""Pipelines in which a detector reports objects whose places are known."""

import json
import textwrap

from tests.harness.streams import FRAME

WIDTH, HEIGHT = 640, 480

# `objects(n, stream)` gives the arguments of `add_detection` for frame n, with keywords last.
DETECTOR = """
from kit import *
{objects}

class Detector(pyml.Transform):
    READS_PIXELS = False
    delay = pyml.Property(0.0)

    def process(self, frame):
        time.sleep(self.delay)
        for *box, last in objects(round(frame.pts / 40e6), frame.stream):
            if isinstance(last, dict):
                frame.add_detection(*box, **last)
            else:
                frame.add_detection(*box, last)
"""

WALKER = """
def objects(n, stream):
    yield "person", 20 + 4 * n, 100 + 50 * stream, 40, 100, 0.9
"""


def source(count, live=False, width=WIDTH, height=HEIGHT):
    return (
        f"videotestsrc pattern=black num-buffers={count} is-live={str(live).lower()} "
        f"! video/x-raw,format=RGB,width={width},height={height},framerate=25/1"
    )


def detector(runner, objects=WALKER, settings=""):
    runner.write("detector.py", DETECTOR.format(objects=textwrap.dedent(objects)))
    return f"pyelement module=detector.py {settings}"


def records(runner, name="out.jsonl"):
    path = runner.folder / name
    lines = path.read_text().splitlines()
    path.unlink()
    return [json.loads(line) for line in lines]


def run(runner, count, objects=WALKER, settings="", after="pyml_track", live=False):
    """The records of `count` frames that have been through the detector and then `after`."""
    stages = [source(count, live), detector(runner, objects, settings), after]
    runner.run(" ! ".join([*filter(None, stages), "pyml_metasink location=out.jsonl"]))
    return records(runner)


def number(record):
    return round(record["pts"] * 1e9 / FRAME)


def ids(frames):
    return [[box.get("track_id") for box in frame["detections"]] for frame in frames]


def xs(frames):
    return [[box["x"] for box in frame["detections"]] for frame in frames]


def skipped(frames):
    return ["pyml-skipped" in frame for frame in frames]


def messages(harness, name):
    return [fields for posted, fields in harness.messages if posted == name]
