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
