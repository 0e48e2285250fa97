"""What workers gain on two cores, and what a frame's trip to one costs."""

import itertools
import os
import subprocess
import tempfile
import time

import numpy as np

from tests.bench.measure import (
    ELEMENTS,
    PINNED,
    environments,
    feed,
    frame_cost,
    heading,
    launch,
    row,
)
from tests.harness import ROOT

VIDEO = "video/x-raw,format=RGBA,width={},height={},framerate=30/1"
TWO_CORES = ["taskset", "-c", "0,1"]
FRAMES = 600


def rate(backend, element, environment):
    """Frames a second by the wall clock, net of start-up: the best of three runs."""

    def seconds(count):
        line = f"videotestsrc pattern=black num-buffers={count} ! {VIDEO.format(320, 240)} ! {element} ! fakesink"
        command = [*TWO_CORES, "pyml-launch", "--backend", backend, "-q", *line.split()]
        began = time.perf_counter()
        subprocess.run(command, env=environment, check=True, capture_output=True)
        return time.perf_counter() - began

    short, long = (min(seconds(count) for _ in range(3)) for count in (20, 20 + FRAMES))
    return FRAMES / (long - short)


def gains():
    free = subprocess.check_output([ROOT / "dev", "free-threaded"], text=True).strip()
    kinds = [("2 processes", "process", {}), ("2 threads, no GIL", "thread", {"PYML_PYTHON": free})]
    heading("Time a frame, for work that holds the GIL", "inline")
    for backend in ("gst", "g2g"):
        for name, convention in [("Pyml", "pyml"), ("G2g", "g2g_*")]:
            element = f"pyelement module={ELEMENTS}/busy.py class={name}"
            for label, executor, variables in kinds:
                rates = [
                    rate(backend, f"{element} {settings}", os.environ | variables)
                    for settings in (f"executor={executor} workers=2", "")
                ]
                row(f"{label}, {backend}, {convention}", *(1e3 / one for one in rates), "ms")


def two_copies(size, frames=1):
    """Microseconds to copy a frame to other memory and back. Many `frames` do not fit the cache."""
    pool, other = itertools.cycle([np.ones(size, "u1") for _ in range(frames)]), np.ones(size, "u1")
    count = max(10, 10**9 // size)

    def attempt():
        began = time.process_time()
        for frame in itertools.islice(pool, count):
            np.copyto(other, frame)
            np.copyto(frame, other)
        return (time.process_time() - began) / count * 1e6

    return min(attempt() for _ in range(3))


def trips():
    heading("A trip to a worker from upstream's own memory", "allowed")
    print("  What is allowed is two copies of one frame, from the cache, and 100 µs.")
    with environments() as (ours, _, _):
        for width, height in [(320, 240), (1920, 1080), (3840, 2160)]:
            caps, size = VIDEO.format(width, height), width * height * 4
            allowed = two_copies(size) + 100
            print(f"  With eight frames in turn, two copies take {two_copies(size, 8):.0f} µs.")

            def on_g2g(element, caps=caps):
                line = f"-q --threads videotestsrc pattern=black num-buffers={{}} ! {caps} ! {element} fakesink"
                return lambda count: ["pyml-g2g", *line.format(count).split()]

            backends = {
                "gst": lambda element, given=(caps, size): feed(*given, element),
                "g2g": on_g2g,
            }
            for backend, command_for in backends.items():
                element = f"pyelement module={ELEMENTS}/hosted.py class=PymlEmpty"
                inline = frame_cost(command_for(f"{element} !"), ours)
                for executor in ("process", "thread"):
                    cost = (
                        frame_cost(command_for(f"{element} executor={executor} !"), ours) - inline
                    )
                    row(f"{executor}, {backend}, {width}x{height}", cost, allowed, "µs")


def upstreams(size, scratch):
    """Elements that take the pool, each with a class whose hook is empty."""
    source = f"videotestsrc pattern=ball ! video/x-raw,format=I420,{size}"
    encoder = f"x264enc speed-preset=superfast ! video/x-h264,stream-format=byte-stream,{size}"
    clip = source.replace("ball", "ball num-buffers=60")
    subprocess.run(launch(f"{clip} ! {encoder} ! filesink location={scratch}/clip"), check=True)
    looped = f"multifilesrc location={scratch}/clip loop=true ! h264parse"
    black = f"pattern=black ! video/x-raw,{size},framerate=30/1"
    decoder = f"{looped} ! avdec_h264 max-threads=1"
    return {
        "videotestsrc": (f"videotestsrc {black}", "class=PymlEmpty"),
        "videotestsrc, live": (f"videotestsrc is-live=true {black}", "class=PymlEmpty"),
        "videoconvert": (f"{source} ! videoconvert", "class=PymlEmpty"),
        "avdec_h264, read": (decoder, "class=PymlReader format=I420"),
        "avdec_h264, written": (decoder, "class=PymlEmpty format=I420"),
    }


def pooled_trips():
    print("\nA trip to a process from the pool, in µs of processor time a frame")
    print("  The trip is the time of the element's threads and its worker. The target is 3 times.")
    print(
        f"  {'':31} {'trip':>7} {'times':>6} {'copies':>6} {'no pool':>8} {'whole':>7} {'inline':>7}"
    )

    def cost(upstream, settings):
        element = f"pyelement name=e module={ELEMENTS}/hosted.py {settings}"
        # This sink takes padded rows as they are.
        line = f"{upstream} ! {element} ! fakevideosink sync=false enable-last-sample=false"
        command = [*PINNED, "python", ELEMENTS / "trip_timer.py", line]
        return map(float, subprocess.check_output(command).split())

    small = {}
    for width, height in [(320, 240), (1920, 1080)]:
        with tempfile.TemporaryDirectory() as scratch:
            cases = upstreams(f"width={width},height={height}", scratch)
            for name, (upstream, settings) in cases.items():
                remote = f"{settings} executor=process"
                trip, whole, copies = cost(upstream, remote)
                copied, *_ = cost(f"{upstream} ! identity drop-allocation=true", remote)
                _, inline, _ = cost(upstream, settings)
                label, ratio = f"{name}, {width}x{height}", trip / small.setdefault(name, trip)
                print(
                    f"  {label:31} {trip:7.0f} {ratio:6.1f} {copies:6.1f} "
                    f"{copied:8.0f} {whole:7.0f} {inline:7.0f}",
                    flush=True,
                )


def main():
    gains()
    pooled_trips()
    trips()
