"""Reads MOTChallenge sequences, and scores tracks with TrackEval.

PYML_BENCH_MOT names a folder with a folder for each sequence. That has `det.txt`, `gt.txt` and,
unless it is one of those below, `seqinfo.ini`.
"""

import configparser
import json
import os
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np

# Width, height and frames a second.
KNOWN = {
    "PETS09-S2L1": (768, 576, 7),
    "TUD-Campus": (640, 480, 25),
    "TUD-Stadtmitte": (640, 480, 25),
}


@dataclass
class Sequence:
    folder: Path
    width: int
    height: int
    rate: int
    # For each frame, rows of id, x, y, w, h and score.
    truth: list
    detections: list


def by_frame(path, count=None):
    rows = np.loadtxt(path, delimiter=",", ndmin=2)
    return [rows[rows[:, 0] == n + 1, 1:7] for n in range(count or int(rows[:, 0].max()))]


def load(folder):
    info = configparser.ConfigParser()
    if info.read(folder / "seqinfo.ini"):
        shape = [info.getint("Sequence", key) for key in ("imWidth", "imHeight", "frameRate")]
    else:
        shape = KNOWN[folder.name]
    truth = [rows[rows[:, 5] > 0] for rows in by_frame(folder / "gt.txt")]
    return Sequence(folder, *shape, truth, by_frame(folder / "det.txt", len(truth)))


def load_all():
    if "PYML_BENCH_MOT" not in os.environ:
        sys.exit("set PYML_BENCH_MOT to a folder of MOTChallenge sequences")
    found = sorted(Path(os.environ["PYML_BENCH_MOT"]).glob("*/det.txt"))
    return {path.parent.name: load(path.parent) for path in found}


def write_records(path, frames, rate):
    """Frames of rows, as `pyml_metareplay` reads them."""
    with path.open("w") as file:
        for number, rows in enumerate(frames):
            keys = ("x", "y", "w", "h", "score")
            boxes = [{"label": "person", **dict(zip(keys, row[1:], strict=True))} for row in rows]
            print(json.dumps({"pts": number / rate, "detections": boxes}), file=file)
    return path


def read_tracks(path):
    """For each record, rows of id, x, y, w and h. ModelPipe's ids are in its labels."""

    def row(box):
        _, _, number = box["label"].partition("_id_")
        return [int(number or box.get("track_id", -1)), *(box[key] for key in "xywh")]

    frames = (json.loads(line).get("detections", []) for line in path.read_text().splitlines())
    tables = (np.array([row(box) for box in boxes]).reshape(-1, 5) for boxes in frames)
    return [rows[rows[:, 0] >= 0] for rows in tables]


def scores(pairs):
    """HOTA, MOTA and IDF1 over pairs of a sequence's truth and its tracks."""
    from trackeval.datasets._base_dataset import _BaseDataset
    from trackeval.metrics import CLEAR, HOTA, Identity

    def numbered(frames):
        known = np.unique(np.concatenate([rows[:, 0] for rows in frames]))
        ids = [np.searchsorted(known, rows[:, 0]) for rows in frames]
        return ids, len(known), sum(map(len, frames))

    def data(truth, tracks):
        overlaps = [
            _BaseDataset._calculate_box_ious(one[:, 1:5], other[:, 1:5].astype(float))
            for one, other in zip(truth, tracks, strict=True)
        ]
        result = {"num_timesteps": len(truth), "similarity_scores": overlaps}
        for side, frames in (("gt", truth), ("tracker", tracks)):
            keys = (f"{side}_ids", f"num_{side}_ids", f"num_{side}_dets")
            result |= zip(keys, numbered(frames), strict=True)
        return result

    prepared, quiet = [data(*pair) for pair in pairs], {"PRINT_CONFIG": False}
    metrics = {"HOTA": HOTA(), "MOTA": CLEAR(dict(quiet)), "IDF1": Identity(dict(quiet))}
    return [
        100 * np.mean(it.combine_sequences(dict(enumerate(map(it.eval_sequence, prepared))))[name])
        for name, it in metrics.items()
    ]
