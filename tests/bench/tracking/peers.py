"""Other trackers, with their defaults."""

import importlib
import os
import sys

import numpy as np

from tests.harness import modelpipe


def as_detections(rows):
    import supervision

    corners = np.hstack([rows[:, 1:3], rows[:, 1:3] + rows[:, 3:5]])
    return supervision.Detections(corners, confidence=rows[:, 5], class_id=np.zeros(len(rows), int))


def of_trackers(name, **settings):
    import trackers

    tracker = getattr(trackers, name)(**settings)

    def update(rows):
        found = tracker.update(as_detections(rows))
        if not len(found):
            return np.empty((0, 5))
        corner, size = found.xyxy[:, :2], found.xyxy[:, 2:] - found.xyxy[:, :2]
        return np.column_stack([found.tracker_id, corner, size])[found.tracker_id >= 0]

    return update


def of_modelpipe():
    os.environ["MP_BACKEND"] = "g2g"
    sys.path.append(str(modelpipe.MODULES))
    tracker = importlib.import_module("tracker").SortTracker()
    del os.environ["MP_BACKEND"], sys.path[-1]

    def update(rows):
        tracks = tracker.update([[*row[1:], "person"] for row in rows])
        return np.array([[id, *box] for id, box, _ in tracks]).reshape(-1, 5)

    return update


PEERS = {
    "ModelPipe's": of_modelpipe,
    "ByteTrack": lambda: of_trackers("ByteTrackTracker"),
    "OC-SORT": lambda: of_trackers("OCSORTTracker"),
    "BoT-SORT": lambda: of_trackers("BoTSORTTracker", enable_cmc=False),
    "C-BIoU": lambda: of_trackers("CBIoUTracker"),
}


def track(name, sequence, interval=1):
    """Between two updates, the last boxes are held."""
    update = PEERS[name]()
    updates = [update(rows) for rows in sequence.detections[::interval]]
    return [updates[number // interval] for number in range(len(sequence.truth))]
