"""A real model on 1080p H.264 with its boxes drawn, by the clock, on the same two cores.

Both sides decode the clip, make the model's input from its I420 frames, and draw on those.
Both have glibc reuse its memory, since the model's time otherwise depends on page faults.
Each is tried with and without a queue, and its faster run counts.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.bench.measure import ELEMENTS, environments, heading, launch
from tests.harness import installation

FOLDER = ELEMENTS / "end_to_end"
TWO_CORES = ["taskset", "-c", "0,1"]
FRAMES = 130
PLUGINS = ["isomp4", "libav", "videoconvertscale", "x264"]
I420 = "video/x-raw,format=I420"

OURS = [f"pyelement module={FOLDER}/ours.py ! pyml_overlay"]
OURS += [f"queue ! {OURS[0]}"]
THEIRS = ["peerlocate", "queue ! peerlocate"]


def run(line, environment, timeout=300):
    command = [*TWO_CORES, *launch(line)]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=timeout)
    if done.returncode:
        raise RuntimeError(f"{command} failed:\n{done.stderr[-2000:]}")
    return done.stdout


def write_clip(path):
    """A pan over a cup of coffee. For an image with no class of its own, the answer turns on rounding."""
    from skimage.data import coffee

    import pyml

    line = (
        f"$images ! videoconvertscale add-borders=false ! {I420},width=1920,height=1080,"
        "pixel-aspect-ratio=1/1 ! x264enc speed-preset=superfast bitrate=5000 ! mp4mux "
        "! filesink location=$path"
    )
    image = coffee()
    images = [image[:, step // 2 :][:, :532] for step in range(FRAMES)]
    pyml.Pipeline(line, images=images, path=path).run()


def fastest(clip, arrangements, environment):
    lines = (
        f"filesrc location={clip} ! qtdemux ! avdec_h264 ! {middle} ! {I420} ! fakesink"
        for middle in arrangements
    )
    runs = [json.loads(run(line, environment)) for line in lines]
    return min(runs, key=lambda figures: figures["frame"])


def main():
    with environments(FOLDER) as (*both, _), tempfile.TemporaryDirectory() as scratch:
        system = installation.plugins(installation.variables(None))
        for environment in both:
            environment["PYTHONPATH"] = os.pathsep.join([str(FOLDER), *sys.path])
            environment.setdefault("HF_HOME", str(Path.home() / ".cache/huggingface"))
            for name in (f"libgst{plugin}.so" for plugin in PLUGINS):
                Path(environment["GST_PLUGIN_SYSTEM_PATH"], name).symlink_to(system / name)
        clip = Path(scratch, "clip.mp4")
        write_clip(clip)
        ours, theirs = fastest(clip, OURS, both[0]), fastest(clip, THEIRS, both[1])

    def show(label, figure, unit):
        print(f"  {label:46} {figure(ours):9.1f} {figure(theirs):10.1f} {unit}")

    heading("ResNet-18 on 1080p H.264, with five boxes drawn", "gst-python")
    show(
        "frames a second", lambda run: 1 / run["frame"], f"{theirs['frame'] / ours['frame']:11.2f}x"
    )
    show("the model's share of the time", lambda run: 100 * run["model"] / run["frame"], "%")
    show("the model, a frame", lambda run: 1e3 * run["model"], "ms")
    show("all else, a frame", lambda run: 1e3 * (run["frame"] - run["model"]), "ms")
    alike = sum(a == b for a, b in zip(ours["labels"], theirs["labels"], strict=True))
    apart = max(abs(a - b) for a, b in zip(ours["scores"], theirs["scores"], strict=True))
    print(f"  The likeliest class is the same on {alike} of {len(ours['labels'])} frames.")
    print(f"  Its score differs by {apart:.4f} at most, and is {min(ours['scores']):.3f} or more.")
