"""`frame.tensors`, and GStreamer's own decoders."""

import numpy as np
import pytest

import pyml
from pyml.testing import Harness
from tests.harness import PROBE, subject
from tests.objects.test_attributes import BLACK, SOURCE, Same

MODEL = "pyelement module=model.py"
# Two of N candidates, each a centre, a size and a score for each of two classes.
YOLO = """
    found = np.zeros((1, 6, 20 + self.count), "f4")
    found[0, :, 3] = 100, 60, 40, 20, 0.1, 0.75
    found[0, :, 9] = 200 + self.count, 150, 20, 60, 0.5, 0
    frame.tensors["yolo-v8-out"] = found
"""
LOGITS = "frame.tensors['classification-generic-out'] = np.float32({})"
DECODER = "yolov8tensordec label-file=labels"


def test_arrays_of_any_type_and_layout_arrive_as_they_left(backend):
    top = """
        TYPES = "i1 i2 i4 i8 u1 u2 u4 u8 f2 f4 f8 ? >f4".split()
        GIVEN = {name: np.arange(24).astype(name).reshape(2, 3, 4).T for name in TYPES}
        GIVEN |= {"one": np.float32(3), "none": np.zeros((0, 4)), "list": [1, 2]}
    """
    backend.write("model.py", subject("pyml", "frame.tensors.update(GIVEN, gone=[0])", top=top))
    backend.write(
        "edit.py", subject("pyml", "del frame.tensors['gone']\nreturn frame.array.copy()")
    )
    body = """
        assert set(frame.tensors) == set(GIVEN)
        for name, array in frame.tensors.items():
            given = np.asarray(GIVEN[name])
            assert (array.dtype.name, array.shape) == (given.dtype.name, given.shape), name
            assert (array == given).all() and not array.flags.writeable
        say(self.count)
    """
    backend.write("check.py", subject("pyml", body, top=top))
    line = f"{SOURCE} ! {MODEL} executor=process ! queue ! pyelement module=edit.py ! videoconvert"
    assert backend.run(f"{line} ! pysink module=check.py").said == [1, 2]


def test_an_array_is_copied_when_the_hook_returns_and_can_be_kept():
    class Model(pyml.Transform):
        output = np.zeros(3)

        def process(self, frame):
            self.output += 1
            frame.tensors = {"out": self.output}

    kept = [frame.tensors["out"] for frame in Harness(Model).push(BLACK, BLACK)]
    assert [array.tolist() for array in kept] == [[1] * 3, [2] * 3]


@pytest.mark.parametrize(
    ("tensors", "words"),
    [
        ({"a": "text"}, 'tensor "a" must be an array of integers, floats or bools'),
        ({"a": np.ones(2, complex)}, "not of complex128"),
        ({1: [1]}, "name must be a str"),
        ({"a": np.broadcast_to(0.0, 10**10)}, "1024 MiB of tensors"),
        ({str(n): [n] for n in range(1001)}, "1000 tensors"),
    ],
)
def test_a_bad_tensor_is_named(tensors, words):
    frame = Harness(Same).frame(BLACK)
    frame.tensors.update(tensors)
    with pytest.raises((TypeError, ValueError), match=words):
        Harness(Same).push(frame)


@pytest.mark.new_gstreamer
@pytest.mark.parametrize(
    "between", ["", "executor=process ! queue", "! queue ! pyml_overlay ! videoconvert"]
)
def test_a_model_s_output_feeds_the_yolo_decoder_and_the_next_class_reads_its_boxes(gst, between):
    gst.write("labels", "cat\ndog\n")
    gst.write("model.py", subject("pyml", YOLO))
    said = gst.run(f"{SOURCE} ! {MODEL} {between} ! {DECODER} ! {PROBE}").said
    assert [sorted(frame["boxes"]) for frame in said] == [
        [["cat", 190 + count, 120, 20, 60, 0.5, None], ["dog", 80, 50, 40, 20, 0.75, None]]
        for count in (1, 2)
    ]


@pytest.mark.new_gstreamer
@pytest.mark.parametrize("logits", [[[0, 9]], [0, 9]])
def test_a_second_model_feeds_the_classifier_decoder(gst, logits):
    gst.write("labels", "cat\ndog\n")
    gst.write("model.py", subject("pyml", YOLO))
    gst.write("second.py", subject("pyml", LOGITS.format(logits)))
    said = gst.run(
        f"{SOURCE} ! {MODEL} ! {DECODER} ! pyelement module=second.py "
        f"! classifiertensordecoder labels-file=labels ! {PROBE}"
    ).said
    assert [(len(frame["boxes"]), frame["classes"]) for frame in said] == [
        (2, [["dog", 0.9999]])
    ] * 2


@pytest.mark.new_gstreamer
def test_a_decoder_of_several_tensors_gets_them_all(gst):
    gst.write("labels", "cat\ndog\n")
    body = """
        out = "ssd-mobilenet-v1-variant-1-out"
        frame.tensors = {
            "generic-variant-1-out-count": np.float32([1]),
            f"{out}-scores": np.float32([[0.5]]),
            f"{out}-classes": np.float32([[1]]),
            f"{out}-boxes": np.float32([[[0.25, 0.5, 0.5, 0.75]]]),
        }
    """
    gst.write("model.py", subject("pyml", body))
    [first, _] = gst.run(f"{SOURCE} ! {MODEL} ! ssdtensordec label-file=labels ! {PROBE}").said
    assert [box[1:6] for box in first["boxes"]] == [[160, 60, 80, 60, 0.5]]


@pytest.mark.new_gstreamer
@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("pass", "none on the first frame"),
        ("frame.tensors['out'] = np.zeros((1, 6, 9), 'f4')", '"out" of float32 [1, 6, 9]'),
        ("frame.tensors['yolo-v8-out'] = np.zeros((1, 6, 9))", "of float64"),
    ],
)
def test_a_tensor_that_the_decoder_cannot_take_is_named(gst, body, words):
    gst.write("labels", "cat\ndog\n")
    gst.write("model.py", subject("pyml", body))
    gst.fail(f"{SOURCE} ! {MODEL} ! {DECODER} ! fakesink", '"yolo-v8-out" of float32', words)


@pytest.mark.new_gstreamer
@pytest.mark.parametrize("dropped", [1, 2])
def test_a_decoder_s_caps_wait_for_the_first_frame_that_leaves(gst, dropped):
    gst.write("labels", "cat\ndog\n")
    body = f"{LOGITS.format([0, 9])}\nreturn pyml.DROP if self.count <= {dropped} else None"
    gst.write("model.py", subject("pyml", body))
    line = f"{SOURCE} ! {MODEL} ! queue ! classifiertensordecoder labels-file=labels ! {PROBE}"
    assert [frame["classes"][0][0] for frame in gst.run(line).said] == ["dog"] * (2 - dropped)


@pytest.mark.new_gstreamer
def test_another_element_s_tensors_are_read_and_can_be_replaced(gst):
    body = """
        say({name: array.tolist() for name, array in frame.tensors.items()})
        frame.tensors["a"] = frame.tensors["a"].astype("f4").ravel()
    """
    gst.write("model.py", subject("pyml", body))
    said = gst.application(f"""
        from metakit import *
        def infer(buffer):
            make = lambda name: GstAnalytics.Tensor.new_simple(
                GLib.quark_from_string(name), GstAnalytics.TensorDataType.UINT8,
                Gst.Buffer.new_wrapped(bytes(range(4))), GstAnalytics.TensorDimOrder.ROW_MAJOR, [2, 2],
            )
            GstAnalytics.buffer_add_tensor_meta(buffer).set([make("a"), make("b")])
        def look(buffer):
            meta = GstAnalytics.buffer_get_tensor_meta(buffer)
            found = [meta.get(index) for index in range(meta.num_tensors)]
            say([[GLib.quark_to_string(one.id), one.get_dims(), one.data.get_size()] for one in found])
        run("{SOURCE} ! identity name=infer ! {MODEL} ! identity name=look ! fakesink", infer=infer, look=look)
    """).said
    assert said[:2] == [
        {name: [[0, 1], [2, 3]] for name in "ab"},
        [["b", [2, 2], 4], ["a", [4], 16]],
    ]
