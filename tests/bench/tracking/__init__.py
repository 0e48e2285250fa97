"""`pyml_track` and `pyml_zones` on stored detections, beside other trackers."""

import functools
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

from tests.bench.measure import ELEMENTS, REUSE, heading, row, seconds
from tests.bench.tracking import peers, sequences
from tests.harness import BACKENDS

CLASSES = ELEMENTS / "tracking/classes.py"
# Down the middle of PETS09-S2L1, and then every 20 pixels each way.
LINES = {"middle": [384, 0, 384, 576]}
LINES |= {f"x={x}": [x, 0, x, 576] for x in range(100, 720, 20)}
LINES |= {f"y={y}": [768, y, 0, y] for y in range(200, 460, 20)}


def command(backend, line):
    return ["pyml-launch", "--backend", backend, "-q", *line.split()]


def video(width, height, rate, count):
    caps = f"video/x-raw,format=I420,width={width},height={height},framerate={rate}/1"
    return f"videotestsrc num-buffers=1 ! {caps} ! imagefreeze num-buffers={count} ! {caps}"


def run(sequence, interval, after, scratch, backend="gst"):
    """Returns the file of records."""
    source = video(sequence.width, sequence.height, sequence.rate, len(sequence.truth))
    stored = f"py::path={sequence.folder}/det.txt py::rate={sequence.rate} interval={interval}"
    out = scratch / "out.jsonl"
    out.unlink(missing_ok=True)
    line = f"{source} ! pyelement module={CLASSES} class=Stored {stored} ! {after}"
    subprocess.run(
        command(backend, f"{line} ! pyml_metasink location={out}"), check=True, capture_output=True
    )
    return out


def accuracy(loaded, scratch):
    def ours(interval, element):
        def track(sequence):
            on_gst, on_g2g = (
                sequences.read_tracks(run(sequence, interval, element, scratch, backend))
                for backend in BACKENDS
            )
            differences.append(
                sum(not np.array_equal(*it) for it in zip(on_gst, on_g2g, strict=True))
            )
            return on_gst

        return track

    differences = []
    rows = {f"{name}, every frame": functools.partial(peers.track, name) for name in peers.PEERS}
    for interval in (3, 5):
        rows[f"C-BIoU, one in {interval}"] = functools.partial(
            peers.track, "C-BIoU", interval=interval
        )
    for interval, delay in [(1, ""), (5, ""), (1, " max-delay=0"), (3, " max-delay=0")]:
        rows[f"pyml_track{delay}, one in {interval}"] = ours(interval, f"pyml_track{delay}")
    print(f"\n{'':36} HOTA  MOTA  IDF1   HOTA of {', '.join(loaded)}")
    for label, track in rows.items():
        pairs = [(sequence.truth, track(sequence)) for sequence in loaded.values()]
        figures = [*sequences.scores(pairs), *(sequences.scores([pair])[0] for pair in pairs)]
        print(f"  {label:33}", *(f"{figure:5.1f}" for figure in figures), flush=True)
    print(f"  The two backends differ on {sum(differences)} frames.")


def crowd(count, frames):
    """So many boxes on 4K that walk straight on, with a detector's jitter."""
    random, side = np.random.default_rng(0), min(60, 1500 / count**0.5)
    start, speed = (
        random.uniform(100, (3700, 2000), (count, 2)),
        random.normal(0, side / 200, (count, 2)),
    )
    rest = np.tile([side, side, 0.9], (count, 1))
    places = (start + speed * n + random.normal(0, side / 30, (count, 2)) for n in range(frames))
    return [np.column_stack([np.zeros(count), place, rest]) for place in places]


def update_time(pets, scratch):
    import trackers

    there_and_back = (pets.detections + pets.detections[::-1]) * 20
    cases = [("PETS09-S2L1", there_and_back, 795, (pets.width, pets.height, pets.rate))]
    for count, frames, peer_frames in [(100, 2000, 100), (1000, 200, 10), (10_000, 50, 3)]:
        cases.append((f"{count} boxes", crowd(count, frames), peer_frames, (3840, 2160, 25)))
    heading("One update of the tracker", "ByteTrack")
    for label, frames, peer_frames, shape in cases:
        tracker, given = (
            trackers.ByteTrackTracker(),
            list(map(peers.as_detections, frames[:peer_frames])),
        )
        began = time.process_time()
        for detections in given:
            tracker.update(detections)
        theirs = (time.process_time() - began) / peer_frames * 1e6
        records = sequences.write_records(scratch / "in.jsonl", frames, shape[2])
        replay = f"{video(*shape, len(frames))} ! pyml_metareplay location={records}"
        for backend in BACKENDS:
            # The alert, which has no rules, is the last to write the framework's own metas.
            without, ours = (
                seconds(
                    command(
                        backend, f"{replay} {element} ! pyml_alert draw-alert=false ! fakesink"
                    ),
                    os.environ | REUSE,
                    3,
                )
                for element in ("", "! pyml_track")
            )
            row(f"{label}, {backend}", (ours - without) / len(frames) * 1e6, theirs, "µs")


def true_crossings(truth, line):
    """How often the middle of a true box's bottom edge crosses, each way."""
    start, end = np.reshape(line, (2, 2))
    counts, last = {"in": 0, "out": 0}, {}

    def side(origin, through, point):
        (ax, ay), (bx, by) = through - origin, point - origin
        return ay * bx - ax * by > 0

    for id, x, y, w, h, _ in np.concatenate(truth):
        place = np.array([x + w / 2, y + h])
        before, last[id] = last.get(id, place), place
        is_between = side(before, place, start) != side(before, place, end)
        if side(start, end, before) != side(start, end, place) and is_between:
            counts["in" if side(start, end, place) else "out"] += 1
    return counts


def crossings(pets, scratch):
    zones = scratch / "zones.json"
    zones.write_text(json.dumps([{"name": name, "line": line} for name, line in LINES.items()]))
    out = run(pets, 3, f"pyml_track ! pyml_zones zones={zones}", scratch)
    counted = json.loads(out.read_text().splitlines()[-1])["zones"]
    print("\nCrossings in PETS09-S2L1, at one frame in 3")
    truth = {name: true_crossings(pets.truth, line) for name, line in LINES.items()}
    errors = {
        name: max(abs(counted[name][way] - it[way]) for way in it) for name, it in truth.items()
    }
    for name in ["middle", *(name for name, error in errors.items() if error > 2)]:
        print(f"  {name:10} {counted[name]}, and in truth {truth[name]}")
    print(
        f"  {sum(error <= 2 for error in errors.values())} of {len(LINES)} lines are within 2 each way."
    )


def live_delay():
    print("\nA class of 200 ms on 250 live frames of 720p at 25 a second, with when-busy=skip")
    source = "videotestsrc is-live=true num-buffers=250 ! video/x-raw,format=I420,width=1280,height=720,framerate=25/1"
    stamp, slow, watch = (f"module={CLASSES} class={name}" for name in ("Stamp", "Slow", "Watch"))
    for backend in BACKENDS:
        line = f"{source} ! pyelement {stamp} executor=inline ! pyelement {slow} when-busy=skip ! pyml_track ! pysink {watch}"
        numbers, boxes, delays = np.array(
            json.loads(subprocess.check_output(command(backend, line), stderr=subprocess.PIPE))
        ).T
        print(
            f"  {backend}: frames {numbers[0]:.0f} to {numbers[-1]:.0f} left, of which {np.sum(boxes > 0)} "
            f"had boxes. The median delay was {np.median(delays):.2f} ms, and the longest {delays.max():.1f} ms"
        )


def main():
    loaded = sequences.load_all()
    with tempfile.TemporaryDirectory() as scratch:
        accuracy(loaded, Path(scratch))
        if pets := loaded.get("PETS09-S2L1"):
            crossings(pets, Path(scratch))
            update_time(pets, Path(scratch))
    live_delay()
