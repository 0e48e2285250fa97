"""`pyml.supervision`, with the real package and a tracker that is built on it."""

import subprocess
import sys

import numpy as np
import pytest
import supervision as sv

import pyml
from pyml.supervision import add_to_frame, from_frame
from pyml.testing import Harness
from tests.harness import subject
from tests.objects.test_attributes import BLACK, PROBE, SOURCE, Same, passed


def empty():
    return Harness(Same).frame(BLACK)


def test_supervision_is_imported_only_when_it_is_used():
    source = (
        "import sys, pyml; pyml.supervision.from_frame; assert 'supervision' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", source], check=True)


def test_all_that_a_box_has_survives_the_trip():
    frame, mask = empty(), np.tri(20, 30, dtype=bool)
    attributes = {"color": "red", "n": 3, "v": [1, 2]}
    frame.add_detection("car", 10.5, 20, 30, 20, 0.5, 7, mask=mask, attributes=attributes)
    frame.detections.append(pyml.Detection("outside", 900, 0, 5, 5))
    more = {
        "attributes": {"n": 4, "ok": True},
        "keypoints": [[1, 2]],
        "parent": frame.detections[0],
    }
    frame.add_detection("plate", 12, 22, 8, 4, **more)
    found = from_frame(frame)
    assert found.xyxy.tolist() == [[10.5, 20, 40.5, 40], [12, 22, 20, 26]]
    assert (found.confidence.tolist(), found.tracker_id.tolist()) == ([0.5, 1], [7, -1])
    assert found["class_name"].tolist() == ["car", "plate"]
    assert (found["color"].tolist(), found["n"].dtype) == (["red", None], int)
    assert (found.mask[0, 20:40, 11:41] == mask).all() and found.mask.sum() == mask.sum()
    other = empty()
    add_to_frame(other, found[[1, 0]])
    plate, car = passed(other)
    assert [car, plate] == passed(frame) and plate.parent is car


def test_class_ids_do_not_depend_on_the_frame():
    first, second = empty(), empty()
    first.add_detections(["cat", "dog"], [[5, 5, 9, 9]] * 2)
    second.add_detection("dog", 5, 5, 9, 9)
    (cat, dog), [again] = from_frame(first).class_id, from_frame(second).class_id
    assert cat != dog == again and from_frame(first).tracker_id is None
    assert from_frame(first, ["dog", "cat"]).class_id.tolist() == [1, 0]
    with pytest.raises(ValueError, match=r"lacks the labels \['cat'\]"):
        from_frame(first, ["dog"])
    assert sv.BoxAnnotator().annotate(BLACK.copy(), from_frame(first)).any()


def test_a_model_s_detections_need_only_boxes():
    frame, xyxy = empty(), np.array([[-10.0, 5, 20, 25]])
    mask = np.zeros((1, 240, 320), bool)
    mask[0, 5:25, 10:20] = True
    add_to_frame(frame, sv.Detections.empty())
    add_to_frame(frame, sv.Detections(xyxy))
    add_to_frame(frame, sv.Detections(xyxy, class_id=np.array([1]), data={"gone": [np.nan]}))
    add_to_frame(frame, sv.Detections(xyxy, mask, class_id=np.array([1])), ["cat", "dog"])
    boxes = passed(frame)
    assert [(box.label, box.x, box.w, box.attributes) for box in boxes] == [
        (label, 0, 20, {}) for label in ("object", "1", "dog")
    ]
    assert (boxes[2].mask == 255 * mask[0, 5:25, :20]).all()
    assert len(from_frame(empty())) == 0
    with pytest.raises(ValueError, match="the frame's shape"):
        add_to_frame(frame, sv.Detections(xyxy, mask[:, :100]))


def test_a_tracker_from_trackers_follows_the_boxes(backend):
    body = """
        if self.count > 1:
            add_box("cat", 4 * self.count, 20, 60, 60, 0.9, attributes={"n": self.count})
            add_box("dog", 200, 4 * self.count, 60, 60, 0.9)
        tracked = self.tracker.update(pyml.supervision.from_frame(frame))
        frame.detections.clear()
        pyml.supervision.add_to_frame(frame, tracked)
    """
    start = "self.tracker = __import__('trackers').ByteTrackTracker()"
    backend.write("track.py", subject("pyml", body, start=start))
    said = backend.run(f"{SOURCE.replace('=2 ', '=8 ')} ! pyelement module=track.py ! {PROBE}").said
    assert [sorted(boxes) for _, boxes in said[4:]] == [
        [["cat", 0, {"n": count}, None], ["dog", 1, {}, None]] for count in range(5, 9)
    ]
