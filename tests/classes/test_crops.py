"""`frame.crops`, and antialiasing."""

import numpy as np
import pytest
from PIL import Image
from skimage import data

import g2g
import pyml
from pyml.testing import Harness
from tests.classes.test_tensor import IMAGENET, blank, frame_of
from tests.harness import tensors


def random_options(generator):
    options = {
        "layout": str(generator.choice(["CHW", "HWC"])),
        "dtype": str(generator.choice(["float32", "float16", "uint8"])),
        "letterbox": bool(generator.integers(2)),
        "antialias": bool(generator.integers(2)),
    }
    return options | (IMAGENET if options["dtype"] != "uint8" else {})


@pytest.mark.parametrize("format", tensors.FORMATS)
def test_each_crop_is_a_tensor_of_the_pixels_in_its_box(format):
    generator = np.random.default_rng(tensors.FORMATS.index(format))
    for _ in range(30):
        whole = generator.integers([2, 1], [150, 90])
        planes, rgb = tensors.noise(format, *whole.tolist(), generator)
        corners = generator.integers(0, whole, (4, 2))
        boxes = np.hstack([corners, generator.integers(1, whole - corners + 1)]).tolist()
        boxes += [[0, 0, *whole], [*(whole - 1), 1, 1]]
        size, options = tuple(generator.integers(1, 40, 2).tolist()), random_options(generator)
        crops = frame_of(planes, format).crops(boxes, size, **options)
        within = 2 if format in tensors.YUV else 0.7
        for crop, (x, y, w, h) in zip(crops, boxes, strict=True):
            tensors.assert_matches(crop, rgb[y : y + h, x : x + w], size, within=within, **options)


@pytest.mark.parametrize("size", [(224, 224), (256, 128), (511, 3), (1, 1), (700, 90), (90, 700)])
def test_antialiasing_is_within_a_level_of_pillow(size):
    noise = np.random.default_rng(0).integers(0, 256, (1080, 1920, 3), np.uint8)
    for picture in data.astronaut(), noise:
        frame, image = frame_of([picture]), Image.fromarray(picture)
        theirs = np.asarray(image.resize(size, Image.Resampling.BILINEAR), float)
        assert abs(frame.tensor(size, "HWC", "uint8", antialias=True) - theirs).max() <= 1
        assert abs(frame.tensor(size, "HWC", antialias=True) * 255 - theirs).max() <= 1.001
        [crop] = frame.crops([[31, 7, 401, 333]], size, "HWC", "uint8", antialias=True)
        theirs = image.crop((31, 7, 432, 340)).resize(size, Image.Resampling.BILINEAR)
        assert abs(crop - np.asarray(theirs, float)).max() <= 1


def test_boxes_may_be_detections_or_numbers_and_are_cut_to_the_frame():
    picture = data.astronaut()
    frame = frame_of([picture])
    frame.add_detection("face", 170.4, 59.6, 100, 120)
    expected = picture[None, 60:180, 170:270]
    for boxes, format in [
        (frame.detections, "xywh"),
        (iter(frame.detections), "xyxy"),
        ([pyml.Detection("face", 170, 60, 100, 120)], "xywh"),
        (frame.detection_arrays().xyxy, "xyxy"),
        ([(220, 120, 100, 120)], "cxcywh"),
    ]:
        crops = frame.crops(boxes, (100, 120), "HWC", "uint8", format=format)
        np.testing.assert_array_equal(crops, expected)
    cut, thin = frame.crops([[-5, 504, 13, 99], [512, 3, 0, 0.2]], (8, 8), "HWC", "uint8")
    np.testing.assert_array_equal(cut, picture[504:, :8])
    assert (thin == picture[3, 511]).all()
    for none in [], np.zeros((0, 4)):
        assert frame.crops(none, (8, 6)).shape == (0, 3, 6, 8)


@pytest.mark.parametrize("letterbox", [False, True])
def test_what_is_seen_in_a_tile_is_found_again_in_the_frame(letterbox):
    picture = np.zeros((200, 600, 3), "u1")
    picture[120:160, 440:520] = 255
    frame = frame_of([picture])
    grid = [(x, y, 200, 100) for y in (0, 100) for x in (0, 200, 400)]
    tiles = frame.crops(grid, (100, 100), letterbox=letterbox, fill=0)
    assert [bool(tile.any()) for tile in tiles] == [False] * 5 + [True]
    rows, columns = np.nonzero(tiles[5, 0] > 0.5)
    corners = [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
    assert frame.boxes_from_tensor([corners], "xyxy", crop=5).tolist() == [[440, 120, 80, 40]]
    assert frame.points_from_tensor(corners[:2], crop=np.int64(5)).tolist() == [440, 120]


def test_the_way_back_is_from_the_latest_crops_of_a_size():
    frame = blank(200, 100)
    with pytest.raises(ValueError, match="call crops first"):
        frame.points_from_tensor([0, 0], crop=0)
    frame.crops([[10, 10, 8, 8], [20, 20, 8, 8]], (8, 8))
    frame.crops([[30, 40, 8, 8]], (8, 8))
    assert frame.points_from_tensor([0, 0], crop=0).tolist() == [30, 40]
    with pytest.raises(IndexError, match="no crop 1 among the 1"):
        frame.points_from_tensor([0, 0], crop=1)
    with pytest.raises(ValueError, match="say which with crop="):
        frame.points_from_tensor([0, 0])
    frame.crops([[50, 60, 8, 8]], (4, 4))
    with pytest.raises(ValueError, match="say which with size="):
        frame.points_from_tensor([0, 0], crop=0)
    assert frame.points_from_tensor([1, 1], size=(4, 4), crop=0).tolist() == [52, 62]
    frame.tensor((20, 10))
    assert frame.points_from_tensor([1, 1]).tolist() == [10, 10]


@pytest.mark.parametrize(
    ("boxes", "words"),
    [
        ([[900, 0, 5, 5]], "x=900, y=0, w=5, h=5 is outside the frame of 64.48"),
        ([[0.1, 0.2, 0.5, 0.5]], "from 0 to 1"),
        ([[1, 1, -5, 5]], "not negative"),
        ([[1, 1, np.nan, 5]], "finite"),
        ([1, 1, 5, 5], r"N . 4, not of shape \[4\]"),
        (pyml.Detection("cat", 1, 1, 5, 5), "a list of detections"),
        (np.full((100_001, 4), 5), "100000 boxes"),
        (np.full((9000, 4), 5), "4096 MiB of crops"),
    ],
)
def test_bad_boxes_are_named(boxes, words):
    with pytest.raises((TypeError, ValueError), match=words):
        blank(64, 48).crops(boxes, (224, 224))


def test_a_g2g_class_has_crops_too():
    class Cropper:
        def g2g_process(self, buf, width, height, fmt, meta):
            self.crops = g2g.Picture(buf).crops([[1, 2, 3, 4]], (3, 4), "HWC", "uint8")

    picture = np.random.default_rng(0).integers(0, 256, (8, 8, 4), np.uint8)
    with Harness(Cropper) as harness:
        harness.push(picture)
        np.testing.assert_array_equal(harness.instance.crops, picture[None, 2:6, 1:4, :3])


def test_a_large_array_is_reused_only_once_nothing_refers_to_it():
    picture = np.zeros((8, 16, 3), "u1")
    picture[:, 8:] = 255
    frame = frame_of([picture])
    black, white = ([[x, 0, 8, 8]] * 40 for x in (0, 8))
    kept = frame.crops(black, (224, 224))[3:5]
    addresses = {frame.crops(white, (224, 224)).ctypes.data for _ in range(4)}
    assert len(addresses) == 1 and not kept.any()
