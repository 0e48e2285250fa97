"""The examples, tested as their users would test them."""

import importlib

import numpy as np
import pytest
from skimage import data

from examples.astronaut import Astronaut
from examples.faces import FaceBlur
from examples.print_detections import PrintDetections
from pyml.testing import Harness


def test_the_clip_has_the_frames_asked_for():
    with Harness(Astronaut, count=3) as source:
        frames = source.pull(10)
    assert [frame.pts for frame in frames] == [0, 33_333_333, 66_666_666]
    np.testing.assert_array_equal(frames[0].array, data.astronaut()[:336, 32:480])


def test_a_face_is_found_blurred_and_printed(capsys):
    photograph = data.astronaut()
    with Harness(FaceBlur, strength=0.2) as blur, Harness(PrintDetections) as printer:
        [frame] = blur.push(photograph)
        printer.push(frame)
    [face] = frame.detections
    rows, columns = np.nonzero((frame.array != photograph).any(-1))
    assert (columns.min(), rows.min(), columns.max() + 1) == (face.x, face.y, face.x + face.w)
    assert capsys.readouterr().out.startswith(f"0.000 face 1.00 x={face.x} ")


def test_a_face_below_the_smallest_size_is_left_alone():
    with Harness(FaceBlur, min_size=300) as blur:
        [frame] = blur.push(data.astronaut())
    assert frame.detections == []


@pytest.mark.models
def test_a_cat_is_named():
    with Harness(importlib.import_module("examples.classify").Classify) as classify:
        [frame] = classify.push(data.chelsea())
    [found] = frame.classifications
    assert "cat" in found.label and found.score > 0.3
