"""Caps queries, and caps that change or are refused."""

import pytest

from tests.g2g.ordinary import media
from tests.harness import PROBE, pictures, subject

RGB = "video/x-raw,format=RGB,width={},height={}"


def clip(width, height, caps=RGB):
    return f"videotestsrc num-buffers=2 ! {caps.format(width, height)}"


@pytest.mark.parametrize(
    ("result", "sizes", "boxes"),
    [
        ("None", [[768, 432], [384, 108]], [[96, 54], [96, 54]]),
        (
            "pyml.Output(np.zeros((640, 640, 3), 'u1'), scale_boxes=True)",
            [[640, 640]] * 2,
            [[80, 80], [160, 320]],
        ),
    ],
)
def test_the_input_s_size_may_change(gst, result, sizes, boxes):
    gst.write("subject.py", subject("pyml", f"add_box('cat', 0, 0, 96, 54)\nreturn {result}"))
    said = gst.run(
        f"concat name=c ! pyelement module=subject.py ! {PROBE} "
        f"{clip(768, 432)} ! c. {clip(384, 108)} ! c."
    ).said
    assert [frame["size"] for frame in said[::2]] == sizes
    assert [frame["boxes"][0][3:5] for frame in said[::2]] == boxes
    assert [frame["pts"] for frame in said] == [0, 33_333_333] * 2


def test_the_input_s_format_may_change(gst, convention):
    gst.write("subject.py", subject(convention, "say(planes()[0].shape)", format="{RGB,GRAY8}"))
    grey = clip(6, 2, RGB.replace("RGB", "GRAY8"))
    line = f"concat name=c ! pyelement module=subject.py ! fakesink {clip(10, 4)} ! c. {grey} ! c."
    assert gst.run(line).said == [[4, 10, 3]] * 2 + [[2, 6, 1]] * 2


@pytest.mark.parametrize("between", ["", "! queue", "! tee ! queue"])
def test_a_missing_converter_after_a_decoder_is_named(gst, between):
    gst.write("subject.py", subject("pyml"))
    media.write(gst.folder / "in.mp4", "libx264", frames=3)
    line = f"filesrc location=in.mp4 ! decodebin {between} ! pyelement module=subject.py ! fakesink"
    gst.fail(line, "Subject takes video/x-raw,format=RGB", "videoconvert")


def test_a_scaler_upstream_follows_caps_downstream(gst, convention):
    gst.write("subject.py", subject(convention, "say(width, height)"))
    line = f"{clip(64, 48)} ! videoscale ! pyelement module=subject.py ! {RGB.format(32, 24)}"
    assert gst.run(f"{line} ! fakesink").said == [[32, 24]] * 2


def test_downstream_may_insist_on_the_size_that_the_class_returns(gst):
    gst.write("subject.py", subject("pyml", "return frame.array[::2, ::2]"))
    line = f"{clip(64, 48)} ! pyelement module=subject.py ! {{}} ! {PROBE}"
    assert [f["size"] for f in gst.run(line.format(RGB.format(32, 24))).said] == [[32, 24]] * 2
    gst.fail(line.format(RGB.format(20, 20)), "Subject gives", "width=(int)32", "width=(int)20")


@pytest.mark.parametrize(
    "host", ["pyelement module=subject.py ! fakesink", "pysink module=subject.py"]
)
def test_a_refusal_after_linking_names_both_caps(gst, convention, host):
    gst.write("subject.py", subject(convention))
    source = gst.video(pictures.random("I420", 32, 32), "I420")
    gst.fail(f"{source} ! {host}", "Subject takes video/x-raw,format=RGB", "format=(string)I420")


def test_boxes_of_a_cropped_image_are_not_passed_on(gst):
    gst.write("subject.py", subject("pyml", "add_box('cat', 0, 0, 9, 9); add_blob('note', b'')"))
    line = f"{clip(64, 48)} ! pyelement module=subject.py ! videocrop left=20 ! {PROBE}"
    assert [(f["boxes"], f["blobs"]) for f in gst.run(line).said] == [([], {"note": ""})] * 2


def test_a_scaler_follows_caps_beyond_a_change_of_format(gst):
    members = "OUTPUT_CAPS = 'video/x-raw,format=GRAY8'"
    gst.write("subject.py", subject("pyml", "return frame.array[..., 0]", members=members))
    line = f"{clip(64, 48)} ! videoscale ! pyelement module=subject.py ! video/x-raw,width=32,height=24"
    assert [frame["size"] for frame in gst.run(f"{line} ! {PROBE}").said] == [[32, 24]] * 2
