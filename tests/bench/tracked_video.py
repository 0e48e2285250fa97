"""DETR on `vtest.avi`, tracked and drawn, by the clock on the same two cores.

The video is PETS09-S2L1's, from Debian's `opencv-doc`, and its truth is under PYML_BENCH_MOT.
PYML_BENCH_FRAMES shortens it, since the peer takes five minutes or more for all of it.
"""

import os
import sys
from pathlib import Path

from tests.bench.companions import Case, hosts
from tests.bench.end_to_end import run
from tests.bench.measure import ELEMENTS
from tests.bench.tracking import sequences

VIDEO = "/usr/share/doc/opencv-doc/examples/data/vtest.avi"
FOLDER = ELEMENTS / "tracking"
PLUGINS = ("avi", "libav", "videoconvertscale")
INTERVAL = 5
PEER = "peerpeople interval={} ! mp_tracker ! mp_overlay"
OURS = f"pyelement module={FOLDER}/people.py interval={{}} ! pyml_track ! pyml_overlay"


def main():
    truth = sequences.load_all()["PETS09-S2L1"].truth
    truth = truth[: int(os.environ.get("PYML_BENCH_FRAMES", len(truth)))]
    source = (
        f"filesrc location={VIDEO} ! avidemux ! avdec_msmpeg4 ! identity eos-after={len(truth) + 1} "
        "! videoconvert ! video/x-raw,format=RGBA"
    )
    print(f"\nDETR on {len(truth)} frames of vtest.avi, tracked and drawn")
    print(f"{'frames a second':>52}  HOTA  MOTA  IDF1")
    case = Case("", PEER, "mp_metasink", (0, 0), plugins=PLUGINS)
    with hosts(case) as (ours, peer, scratch):
        peer["GST_PLUGIN_PATH"] += f":{FOLDER}"
        for environment in (ours, peer):
            path = [environment.get("PYTHONPATH"), str(FOLDER), *sys.path]
            environment["PYTHONPATH"] = os.pathsep.join(filter(None, path))
            environment.setdefault("HF_HOME", str(Path.home() / ".cache/huggingface"))
        for label, line, environment, interval in [
            ("pyml", OURS, ours, INTERVAL),
            ("gst-python", PEER, peer, INTERVAL),
            ("gst-python", PEER, peer, 1),
        ]:
            out = scratch / f"{label}-{interval}.jsonl"
            said = run(
                f"{source} ! {line.format(interval)} ! mp_metasink location={out}",
                environment,
                None,
            )
            began = float(said.split("began")[1].split()[0])
            rate = len(truth) / (out.stat().st_mtime - began)
            figures = sequences.scores([(truth, sequences.read_tracks(out))])
            label = f"{label}, one frame in {interval}"
            print(f"  {label:40} {rate:9.2f}", *(f"{it:5.1f}" for it in figures), flush=True)
