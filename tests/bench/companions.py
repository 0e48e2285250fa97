"""Each companion element, beside ModelPipe's own under gst-python.

With CASES set to a word, only the rows whose labels have it are run.
"""

import contextlib
import functools
import json
import os
import re
import subprocess
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path

from tests.bench.measure import ELEMENTS, environments, heading, launch, row, seconds, usage
from tests.harness import modelpipe

RATE = 30
REPEATS = 3


def source(caps, size):
    """Buffers with times, whose memory the source does not touch."""
    fixed = f"sizetype=fixed sizemax={size} datarate={size * RATE}"
    return f"fakesrc format=time {fixed} filltype=nothing num-buffers={{count}} ! {caps}"


def video(width, height):
    caps = f"video/x-raw,format=RGBA,width={width},height={height},framerate={RATE}/1"
    return source(caps, width * height * 4)


FULL_HD = video(1920, 1080)
# Its cost includes checking the file, which has a record of 30 boxes for each frame.
# With identity there, it writes the standard metas whatever follows.
REPLAY = f"{FULL_HD} ! mp_metareplay location={{records}} ! identity"
TEXT = source("text/x-raw,format=utf8", 64).replace("nothing", "zero")
VECTORS = f"{video(320, 240)} ! mpvector"


@dataclass(frozen=True)
class Case:
    """The cost of `before ! timed`, less that of `before ! fakesink`.
    Both may use {count}, {records} and {scratch}, which is an empty folder."""

    label: str
    before: str
    timed: str
    # How many frames pyml and the peer get: enough for about half a second.
    frames: tuple[int, int]
    gstreamer: str | None = None
    # Those that it needs of GStreamer, besides the core elements.
    plugins: tuple[str, ...] = ()


OVERLAY = "mp_metareplay location={records} ! mp_overlay ! fakesink"
TRACKED = OVERLAY.replace("mp_overlay", "mp_tracker ! mp_overlay")
INDEX = "mp_embeddingsink location={scratch}/index.sqlite model-name=model"
# The other three sources count towards the cost, on both sides.
BATCHES = "mp_streammux name=mux ! mp_streamdemux name=demux" + "".join(
    f" demux.src_{index} ! fakesink async=false" + f" {FULL_HD} ! mux.sink_{index}" * (index > 0)
    for index in range(4)
)
# Every box is looked at on every frame, and the first rule fires once a second.
RULES = '[{"class":"bicycle"},{"class":"person","zone":[0,0,9,9]}]'
ALERT = f"mp_alert rules={RULES} cooldown=1 ! fakesink"
RECORDER = "mp_alertrecorder location={scratch}/%s.webm seconds-before=1 ! fakesink"
ENCODING = ("app", "videoconvertscale", "vpx", "matroska")
CLIP = f"{video(640, 360).replace('nothing', 'zero')} ! mpalarm"

CASES = [
    Case("replay and overlay", FULL_HD, OVERLAY, (2000, 200)),
    Case("replay, mp_tracker and overlay", FULL_HD, TRACKED, (400, 100)),
    Case("replay and overlay, on 1.28", FULL_HD, OVERLAY, (2000, 400), "1.28"),
    Case("replay, mp_tracker and overlay, on 1.28", FULL_HD, TRACKED, (400, 150), "1.28"),
    Case("overlay", REPLAY, "mp_overlay ! fakesink", (2000, 200)),
    Case("metareplay", FULL_HD, "mp_metareplay location={records} ! fakesink", (10000, 300)),
    Case("metasink", REPLAY, "mp_metasink location={scratch}/out.jsonl", (10000, 600)),
    Case("streammux and streamdemux, a batch of 4", FULL_HD, BATCHES, (10000, 1000)),
    Case("digest, of 64 bytes a buffer", TEXT, "mp_digest ! fakesink", (200000, 20000)),
    Case("embeddingsink, of 512 numbers", VECTORS, INDEX, (20000, 400)),
    Case("alert, with two rules", REPLAY, ALERT, (10000, 400)),
    Case("alertrecorder, between alerts", FULL_HD, RECORDER, (50000, 5000), plugins=ENCODING),
    Case("alertrecorder, encoding at 360p", CLIP, RECORDER, (200, 200), plugins=ENCODING),
]


@functools.cache
def boxes(frame):
    """Thirty things that wander over a picture of 1920x1080."""
    drift = abs(frame - 100)
    found = [
        {
            "label": ("person", "car", "bicycle")[index % 3],
            "x": 40 + index % 10 * 175 + drift,
            "y": 60 + index // 10 * 320 + drift // 2,
            "w": 80 + index,
            "h": 160 + index,
            "score": 0.5 + (index + frame) % 47 / 97,
        }
        for index in range(30)
    ]
    return json.dumps(found)


def records(folder, count):
    path = folder / f"{count}.jsonl"
    if not path.exists():
        lines = (f'{{"pts": {n / RATE}, "detections": {boxes(n % 200)}}}\n' for n in range(count))
        path.write_text("".join(lines))
    return path


def run_seconds(line, count, environment, folder):
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        values = {"count": count, "scratch": scratch}
        if "{records}" in line:
            values["records"] = records(folder, count)
        # Not `format`, since rules and caps have braces of their own.
        line = re.sub(r"\{(count|scratch|records)\}", lambda name: str(values[name[1]]), line)
        return seconds(launch(line), environment, 1)


def cost(case, count, environment, folder):
    """Microseconds a frame, without start-up."""

    def whole(line):
        few, many = (
            min(run_seconds(line, frames, environment, folder) for _ in range(REPEATS))
            for frames in (1, count)
        )
        return (many - few) / (count - 1) * 1e6

    return whole(f"{case.before} ! {case.timed}") - whole(f"{case.before} ! fakesink")


@contextlib.contextmanager
def hosts(case):
    """Environments for pyml and for the peer, which is offered only the modules in the line."""
    names = set(re.findall(r"\bmp_(\w+)", f"{case.before} {case.timed}"))
    with (
        tempfile.TemporaryDirectory() as folder,
        environments(ELEMENTS / "modelpipe", gstreamer=case.gstreamer) as (ours, peer, _),
    ):
        peer["GST_PLUGIN_PATH"] += f":{modelpipe.offer(Path(folder), *names)}"
        for environment in (ours, peer):
            folder_of_plugins = Path(environment["GST_PLUGIN_SYSTEM_PATH"])
            system = (folder_of_plugins / "libgstcoreelements.so").readlink().parent
            for name in (f"libgst{plugin}.so" for plugin in case.plugins):
                (folder_of_plugins / name).symlink_to(system / name)
        yield ours, peer | {"PYTHONPATH": str(modelpipe.MODULES)}, Path(folder)


def for_peer(case, environment):
    """Gives the peer's overlay what it needs, at no cost to it."""
    if "mp_overlay" not in case.timed:
        return case
    environment["GST_PLUGIN_PATH"] += f":{ELEMENTS}"
    return replace(case, before=case.before.replace(FULL_HD, f"{FULL_HD} ! peerlayout"))


def day_of_records(environment, folder):
    """With one box a frame. The peer would hold all of them as Python objects."""
    box, day = json.dumps(json.loads(boxes(0))[:1]), 24 * 3600 * RATE
    with (folder / "day.jsonl").open("w") as file:
        file.writelines(f'{{"pts": {n / RATE}, "detections": {box}}}\n' for n in range(day))
    line = f"{FULL_HD} ! mp_metareplay location={file.name} ! fakesink"
    start, whole = (usage(launch(line.format(count=count)), environment) for count in (1, day))
    first, last = (used.ru_utime + used.ru_stime for used in (start, whole))
    print(
        f"\nA day of records: {first:.1f} s to start, {(last - first) / day * 1e6:.1f} µs a frame"
    )


def stalled(environment, folder):
    """The records go to a pipe that nobody reads."""
    line = f"{REPLAY} ! mp_overlay ! mp_metasink".format(count=-1, records=records(folder, 2000))
    print("\nPeak memory behind a stalled consumer")
    with subprocess.Popen(launch(line), env=environment, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        for elapsed in (2, 4):
            time.sleep(2)
            peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
            print(f"  after {elapsed} s: {int(peak[1]) / 1024:.1f} MiB")
        process.kill()


def main():
    heading("Companions; video is 1080p with 30 boxes", "ModelPipe")
    for case in CASES:
        if os.environ.get("CASES", "") in case.label:
            with hosts(case) as (*both, folder):
                sides = zip((case, for_peer(case, both[1])), case.frames, both, strict=True)
                row(case.label, *(cost(*side, folder) for side in sides), "µs")
    for extra in (day_of_records, stalled):
        if os.environ.get("CASES", "") in extra.__name__:
            with hosts(CASES[0]) as (ours, _, folder):
                extra(ours, folder)
