"""A tracker's `LABEL_id_N` box has the track N, and the score of what it follows."""

import numpy as np

from pyml.testing import Harness
from tests.harness import PROBE, pictures, subject


def play(backend, found, *elements):
    """`found` has the arguments of each box, for each frame."""
    body = f"for box in {found}[self.count - 1]: add_box(*box)"
    backend.write("find.py", subject("pyml", body, format="RGBA"))
    source = backend.video(pictures.random("RGBA", 320, 240, len(found)), "RGBA")
    return backend.run(" ! ".join([source, "pyelement module=find.py", *elements])).said


def tracks(frame):
    return [(box[0], *box[5:]) for box in frame["boxes"] if "_id_" in box[0]]


def test_a_track_takes_the_score_of_the_box_of_its_label_that_it_overlaps_most(backend):
    body = """
        add_box("cat_id_7", 12, 12, 40, 40)
        add_box("dot_id_8", 200, 200, 0, 0)
        add_box("dog_id_9", 100, 100, 40, 40, 0.5, track_id=3)
        add_box("cat_id_x", 12, 12, 40, 40)
    """
    backend.write("track.py", subject("g2g", body, format="RGBA"))
    found = [
        ("cat", 0, 0, 320, 240, 0.9),
        ("cat", 10, 10, 40, 40, 0.06),
        ("dog", 12, 12, 40, 40, 0.8),
        ("dot", 200, 200, 0, 0, 0.25),
    ]
    [frame] = play(backend, [found], "pyelement module=track.py", PROBE)
    assert tracks(frame) == [
        ("cat_id_7", 0.06, 7),
        ("dot_id_8", 0.25, 8),
        ("dog_id_9", 0.5, 3),
        ("cat_id_x", 1, None),
    ]


def cat(score):
    return [("cat", 40, 40, 80, 80, score)]


def test_a_track_that_coasts_keeps_its_latest_score(backend):
    found = [cat(0.5), cat(0.06), [], [], cat(0.75)]
    said = play(backend, found, "mp_tracker min-hits=1", PROBE)
    scores = [0.5, 0.06, 0.06, 0.06, 0.75]
    assert [tracks(frame) for frame in said] == [[("cat_id_0", score, 0)] for score in scores]


def test_a_weak_detection_raises_no_alert_by_way_of_the_tracker(backend):
    tracker = "mp_tracker min-hits=1 new-track-confidence=0.01"
    alert = """mp_alert cooldown=0 rules='[{"class":"cat","min_score":0.5}]'"""
    said = play(backend, [cat(0.06), cat(0.06), [], cat(0.75)], tracker, alert, PROBE)
    assert all(tracks(frame) for frame in said)
    assert ["alert" in frame["blobs"] for frame in said] == [False, False, False, True]


def test_among_many_boxes_each_track_gets_the_score_of_the_one_that_it_overlaps_most():
    random = np.random.default_rng(0)
    found, tracks = random.uniform((0, 0, 2, 2), (160, 160, 40, 40), (2, 300, 4))
    scores = random.permutation(300) / 512

    class Tracker:
        def g2g_process(self, buf, width, height, fmt, meta):
            meta.set_class_names([f"cat_id_{index}" for index in range(len(tracks))])
            for index, box in enumerate(tracks):
                meta.add_object(index, *box, 1.0)

    with Harness(Tracker) as harness:
        frame = harness.frame(np.zeros((200, 200, 4), "u1"))
        frame.add_detections("cat", found, scores)
        [frame] = harness.push(frame)
    one, other = tracks[:, None], found[None]
    far = np.minimum(one[..., :2] + one[..., 2:], other[..., :2] + other[..., 2:])
    shared = (far - np.maximum(one[..., :2], other[..., :2])).clip(0).prod(-1)
    overlap = shared / (one[..., 2:].prod(-1) + other[..., 2:].prod(-1) - shared)
    wanted = np.where(overlap.any(1), scores[overlap.argmax(1)], 1)
    assert [box.score for box in frame.detections[300:]] == wanted.tolist()
