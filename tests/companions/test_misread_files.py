"""Files and rules in the shapes that people give them get the right result, or a message."""

import json

import pytest

from tests.harness import PROBE

SOURCE = "videotestsrc num-buffers=1 ! video/x-raw,format=RGB,width=64,height=48"
REPLAY = f"{SOURCE} ! mp_metareplay location=in.json ! {PROBE}"
BOX = {"label": "cat", "x": 0, "y": 0, "w": 1, "h": 1, "score": 0.5}
RECORD = json.dumps({"pts": 0, "detections": [BOX]})


def record(**keys):
    return json.dumps({"pts": 0, **keys})


@pytest.mark.parametrize(
    ("text", "count", "warning"),
    [
        (RECORD, 1, None),
        (RECORD.replace(", ", ",\n ", 1) + "\n", 1, None),
        (record(detections=[], objects=[BOX]), 0, None),
        (record(objects=[BOX]), 0, '"objects" becomes a blob'),
        (record(detection=[BOX]), 0, '"detection" becomes a blob'),
        (record(**BOX), 0, 'a list under "detections"'),
        (record(Classifications=[]), 0, 'did you mean "classifications"'),
        (f"[{RECORD},\n", 1, "the file ends before its list does"),
    ],
)
def test_a_record_replays_or_gets_a_warning(backend, text, count, warning):
    backend.write("in.json", text)
    result = backend.run(REPLAY)
    assert len(result.said[0]["boxes"]) == count
    assert warning in result.stderr if warning else "in.json:" not in result.stderr


@pytest.mark.parametrize("numbers", [{"x": 0.1, "w": 0.4}, {"w": 1.0, "h": 1.0}])
def test_a_record_with_boxes_from_0_to_1_is_refused(backend, numbers):
    backend.write("in.json", record(detections=[BOX | numbers]))
    backend.fail(REPLAY, "in.json:1", "from 0 to 1")


@pytest.mark.parametrize(
    ("key", "far", "words"), [("objects", 0.6, "from 0 to 1"), ("detections", 9, '"objects"?')]
)
def test_a_meta_path_file_that_would_draw_nothing_is_refused(backend, key, far, words):
    found = {"box": {"x1": 0, "y1": 0, "x2": far, "y2": far}}
    backend.write("in.json", json.dumps([{"frame_index": 0, key: [found]}]))
    backend.fail(f"{SOURCE} ! mp_overlay meta-path=in.json ! fakesink", "in frame 0", words)


def test_rules_inside_another_object_are_refused(backend):
    rules = """'{"rules":[{"class":"dog"}]}'"""
    backend.fail(f"{SOURCE} ! mp_alert rules={rules} ! fakesink", "list of rules alone")
