"""`frame.tensor` beside OpenCV with numpy, on one thread, in one hook."""

import json
import os
import subprocess

from tests.bench import measure

NORMAL = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}
BYTES = {"layout": "HWC", "dtype": "uint8"}

CASES = [
    ("NV12", (1920, 1080), {"size": (640, 640)}),
    ("NV12", (1920, 1080), {"size": (640, 640), **NORMAL}),
    ("NV12", (1920, 1080), {"size": (640, 640), "letterbox": True}),
    ("NV12", (1920, 1080), {"size": (640, 640), "dtype": "float16"}),
    ("NV12", (1920, 1080), {"size": (640, 640), "layout": "HWC"}),
    ("NV12", (1920, 1080), {"size": (640, 640), **BYTES}),
    ("NV12", (1920, 1080), {"size": (1920, 1080), **BYTES}),
    ("NV12", (1280, 720), {"size": (640, 360), **BYTES}),
    ("NV12", (3840, 2160), {"size": (640, 640)}),
    ("NV12", (3840, 2160), {"size": (1920, 1080)}),
    ("NV12", (320, 240), {"size": (640, 640)}),
    ("NV12", (64, 48), {"size": (32, 32)}),
    ("I420", (1920, 1080), {"size": (640, 640)}),
    ("I420", (1920, 1080), {"size": (224, 224), **NORMAL}),
    ("YUY2", (1280, 720), {"size": (640, 640)}),
    ("RGB", (1920, 1080), {"size": (640, 640)}),
    ("RGB", (1920, 1080), {"size": (640, 640), **BYTES}),
    ("RGB", (1920, 1080), {"size": (960, 540), **BYTES}),
    ("RGB", (1920, 1080), {"size": (640, 640), "dtype": "uint8"}),
    ("RGB", (3840, 2160), {"size": (224, 224), **BYTES}),
    ("RGB", (640, 640), {"size": (640, 640)}),
    ("RGB", (320, 240), {"size": (1280, 720), **BYTES}),
    ("RGB", (64, 48), {"size": (32, 32), **BYTES}),
    ("BGR", (1920, 1080), {"size": (1920, 1080), **BYTES}),
    ("BGRA", (1920, 1080), {"size": (640, 640)}),
    ("BGRA", (1920, 1080), {"size": (960, 540), **BYTES}),
    ("GRAY8", (1920, 1080), {"size": (640, 640)}),
    ("GRAY8", (1920, 1080), {"size": (640, 640), **BYTES}),
    ("GRAY8", (1920, 1080), {"size": (960, 540), **BYTES}),
    ("GRAY8", (1920, 1080), {"size": (1920, 1080), **BYTES}),
    ("GRAY8", (320, 240), {"size": (1280, 720), **BYTES}),
    ("BGRA", (1920, 1080), {"size": (1920, 1080), **BYTES}),
    ("RGB", (1280, 720), {"size": (640, 360), "layout": "HWC"}),
    ("RGB", (640, 640), {"size": (640, 640), "layout": "HWC"}),
]


def label(format, frame, options):
    kind = [options.get("layout", "CHW"), options.get("dtype", "float32")]
    kind += [name for name in ("mean", "letterbox") if name in options]
    return "{} {}x{} to {}x{} {}".format(format, *frame, *options["size"], " ".join(kind))


def main():
    measure.heading("A model's input, and the mean difference".ljust(62), "OpenCV")
    for format, (width, height), options in CASES:
        caps = f"video/x-raw,format={format},width={width},height={height}"
        caps += ",colorimetry=bt601" * (format in ("NV12", "I420", "YUY2"))
        line = (
            f"videotestsrc num-buffers=1 ! {caps} ! pysink module={measure.ELEMENTS}/tensor_race.py"
        )
        said = subprocess.check_output(
            [*measure.PINNED, *measure.launch(line)],
            env=os.environ | {"OPTIONS": json.dumps(options)},
        )
        ours, theirs, difference = json.loads(said)
        measure.row(
            f"{label(format, (width, height), options):53} {difference:.4f}", ours, theirs, "µs"
        )
