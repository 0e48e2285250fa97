"""`frame.crops` beside OpenCV with numpy, and `antialias=True` beside Pillow, on one thread."""

import json
import os
import subprocess

from tests.bench import measure

NORMAL = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}
BYTES = {"layout": "HWC", "dtype": "uint8"}
HD, UHD = (1920, 1080), (3840, 2160)

SHRUNK = [
    ("RGB", HD, {"size": (224, 224), **NORMAL}),
    ("RGB", HD, {"size": (224, 224), **BYTES}),
    ("RGB", HD, {"size": (640, 640)}),
    ("RGB", HD, {"size": (640, 640), **BYTES}),
    ("RGB", UHD, {"size": (224, 224), **BYTES}),
    ("RGB", (640, 480), {"size": (224, 224), **BYTES}),
    ("NV12", HD, {"size": (224, 224), **NORMAL}),
    ("NV12", UHD, {"size": (640, 640)}),
]


def race(name, format, frame, options):
    caps = "video/x-raw,format={},width={},height={}".format(format, *frame)
    caps += ",colorimetry=bt601" * (format == "NV12")
    sink = f"pysink module={measure.ELEMENTS}/crops_race.py class={name}"
    said = subprocess.check_output(
        [*measure.PINNED, *measure.launch(f"videotestsrc num-buffers=1 ! {caps} ! {sink}")],
        env=os.environ | {"OPTIONS": json.dumps(options)},
    )
    return json.loads(said)


def main():
    measure.heading("Crops of NV12, and the largest difference in levels".ljust(56), "OpenCV")
    for size in (224, 224), (64, 128):
        for frame in HD, UHD:
            for count in 1, 20, 200:
                options = {"count": count, "size": size, **NORMAL}
                difference, ours, *plain, widened = race("Crops", "NV12", frame, options)
                label = "{:3} of {}x{} to {}x{}".format(count, *frame, *size)
                measure.row(f"{label:49} {difference:4.2f}", ours, min(plain), "µs")
                measure.row("    with OpenCV's boxes widened".ljust(54), ours, widened, "µs")
    measure.heading("Antialiasing, and the largest difference in levels".ljust(56), "Pillow")
    for format, frame, options in SHRUNK:
        difference, ours, theirs = race("Antialias", format, frame, options)
        kind = f"{options.get('layout', 'CHW')} {options.get('dtype', 'float32')}"
        label = "{} {}x{} to {}x{} {}".format(format, *frame, *options["size"], kind)
        measure.row(f"{label:49} {difference:4.2f}", ours, theirs, "µs")
