"""`frame.tensor` and the way back, in every format."""

import sys
import threading

import cv2
import numpy as np
import pytest
from skimage import data

import g2g
import pyml
from pyml.testing import Harness
from tests.harness import tensors

IMAGENET = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}


class Anything(pyml.Transform):
    INPUT_CAPS = "ANY"

    def process(self, frame):
        pass


def frame_of(planes, format="RGB", colorimetry="bt601"):
    caps = f"video/x-raw,format={format},colorimetry={colorimetry}"
    return Harness(Anything, caps).frame(tuple(planes))


def blank(width=1920, height=1080):
    return frame_of([np.zeros((height, width, 1), "u1")], "GRAY8")


@pytest.mark.parametrize("format", tensors.FORMATS)
def test_any_size_layout_and_type_matches_a_reference(format):
    generator = np.random.default_rng(tensors.FORMATS.index(format))
    for _ in range(90):
        width, height = generator.integers([2, 1], [90, 12]).tolist()
        size = tuple(generator.integers(1, [90, 24]).tolist())
        if factor := int(generator.integers(3)):
            width, height = factor * (size[0] + 1), factor * size[1]
            size = size[0] + 1, size[1]
        options = {
            "layout": str(generator.choice(["CHW", "HWC"])),
            "dtype": str(generator.choice(["float32", "float16", "uint8"])),
        }
        if generator.integers(2):
            size = size[0] + int(generator.integers(4)), size[1]
            options |= {"letterbox": True, "fill": int(generator.integers(256))}
        if generator.integers(2) and options["dtype"] != "uint8":
            options |= IMAGENET
        planes, rgb = tensors.noise(format, width, height, generator)
        tensor = frame_of(planes, format).tensor(size, **options)
        within = 2 if format in tensors.YUV else 0.7
        tensors.assert_matches(tensor, rgb, size, within=within, **options)


@pytest.mark.parametrize(
    ("format", "width", "height", "size"),
    [
        ("RGB", 1, 1, (5, 3)),
        ("NV12", 1, 1, (1, 1)),
        ("GRAY8", 4200, 2, (2100, 1)),
        ("BGRx", 3000, 1, (2, 2)),
        ("I420", 1, 900, (8, 8)),
    ],
)
def test_extreme_shapes_match_too(format, width, height, size):
    planes, rgb = tensors.noise(format, width, height, np.random.default_rng(0))
    for options in ({"layout": "HWC", "dtype": "uint8"}, {"letterbox": True}):
        tensor = frame_of(planes, format).tensor(size, **options)
        tensors.assert_matches(tensor, rgb, size, **options)


@pytest.mark.parametrize("format", ["NV12", "I420", "P010_10LE", "YUY2"])
@pytest.mark.parametrize(
    ("colorimetry", "matrix", "full_range"),
    [
        ("bt709", "bt709", False),
        ("bt2020", "bt2020", False),
        ("1:4:0:0", "bt601", True),
        ("1:3:5:1", "bt709", True),
    ],
)
def test_colours_follow_the_caps(format, colorimetry, matrix, full_range):
    planes, rgb = tensors.noise(format, 70, 20, np.random.default_rng(0), matrix, full_range)
    tensors.assert_matches(frame_of(planes, format, colorimetry).tensor(), rgb, (70, 20), within=2)


def test_sixteen_bits_of_grey_all_count():
    grey = np.arange(30000, 30064, dtype="<u2").reshape(1, 64, 1)
    tensor = frame_of([grey], "GRAY16_LE").tensor()
    np.testing.assert_allclose(tensor * 65535, np.tile(grey.T[:, :, 0], (3, 1, 1)), atol=0.05)


def test_a_photograph_comes_out_as_it_does_from_opencv():
    stacked = cv2.cvtColor(cv2.resize(data.astronaut(), (1920, 1080)), cv2.COLOR_RGB2YUV_I420)
    frame = frame_of([stacked[:1080], *stacked[1080:].reshape(2, 540, 960)], "I420")
    theirs = cv2.resize(cv2.cvtColor(stacked, cv2.COLOR_YUV2RGB_I420), (640, 640)) / 255
    errors = abs(frame.tensor((640, 640), "HWC") - theirs)
    assert errors.mean() < 0.002 and errors.max() < 0.01


def test_other_threads_run_meanwhile():
    frame, ticks, interval = blank(64, 64), [], sys.getswitchinterval()
    gate = threading.Lock()
    gate.acquire()
    thread = threading.Thread(target=lambda: ticks.append(gate.acquire()))
    # With this interval, the other thread runs only if this one lets go of the GIL.
    sys.setswitchinterval(1000)
    try:
        thread.start()
        gate.release()
        assert any(frame.tensor((64, 64)) is not None and ticks for _ in range(5000))
    finally:
        sys.setswitchinterval(interval)
        thread.join()


@pytest.mark.parametrize("letterbox", [False, True])
@pytest.mark.parametrize("size", [(64, 64), (400, 90)])
def test_what_is_seen_in_a_tensor_is_found_again_in_the_frame(size, letterbox):
    picture = np.zeros((180, 320, 3), "u1")
    picture[40:120, 100:260] = 255
    frame = frame_of([picture])
    rows, columns = np.nonzero(frame.tensor(size, letterbox=letterbox, fill=0)[0] > 0.5)
    left, top, right, bottom = columns.min(), rows.min(), columns.max() + 1, rows.max() + 1
    w, h = right - left, bottom - top
    for format, box in [
        ("xywh", [left, top, w, h]),
        ("xyxy", [left, top, right, bottom]),
        ("cxcywh", [left + w / 2, top + h / 2, w, h]),
    ]:
        found = frame.boxes_from_tensor([box], format)
        np.testing.assert_allclose(found, [[100, 40, 160, 80]], atol=2.5)
    points = frame.points_from_tensor([[[left, top, 9], [right, bottom, 99]]])
    np.testing.assert_allclose(points, [[[100, 40, 9], [260, 120, 99]]], atol=2.5)


def test_the_way_back_needs_to_know_which_tensor():
    frame, boxes = blank(192, 108), np.array([[0, 14, 64, 36]], "f4")
    with pytest.raises(ValueError, match="call tensor first"):
        frame.boxes_from_tensor(boxes)
    frame.tensor((64, 64), letterbox=True)
    frame.tensor((64, 64), "HWC", letterbox=True)
    assert frame.boxes_from_tensor(boxes).tolist() == [[0, 0, 192, 108]]
    assert boxes.tolist() == [[0, 14, 64, 36]]
    frame.add_detections("none", frame.boxes_from_tensor([]))
    frame.tensor((32, 32))
    with pytest.raises(ValueError, match="say which with size="):
        frame.boxes_from_tensor(boxes)
    assert frame.points_from_tensor([16, 16], size=(32, 32)).tolist() == [96, 54]
    with pytest.raises(ValueError, match="no tensor of 8"):
        frame.points_from_tensor([1, 1], size=(8, 8))
    with pytest.raises(ValueError, match=r"not of shape \[1, 6\]"):
        frame.boxes_from_tensor([[1] * 6], size=(32, 32))
    with pytest.raises(ValueError, match='not "ltrb"'):
        frame.boxes_from_tensor(boxes, "ltrb", size=(32, 32))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"size": 640}, r"size is two whole numbers, \(width, height\), not 640"),
        ({"size": (6.5, 4)}, "two whole numbers"),
        ({"size": (3, 64, 64)}, "two whole numbers"),
        ({"size": (0, 4)}, "at least one pixel"),
        ({"size": (10**9, 10**9)}, "past the limit of 8192 pixels"),
        ({"layout": "NCHW"}, 'not "NCHW"'),
        ({"dtype": float}, "float32.*not <class 'float'>"),
        ({"dtype": "bfloat16"}, "not 'bfloat16'"),
        ({"mean": (1, 2)}, "mean is one number, or three"),
        ({"mean": float("nan")}, "mean must be finite"),
        ({"std": (1, 0, 1)}, "std must be finite and above 0"),
        ({"std": 2, "dtype": np.uint8}, "not uint8"),
        ({"letterbox": True, "fill": 256}, "0 to 255"),
    ],
)
def test_a_bad_argument_is_named(options, words):
    with pytest.raises((TypeError, ValueError), match=words):
        blank(8, 8).tensor(**options)


def test_only_pixels_make_tensors():
    class Blind(pyml.Sink):
        READS_PIXELS = False

        def process(self, frame):
            frame.tensor()

    with pytest.raises(RuntimeError, match="READS_PIXELS = False"):
        Harness(Blind).push(blank(8, 8))
    with pytest.raises(ValueError, match="raw video, not from text/x-raw"):
        Harness(Anything).frame("words").tensor()
    with pytest.raises(TypeError, match="that the hook was given, but got ndarray"):
        g2g.Picture(np.zeros((8, 8, 3), "u1"))
