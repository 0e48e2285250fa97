"""Classes that take device frames, and what they should make of them."""

import sys
import textwrap

import numpy as np

TEMPLATES = {
    "pyml": """
class Subject(pyml.Transform):
    INPUT_CAPS = "video/x-raw,format={format}"
    ACCEPTS_DEVICE_FRAMES = True
    count, kept = 0, ()
{members}
    def process(self, frame):
        self.count += 1
        planes, add_box = frame.planes, frame.add_detection
{body}
""",
    "g2g": """
class Subject:
    INPUT_CAPS = "video/x-raw,format={format}"
    ACCEPTS_DEVICE_FRAMES = True
    count, kept = 0, ()
{members}
    def g2g_process_cuda(self, luma, chroma, width, height, yuv, meta):
        self.count += 1
        planes, add_box = (luma, chroma), box_adder(meta)
{body}
""",
}


def device_subject(convention, body, *, format="NV12", top="from cudakit import *", members=""):
    """`body` runs for each frame, and can use `planes`, `self.count` and `add_box(...)`."""
    body, members = (textwrap.dedent(part).strip("\n") for part in (body, members))
    return f"from kit import *\n{textwrap.dedent(top)}\n" + TEMPLATES[convention].format(
        format=format,
        members=textwrap.indent(members, " " * 4),
        body=textwrap.indent(body, " " * 8),
    )


def through_device(source, elements, format):
    memory = f"'video/x-raw(memory:CUDAMemory),format={format}'"
    return (
        f"{source} ! cudaupload ! {memory} ! {elements} ! {memory} ! cudadownload "
        "! video/x-raw ! filesink location=out.raw"
    )


def run_in_another_context(runner, source, elements):
    line = through_device(source, elements, "NV12").replace("'", "")
    line = line.replace("cudaupload !", "cudaupload name=early identity name=late !")
    return runner.execute([sys.executable, "-m", "link_late", line])


def nv12_of(picture, format, kr=0.299, kb=0.114):
    """Limited-range luma and chroma of packed RGB, before rounding."""
    height, width = picture.shape[:2]
    even = np.pad(picture, [(0, height % 2), (0, width % 2), (0, 0)], "edge").astype(float)
    red, green, blue = (even[..., format.index(colour)] for colour in "RGB")
    luma = kr * red + (1 - kr - kb) * green + kb * blue
    chroma = np.stack([(blue - luma) / (2 - 2 * kb), (red - luma) / (2 - 2 * kr)], -1)
    chroma = chroma.reshape(len(even) // 2, 2, -1, 2, 2).mean((1, 3))
    return 16 + luma[:height, :width] * 219 / 255, 128 + chroma * 224 / 255


# Saves what a hook is shown, and paints a corner with the BT.601 codes of pure red.
PAINT_RED = """
    np.savez("shown.npz", *map(to_host, planes))
    luma, chroma = map(to_array, planes)
    luma[:4, :6], chroma[:2, :3, 0], chroma[:2, :3, 1] = 81, 90, 240
"""


def check_painted(folder, picture, painted, format):
    for shown, exact in zip(
        np.load(folder / "shown.npz").values(), nv12_of(picture, format), strict=True
    ):
        np.testing.assert_allclose(shown, exact, atol=0.51, rtol=0)
    colours = [format.index(colour) for colour in "RGB"]
    np.testing.assert_allclose(painted[:4, :6, colours] - np.array([255, 0, 0]), 0, atol=1)
    picture[:4, :6, colours] = painted[:4, :6, colours]
    np.testing.assert_array_equal(painted, picture)


TENSOR_RECIPES = [
    {"size": (40, 30)},
    {"size": (97, 61), "layout": "HWC", "dtype": "uint8"},
    {"size": (48, 48), "dtype": "float16", "letterbox": True, "mean": 0.5, "std": (1, 2, 4)},
    {"size": (90, 20), "layout": "HWC", "letterbox": True, "fill": 7},
    {"dtype": "uint8"},
    {"size": (13, 50), "antialias": True},
    {"boxes": 3, "size": (20, 9), "layout": "HWC", "dtype": "uint8", "letterbox": True},
    # More than one launch takes.
    {"boxes": 100, "size": (6, 5), "antialias": True},
]

# One element fills a frame with noise and makes tensors in system memory, the other on the device.
TENSOR_PAIR = """
expected = {}

def make(frame, boxes=None, **recipe):
    if boxes is None:
        return frame.tensor(**recipe)
    corners = np.random.default_rng(0).integers(0, [frame.width, frame.height], (boxes, 2))
    return frame.crops([[x, y, 31, 17] for x, y in corners], **recipe)

class Noise(pyml.Transform):
    INPUT_CAPS = "video/x-raw"
    case = pyml.Property(0)
    def process(self, frame):
        # The processor takes luma below black for black only in whole vectors.
        low = 0 if frame.width == 64 else 16
        for index, plane in enumerate(frame.planes):
            noise = np.random.default_rng(index).integers(low, 256, plane.shape, plane.dtype)
            plane[...] = noise << (2 if frame.format == "I420_10LE" else 8 * (plane.itemsize - 1))
        expected[self.case] = [make(frame, **recipe) for recipe in RECIPES]

class Compare(pyml.Sink):
    INPUT_CAPS = "video/x-raw"
    ACCEPTS_DEVICE_FRAMES = True
    case = pyml.Property(0)
    def process(self, frame):
        assert frame.device == "cuda:0"
        for recipe, wanted in zip(RECIPES, expected[self.case]):
            for export in EXPORTS:
                made = export(make(frame, **recipe))
                assert (made.shape, made.dtype) == (wanted.shape, wanted.dtype)
                level = 1 if made.dtype == "uint8" else 1 / 255
                errors = abs(made.astype(float) - wanted) / level
                assert errors.max() <= 2.5 and errors.mean() < 0.6, (
                    frame.caps, recipe, errors.max(), errors.mean()
                )
        say(self.case)
"""


def check_tensors_match_the_processor_s(runner, formats, top):
    """`top` defines `EXPORTS`, functions that bring a device array to numpy."""
    cases = [f"format={format},width=66,height=38" for format in formats]
    cases += ["format=NV12,width=67,height=35", "format=RGBA,width=1,height=1"]
    cases += [f"format=NV12,width=64,height=48,colorimetry={name}" for name in ("bt709", "1:4:0:0")]
    runner.write("pair.py", f"from kit import *\n{top}\nRECIPES = {TENSOR_RECIPES}\n{TENSOR_PAIR}")
    line = " ".join(
        f"videotestsrc num-buffers=1 ! video/x-raw,{caps} "
        f"! pyelement module=pair.py class=Noise py::case={case} ! cudaupload "
        f"! 'video/x-raw(memory:CUDAMemory)' ! pysink module=pair.py class=Compare py::case={case}"
        for case, caps in enumerate(cases)
    )
    assert sorted(runner.run(line).said) == list(range(len(cases)))


# What has the tensor methods, in the body of a `device_subject`.
TENSOR_MAKER = {"pyml": "frame", "g2g": "__import__('g2g').Picture(luma)"}
TENSOR_FORMATS = ["NV12", "NV21", "I420", "YV12", "Y42B", "Y444", "P010_10LE", "I420_10LE"]
TENSOR_FORMATS += ["RGB", "BGR", "RGBA", "BGRx", "ARGB", "ABGR", "RGBP"]
