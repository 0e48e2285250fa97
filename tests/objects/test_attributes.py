"""A detection's attributes and parent, in Python and through the companions."""

import contextlib
import copy
import json
import pickle
import sqlite3

import numpy as np
import pytest

import pyml
from pyml.testing import Harness
from tests.companions.test_embeddings import EmbeddingIndex
from tests.harness import subject

BLACK = np.zeros((240, 320, 3), "u1")
SOURCE = "videotestsrc num-buffers=2 ! video/x-raw,format=RGB,width=320,height=240,framerate=25/1"
PROBE = "pysink module=objectkit class=Probe"
VALUES = {"text": 'Zo\u00eb "x"', "n": -(2**63), "whole": 2.0, "ok": False, "v": [0.5, -2.0]}
# serde_json would read some of these a bit off.
VALUES |= {f"f{n}": value for n, value in enumerate(np.random.default_rng(0).random(20).tolist())}
CASCADE = f"""
    add_box("sign", 0, 0, 20, 20)
    add_box("car", 100, 80, 120, 80, track_id=4, attributes={VALUES!r})
    add_box("plate", 140, 130, 40, 20, parent=frame.detections[1])
"""


class Same(pyml.Transform):
    def process(self, frame):
        pass


def frame_with(**attributes):
    frame = Harness(Same).frame(BLACK)
    frame.add_detection("car", 100, 80, 120, 80, attributes=attributes)
    return frame


def passed(frame):
    return Harness(Same).push(frame)[0].detections


def test_values_of_numpy_become_plain_ones_and_a_vector_is_read_only():
    frame = frame_with()
    given = {"a": np.str_("x"), "b": np.int8(3), "c": np.float32(0.5), "d": np.True_}
    frame.detections[0].attributes.update(given, e=np.array(7), v=np.arange(6.0)[::2])
    [car] = passed(frame)
    vector = car.attributes.pop("v")
    assert repr(car.attributes) == "{'a': 'x', 'b': 3, 'c': 0.5, 'd': True, 'e': 7}"
    assert (vector.tolist(), vector.dtype, vector.flags.writeable) == ([0, 2, 4], "f4", False)


@pytest.mark.parametrize(
    ("attributes", "words"),
    [
        ({"a": None}, 'attribute "a" must be text.*this NoneType'),
        ({"a": b"x"}, "this bytes"),
        ({"a": {"b": 1}}, "this dict"),
        ({"a": ["7"]}, "this list"),
        ({"a": np.ones((1, 4))}, r"one dimension, not the shape \[1, 4\]"),
        ({"a": float("nan")}, "must be finite"),
        ({"a": [1, float("inf")]}, "must be finite"),
        ({"a": 2**63}, "make it text"),
        ({"a": "\0"}, "NUL"),
        ({3: "x"}, "name must be a str"),
        ({"a": "x" * 70_000}, "64 KiB"),
        ({"a": np.broadcast_to(0.0, 10**10)}, "1000000 numbers"),
        (dict.fromkeys(map(str, range(1001)), 1), "1000 attributes"),
    ],
)
def test_a_bad_attribute_is_named(attributes, words):
    frame = frame_with()
    frame.detections[0].attributes.update(attributes)
    with pytest.raises((TypeError, ValueError), match=words):
        passed(frame)


def test_the_attributes_of_a_frame_have_a_limit():
    frame, vector = frame_with(), np.zeros(1_000_000, "f4")
    with pytest.raises(ValueError, match="256 MiB of attributes"):
        for _ in range(70):
            frame.add_detection("car", 1, 1, 5, 5, attributes={"v": vector})


@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda it: pickle.loads(pickle.dumps(it))]
)
def test_a_copy_is_equal_and_has_attributes_of_its_own(clone):
    car = pyml.Detection("car", 1, 2, 30, 40)
    plate = pyml.Detection("plate", 5, 6, 7, 8, attributes={"v": [1, 2]}, parent=car)
    twin = clone(plate)
    assert twin == plate and twin.parent == car and twin != "plate"
    twin.attributes["text"] = "AB"
    assert twin != plate and list(plate.attributes) == ["v"]
    assert "'text': 'AB'" in repr(twin)


def test_a_parent_stays_right_when_boxes_are_reordered_copied_or_removed():
    frame = frame_with()
    [car] = frame.detections
    frame.add_detections("wheel", [[100, 140, 20, 20], [200, 140, 20, 20]], parent=car)
    van = copy.copy(car)
    van.label = "van"
    frame.detections += [van, pyml.Detection("door", 1, 1, 5, 5, parent=van)]
    frame.detections.reverse()
    [frame] = Harness(Same).push(frame)
    frame.detections = copy.deepcopy(frame.detections)
    door, van, wheel, other, car = passed(frame)
    assert door.parent is van and wheel.parent is car and other.parent is car
    frame.detections.pop()
    assert [box.parent and box.parent.label for box in passed(frame)] == ["van", None, None, None]


def test_parents_form_no_circle_and_no_endless_line():
    first, second = (pyml.Detection("box", 1, 1, 5, 5) for _ in range(2))
    second.parent = first
    with pytest.raises(ValueError, match="its own parent"):
        first.parent = second
    with pytest.raises(TypeError, match=r"a parent is a pyml\.Detection or None, not 0"):
        first.parent = 0
    with pytest.raises(ValueError, match="100 parents"):
        for _ in range(200):
            second = pyml.Detection("box", 1, 1, 5, 5, parent=second)
    lowest = first = pyml.Detection("box", 1, 1, 5, 5)
    for _ in range(200_000):
        first.parent = first = pyml.Detection("box", 1, 1, 5, 5)
    del lowest  # Frees the whole line.


def test_they_survive_a_process_a_crop_records_and_replay(backend):
    backend.write("cascade.py", subject("pyml", CASCADE))
    backend.run(
        f"{SOURCE} ! pyelement module=cascade.py executor=process ! videocrop left=60 "
        "! pyml_metasink location=records"
    )
    car, plate = json.loads((backend.folder / "records").read_text().splitlines()[0])["detections"]
    assert (car["attributes"], plate["parent"]) == (VALUES, 0)
    assert "parent" not in car and "attributes" not in plate
    replay = "pyml_metareplay location=records"
    said = backend.run(f"{SOURCE} ! {replay} ! {replay} ! videoconvert ! queue ! {PROBE}").said
    twice = [["car", 4, VALUES, None], ["plate", None, {}, 0]] * 2
    twice[3] = ["plate", None, {}, 2]
    assert json.dumps(said, sort_keys=True) == json.dumps([[0, twice]] * 2, sort_keys=True)


@pytest.mark.parametrize(
    ("more", "words"),
    [
        ('"parent": 0', "the parent of box 0 is 0, which is no other box's index"),
        ('"parent": 7', "the parent of box 0 is 7"),
        ('"attributes": {"a": {"b": 1}}', 'attribute "a" must be text'),
        ('"Attributes": {}', 'did you mean "attributes"'),
    ],
)
def test_a_bad_record_is_named(tmp_path, more, words):
    box = f'{{"label": "car", "x": 5, "y": 5, "w": 9, "h": 9, "score": 1, {more}}}'
    (tmp_path / "records").write_text(f'{{"pts": 0, "detections": [{box}]}}')
    with pytest.raises(Exception, match=words):
        Harness("pyml_metareplay", location=str(tmp_path / "records"))


def test_the_overlay_lists_them_in_the_box_and_leaves_vectors_out():
    def drawn(**attributes):
        return Harness("pyml_overlay").push(frame_with(**attributes))[0].array

    def rows(**attributes):
        return set(np.nonzero(drawn(**attributes) != drawn())[0])

    one, two = rows(color="red"), rows(color="red", speed=3.5)
    assert min(one) == 80 and len(two) == 2 * len(one)
    assert (drawn(color="red") != drawn(color="tan")).any()
    assert not rows(embedding=[1.0, 2.0], zones="")


@pytest.mark.parametrize(
    ("wanted", "fires"),
    [
        ({"color": "red", "stolen": True}, True),
        ({"color": "red", "stolen": False}, False),
        ({"color": "re"}, False),
        ({"color": ["blue", "r*"], "doors": 4.0}, True),
        ({"absent": "*"}, False),
        ({"doors": "4"}, False),
        ({"stolen": 1}, False),
        ({"sure": {"min": 0.7}, "doors": {"min": 2, "max": 4}}, True),
        ({"sure": {"max": 0.69}}, False),
    ],
)
def test_an_alert_rule_matches_them(wanted, fires):
    plain = {"color": "red", "stolen": True, "doors": 4, "sure": float(np.float32(0.7))}
    alert = Harness("pyml_alert", rules=json.dumps({"attributes": wanted}))
    [frame] = alert.push(frame_with(**plain, embedding=[1.0]))
    assert ("alert" in frame.blobs) == fires
    for raised in json.loads(frame.blobs.get("alert", "[]")):
        assert raised["detection"]["attributes"] == plain


@pytest.mark.parametrize(
    "wanted",
    ["red", {"a": None}, {"a": []}, {"a": {}}, {"a": {"least": 1}}, {"a": {"min": 2, "max": 1}}],
)
def test_a_rule_that_could_never_match_is_refused(wanted):
    with pytest.raises(Exception, match='"attributes" takes an object such as'):
        Harness("pyml_alert", rules=json.dumps({"attributes": wanted}))


def test_each_box_s_vector_is_a_row_of_an_older_index_that_modelpipe_still_searches(backend):
    with contextlib.closing(EmbeddingIndex.open(backend.folder / "index")) as index:
        index.add("old", 5.0, np.ones(4), "m")
    body = """
        add_box("bare", 1, 1, 5, 5)
        for n in range(2):
            vector = np.eye(4)[2 * self.count - 2 + n]
            add_box("cat", 10 * n, 2, 8, 9, track_id=n or None, attributes={"embedding": vector})
    """
    backend.write("embed.py", subject("pyml", body))
    sink = "pyml_embeddingsink location=index model-name=m source-id=cam"
    backend.run(f"{SOURCE} ! pyelement module=embed.py ! {sink}")
    with contextlib.closing(EmbeddingIndex.open(backend.folder / "index")) as index:
        assert index.search(np.eye(4)[3], 1) == [{"pts": 0.04, "source_id": "cam", "score": 1}]
        index.add("later", 6.0, np.ones(4), "m")
    with contextlib.closing(sqlite3.connect(backend.folder / "index")) as index:
        old, *rows, later = index.execute("SELECT pts, label, track_id, x, y, w, h FROM embeddings")
    assert rows == [(pts, "cat", n or None, 10 * n, 2, 8, 9) for pts in (0, 0.04) for n in (0, 1)]
    assert set(old[1:] + later[1:]) == {None}


def test_an_embedding_that_is_no_vector_is_refused(tmp_path):
    sink = Harness("pyml_embeddingsink", location=str(tmp_path / "i"), attribute="face")
    with pytest.raises(Exception, match='"face" is not a vector'):
        sink.push(frame_with(face="round"))
