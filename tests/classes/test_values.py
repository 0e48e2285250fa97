"""Detections, a model's outputs, messages and properties as the values that people have."""

import contextlib
import copy
import pickle
from collections import Counter, deque
from pathlib import Path

import numpy as np
import pytest

import pyml
from pyml.testing import Harness

IMAGE = np.zeros((48, 64, 3), "u1")


def run(process, **members):
    cls = type("Subject", (pyml.Transform,), {"process": process, **members})
    with Harness(cls) as harness:
        return harness.push(IMAGE)


def run_g2g(hook):
    def g2g_process(self, buf, width, height, fmt, meta):
        return hook(buf, meta)

    with Harness(type("Subject", (), {"g2g_process": g2g_process}), format="RGB") as harness:
        return harness.push(IMAGE)


@pytest.fixture
def frame():
    return run(lambda self, frame: None)[0]


@pytest.mark.parametrize("way", [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_detection_and_a_classification_are_values(frame, way):
    extras = {"keypoints": [[1, 2, 0.5]], "mask": np.array([[0, 90]], "u1")}
    frame.add_detection("cat", 1.25, 2, 30, 40, 0.5, 7, **extras)
    frame.add_classification("day", 0.5)
    box, twin = frame.detections[0], way(frame.detections[0])
    assert twin == box == pyml.Detection("cat", 1, 2, 30, 40, 0.5, 7, **extras) != "cat"
    assert len({box, twin}) == 1
    twin.label = "dog"
    assert twin != box and box.label == "cat"
    frame.detections.append(twin)
    assert frame.detection_arrays().xyxy.tolist() == [[1.25, 2, 31.25, 42]] * 2
    assert way(frame.classifications) == [pyml.Classification("day", 0.5)]


@pytest.mark.parametrize(
    ("format", "row"),
    [("xywh", [2.5, 4, 10, 20]), ("xyxy", [2.5, 4, 12.5, 24]), ("cxcywh", [7.5, 14, 10, 20])],
)
def test_boxes_come_from_arrays_and_go_back_to_them(frame, format, row):
    frame.add_detections(["a", "b"], [row] * 2, [0.5, 1], np.array([3.0, -1]), format=format)
    xyxy, scores, labels, track_ids = arrays = frame.detection_arrays()
    assert xyxy.tolist() == [[2.5, 4, 12.5, 24]] * 2 and xyxy.dtype == scores.dtype == "f4"
    assert (list(labels[scores < 1]), list(track_ids)) == (["a"], [3, -1])
    frame.add_detections(arrays.labels, arrays.xyxy, arrays.scores, arrays.track_ids, "xyxy")
    assert frame.detections[:2] == frame.detections[2:]
    assert [box.track_id for box in frame.detections] == [3, None] * 2


def test_no_boxes_are_empty_arrays(frame):
    frame.add_detections([], np.empty((0, 4)), track_ids=[], format="xyxy")
    assert [array.shape for array in frame.detection_arrays()] == [(0, 4), (0,), (0,), (0,)]


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda f: f.add_detection("a", 0.1, 0.2, 0.3, 0.4), "from 0 to 1; scale"),
        (lambda f: f.add_detections("a", [[0, 0, 1, 1], [0.1, 0.2, 0.3, 0.4]]), "scale"),
        (lambda f: f.add_detections("a", [[0.5, 0.5, 1.02, 0.9]], format="xyxy"), "scale"),
        (lambda f: (f.tensor((8, 8)), f.boxes_from_tensor([[0.1, 0.2, 0.3, 0.4]])), "scale"),
        (lambda f: pyml.Detection("a", 0.1, 0.2, 0.3, 0.4), "scale"),
        (lambda f: f.add_detections("a", [[-0.01, 0.2, 1.01, 0.7]], format="xyxy"), "scale"),
        (lambda f: f.add_detection("a", 0.0, 0.2, 1.02, 0.5), "scale"),
        (lambda f: f.add_detection("a", 0.0, 0.0, 1.0, 1.0), "scale"),
        (lambda f: f.add_detections("a", [[0.0, 0.0, 1.0, 1.0]]), "scale"),
        (lambda f: f.add_detection(3, 1, 1, 5, 5), "look class ids up"),
        (lambda f: f.add_detections(np.int64(3), [[1, 1, 5, 5]]), "look class ids up"),
        (lambda f: f.add_classification(np.int64(3)), "look class ids up"),
        (lambda f: f.add_detection("a", 1, 1, 5, 5, 1, 2.5), "whole number"),
        (lambda f: f.add_detections("a", [[1, 1, 5, 5]], track_ids=[1, 2]), "as many track ids"),
        (lambda f: f.add_detections("a", [[1, 1, 5, 5]], format="ltrb"), '"xyxy"'),
    ],
)
def test_a_models_raw_output_is_refused_with_the_cure(frame, call, words):
    with pytest.raises((TypeError, ValueError), match=words):
        call(frame)


def test_a_box_of_one_pixel_in_integers_is_no_error(frame):
    for box in [0, 0, 1, 1], np.array([0, 0, 1, 1]):
        frame.add_detection("a", *box)
        frame.add_detections("a", [box])
        frame.detections = [
            *frame.detections,
            pickle.loads(pickle.dumps(pyml.Detection("a", *box))),
        ]
    assert len(frame.detections) == 6


def test_a_stray_speck_among_real_boxes_is_no_error(frame):
    frame.add_detections("a", [[0.1, 0.2, 0.3, 0.4], [5, 5, 9, 9]])
    assert len(frame.detections) == 2


@pytest.mark.parametrize("dtype", ["u1", "?", "i8", "f4"])
def test_a_mask_of_zeros_and_ones_covers_fully(dtype):
    mask = np.array([[[0, 1]]], dtype)
    assert pyml.Detection("a", 0, 0, 4, 4, mask=mask).mask.tolist() == [[0, 255]]


def test_a_g2g_hook_gives_a_models_outputs_alike():
    def add(_, meta):
        for track in np.float32(3), -1:
            meta.relate(meta.add_object(np.float32(2), 1, 1, 5, 5, 1), meta.add_tracking(track))

    [frame] = run_g2g(add)
    assert [(box.label, box.track_id) for box in frame.detections] == [("2", 3), ("2", None)]
    with pytest.raises(ValueError, match="scale"):
        run_g2g(lambda _, meta: meta.add_object(0, 0.1, 0.2, 0.3, 0.4, 1))
    with pytest.raises(TypeError, match="set_class_names"):
        run_g2g(lambda _, meta: meta.add_object("cat", 1, 1, 5, 5, 1))


async def waits(self, *_):
    pass


def yields(self, *_):
    yield


@pytest.mark.parametrize(
    ("hook", "function", "words"),
    [
        *((hook, yields, "has a yield") for hook in ("start", "flush", "stop")),
        *((hook, waits, "is async") for hook in ("g2g_process", "g2g_eos", "do_stop")),
        ("g2g_process", yields, "has a yield"),
    ],
)
def test_a_hook_that_would_never_run_is_refused_at_once(hook, function, words):
    base, usual = ((), "g2g_process") if "_" in hook else ((pyml.Transform,), "process")
    with pytest.raises(TypeError, match=rf"Subject\.{hook} {words}"):
        Harness(type("Subject", base, {usual: lambda *_: None, hook: function}))


@pytest.mark.filterwarnings("ignore:coroutine")
@pytest.mark.parametrize("start", [lambda self: waits(self), contextlib.contextmanager(yields)])
def test_such_a_hook_is_found_behind_a_decorator(start):
    with pytest.raises(TypeError, match=r"is async|plain def"):
        run(lambda self, frame: None, start=start)


def test_what_a_generator_returns_is_its_last_result():
    def process(self, frame):
        yield frame.array + 1
        return frame.array + 2

    assert [frame.array.max() for frame in run(process)] == [1, 2]


def test_a_g2g_hook_may_return_its_own_buffer_but_no_new_one():
    assert len(run_g2g(lambda buf, _: np.frombuffer(buf, "u1").reshape(48, -1))) == 1
    with pytest.raises(TypeError, match=r"goes nowhere.*meta\.emit"):
        run_g2g(lambda buf, _: np.frombuffer(buf, "u1") + 1)


@pytest.mark.parametrize("result", [pyml.DROP, [(0, 1, 1, 5, 5, 0.5)], [IMAGE], {"a": 1}, object()])
def test_a_g2g_hook_returns_nothing_but_a_status(result):
    for status in True, 0, []:
        assert len(run_g2g(lambda buf, _, status=status: status)) == 1
    assert len(run_g2g(lambda buf, _: [buf])) == 1
    with pytest.raises(TypeError, match="goes nowhere"):
        run_g2g(lambda *_: result)


def test_a_subclasss_plain_default_does_not_outlive_its_run():
    class Base(pyml.Sink):
        seen = pyml.Property([])

        def process(self, frame):
            self.seen.append(1)

    subclass = type("Subject", (Base,), {"seen": [0]})
    for _ in range(2):
        with Harness(subclass) as harness:
            harness.push(IMAGE)
            assert harness.instance.seen == [0, 1]


def test_a_message_takes_what_json_would():
    class Poster(pyml.Sink):
        def process(self, frame):
            self.post("a", counts=Counter({"a b": 2, np.int64(3): 1}), last=deque([2**63, None]))

    with Harness(Poster) as harness:
        harness.push(IMAGE)
    assert harness.messages == [("a", {"counts": {"a b": 2, "3": 1}, "last": [2**63, None]})]


def test_each_instance_has_its_own_list_and_dict():
    class Collects(pyml.Sink):
        seen = pyml.Property([0])
        limits = pyml.Property({"car": 1})

        def process(self, frame):
            self.seen.append(self.limits)

    for given in {}, {"limits": {"b": [1.5], "a": None}}:
        with Harness(Collects, **given) as harness:
            harness.push(IMAGE)
            assert harness.instance.seen == [0, given.get("limits", {"car": 1})]
    with pytest.raises(ValueError, match="takes a JSON list"):
        Harness(Collects, seen={})


@pytest.mark.parametrize("default", [Path("a"), {1, 2}, {0: "cat"}, [b"x"], np.zeros(2), -1, 2**70])
def test_a_default_that_no_property_can_have_is_an_error_at_definition(default):
    base = type("Base", (pyml.Sink,), {"top_k": pyml.Property(1, minimum=0)})
    for member in pyml.Property(default, minimum=0), default:
        with pytest.raises((TypeError, ValueError), match='bad default: property "top-k"'):
            type("Subject", (base,), {"top_k": member})
