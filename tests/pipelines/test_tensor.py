"""Tensors of frames as each backend lays them out, in both conventions."""

import numpy as np
import pytest

from tests.harness import PROBE, subject, tensors

SOURCE = {"pyml": "frame", "g2g": "__import__('g2g').Picture(buf)"}
OPTIONS = {"size": (96, 96), "letterbox": True, "mean": 0.5, "std": 0.25}


@pytest.mark.parametrize("format", ["RGB", "NV12", "I420"])
def test_odd_sizes_give_the_right_tensor_and_boxes(backend, convention, format):
    planes, rgb = tensors.noise(format, 193, 97, np.random.default_rng(0))
    body = f"""
        picture = {SOURCE[convention]}
        np.save("tensor.npy", picture.tensor(**{OPTIONS}))
        add_box("half", *picture.boxes_from_tensor([0, 24, 48, 72], "xyxy"))
    """
    backend.write("subject.py", subject(convention, body, format=format))
    line = f"{backend.video([planes], format)} ! pyelement module=subject.py ! {PROBE}"
    [frame] = backend.run(line).said
    tensors.assert_matches(np.load(backend.folder / "tensor.npy"), rgb, **OPTIONS)
    assert frame["boxes"] == [["half", 0, 0, 97, 97, 1.0, None]]


@pytest.mark.parametrize("colorimetry", ["bt601", "bt709", "bt2020", "1:4:0:0"])
def test_a_colour_survives_any_colorimetry(gst, convention, colorimetry):
    body = f"say({SOURCE[convention]}.tensor((1, 1), dtype='uint8').ravel().tolist())"
    gst.write("subject.py", subject(convention, body, format="NV12"))
    [colour] = gst.run(
        "videotestsrc num-buffers=1 pattern=solid-color foreground-color=0xffd04020 "
        f"! video/x-raw,format=RGB ! videoconvert ! video/x-raw,colorimetry={colorimetry} "
        "! pyelement module=subject.py ! fakesink"
    ).said
    np.testing.assert_allclose(colour, [0xD0, 0x40, 0x20], atol=3)


def test_an_element_s_file_may_hold_its_tests(backend):
    backend.write("subject.py", subject("pyml", "say(1)", top="from pyml.testing import Harness"))
    assert backend.run("videotestsrc num-buffers=1 ! pyelement module=subject.py ! fakesink").said
