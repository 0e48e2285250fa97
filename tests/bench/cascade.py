"""ResNet-18 as a second model on vtest.avi with stored detections, by processor time on one core.

PYML_BENCH_MOT names a folder with MOTChallenge's PETS09-S2L1/det.txt. The clip is in opencv-doc.
PYML_BENCH_FRAMES shortens it, since the peer takes two minutes for all of it.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from tests.bench.measure import ELEMENTS, PINNED, environments, launch
from tests.bench.tracked_video import VIDEO
from tests.bench.tracking import sequences
from tests.harness import installation

FOLDER = ELEMENTS / "cascade"
FRAMES = int(os.environ.get("PYML_BENCH_FRAMES", 795))
SOURCE = f"filesrc location={VIDEO} ! avidemux ! avdec_msmpeg4 ! identity eos-after={FRAMES + 1}"
RATE = 10
# With a visit to every box, only the start of the clip is timed.
FIRST_FRAMES = 100
PLUGINS = ["avi", "libav", "videoconvertscale"]


def write_records(path):
    """In whole pixels inside the frame, so that both sides have the same boxes."""
    sequence, frames = sequences.load_all()["PETS09-S2L1"], []
    for rows in sequence.detections:
        corners = np.stack([rows[:, 1:3], rows[:, 1:3] + rows[:, 3:5]])
        start, end = corners.clip(0, (sequence.width, sequence.height)).round()
        frames.append(np.hstack([rows[:, :1], start, end - start, rows[:, 5:]]))
    sequences.write_records(path, frames, RATE)


def run(line, environment):
    return json.loads(subprocess.check_output([*PINNED, *launch(line)], env=environment))


def with_pyml(boxes, middle, interval, environment):
    out = boxes.with_name("out")
    out.unlink(missing_ok=True)
    line = (
        f"{SOURCE} ! pyml_metareplay location={boxes} ! {middle} ! pyelement module={FOLDER}/ours.py "
        f"object-interval={interval} ! pyml_metasink location={out}"
    )
    figures = run(line, environment)
    frames = (json.loads(line)["detections"] for line in out.read_text().splitlines())
    return figures | {"kinds": [[box["attributes"]["kind"] for box in boxes] for boxes in frames]}


def agreement(ours, theirs):
    """The tracker keeps a frame's boxes in order, and those that it fills in come after them."""
    frames = zip(ours, theirs, strict=False)
    return np.mean([a == b for own, peer in frames for a, b in zip(own, peer, strict=False)])


def main():
    with environments(FOLDER) as (*both, _), tempfile.TemporaryDirectory() as scratch:
        system, boxes = installation.plugins(installation.variables(None)), Path(scratch, "boxes")
        write_records(boxes)
        for environment in both:
            del environment["GLIBC_TUNABLES"]
            environment |= {"PYTHONPATH": os.pathsep.join([str(FOLDER), *sys.path]), "BOXES": boxes}
            environment.setdefault("HF_HOME", str(Path.home() / ".cache/huggingface"))
            for name in (f"libgst{plugin}.so" for plugin in PLUGINS):
                Path(environment["GST_PLUGIN_SYSTEM_PATH"], name).symlink_to(system / name)
        theirs = run(f"{SOURCE} ! videoconvert ! peerclassify ! fakesink", both[1])
        print(f"\n{'ResNet-18 on each box of vtest.avi':42} frames/s  crops   ratio  same class")

        def show(label, figures):
            seconds, same = figures["seconds"], agreement(figures["kinds"], theirs["kinds"])
            count = len(figures["kinds"])
            print(
                f"  {label:40} {count / seconds:8.1f} {figures['crops']:6} "
                f"{theirs['times'][count - 1] / seconds:6.1f}x {same:11.1%}",
                flush=True,
            )

        show("gst-python, every box of every frame", theirs)
        show("pyml_track, object-interval=0", with_pyml(boxes, "pyml_track", 0, both[0]))
        figures = with_pyml(boxes, f"identity eos-after={FIRST_FRAMES + 1}", 1, both[0])
        show(f"object-interval=1, {len(figures['kinds'])} frames", figures)
