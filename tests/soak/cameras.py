"""Sixteen RTSP cameras go through one slow batching class. Some fail, and some jump in time."""

import contextlib
import itertools
import json
import os
import shlex
import signal
import subprocess
import tempfile
import time
from collections import namedtuple
from pathlib import Path

import psutil

from tests.harness.cameras import DEFAULTS, CameraServer
from tests.harness.runner import SUPPORT
from tests.soak.run import holdings

CLASSES = shlex.quote(str(Path(__file__).with_name("watchers.py")))
RATES = dict(zip(range(16), itertools.cycle([30, 25, 15, 10, 5])))
# The cameras of each server.
STEADY, JUMPING, REBOOTING, STALLING = range(10), (10, 11), (12, 13), (14, 15)
BATCH_SECONDS, TIMEOUT, OUTAGE, CALM, WARM_UP = 0.2, 2, 4, 4, 10
RETURN_SECONDS = 2 + DEFAULTS["key_seconds"]

Frame = namedtuple("Frame", "output is_own pts made seen")


def pipeline(uris):
    model = f"pyelement module={CLASSES} class=Model py::seconds={BATCH_SECONDS}"
    line = f"pyml_streammux name=m ! {model} ! pyml_streamdemux name=d"
    for n, uri in sorted(uris.items()):
        line += f" pyml_camera uri={uri} timeout={TIMEOUT} ! m.sink_{n}"
        line += f" d.src_{n} ! pysink module={CLASSES} class=Meter py::output={n}"
    return shlex.split(line)


def outages(rebooting, stalling):
    """Each step is one outage. It gives the cameras that have just come back."""
    for size in itertools.cycle([(128, 64), (192, 96)]):
        rebooting.kill()
        time.sleep(OUTAGE)
        rebooting.start(size=size)
        yield REBOOTING
        stalling.process.send_signal(signal.SIGSTOP)
        time.sleep(OUTAGE)
        stalling.process.send_signal(signal.SIGCONT)
        yield STALLING


def soak(backend, seconds):
    """Returns the frames after the warm-up, when cameras came back, and samples of holdings."""
    with contextlib.ExitStack() as stack:
        groups = STEADY, JUMPING, REBOOTING, STALLING
        servers = [CameraServer(rates={n: RATES[n] for n in group}) for group in groups]
        steady, jumping, rebooting, stalling = map(stack.enter_context, servers)
        for server in steady, jumping, stalling:
            server.start()
        uris = {n: server.uri(n) for server in servers for n in server.options["rates"]}
        log = stack.enter_context(tempfile.TemporaryFile("w+"))
        command = ["pyml-launch", "--backend", backend, "-q", "-e", *pipeline(uris)]
        variables = {**os.environ, "PYTHONPATH": str(SUPPORT)}
        process = psutil.Popen(command, stdout=log, stderr=subprocess.STDOUT, env=variables)
        stack.callback(lambda: process.poll() is None and process.kill())
        time.sleep(WARM_UP)
        began, returns, samples = time.monotonic(), [], []
        for cameras in outages(rebooting, stalling):
            returns += [(n, time.monotonic()) for n in cameras]
            jumping.process.send_signal(signal.SIGUSR1)
            time.sleep(CALM)
            if process.poll() is not None or time.monotonic() > began + seconds:
                break
            samples.append(holdings(process))
        if has_lasted := process.poll() is None:
            process.send_signal(signal.SIGINT)
        status, _ = process.wait(60), log.seek(0)
        lines = log.readlines()
    others = "".join(line for line in lines if not line.startswith("> "))
    assert has_lasted and status == 0, f"the soak failed on {backend}:\n{others[-4000:]}"
    frames = [Frame(*json.loads(line[2:])) for line in lines if line.startswith("> ")]
    return [frame for frame in frames if frame.seen > began], returns, list(filter(None, samples))


def judge(frames, returns):
    """Prints the figures, and yields the faults."""
    if misplaced := sum(not frame.is_own for frame in frames):
        yield f"{misplaced} frames or results were on the wrong stream"
    for n, rate in RATES.items():
        own = [frame for frame in frames if frame.output == n]
        if any(one.pts >= other.pts for one, other in itertools.pairwise(own)):
            yield f"the timestamps of camera {n} did not rise"
        if n in STEADY or n in JUMPING:
            # The silences catch a camera that stops, since that has no late frame.
            times = [frames[0].seen, *(frame.seen for frame in own), frames[-1].seen]
            silence = max(later - earlier for earlier, later in itertools.pairwise(times))
            delay = max((frame.seen - frame.made for frame in own), default=0)
            limit = 2 * BATCH_SECONDS + 1 / rate
            figure = f"delay {delay:.3f} s and silence {silence:.3f} s at most"
            is_good = delay < limit and silence < limit + BATCH_SECONDS
        else:

            def back(since, own=own):
                return next((it.seen - since for it in own if it.made > since), float("inf"))

            waits, limit = [back(since) for camera, since in returns if camera == n], RETURN_SECONDS
            figure = f"back after {max(waits):.3f} s at most, in {len(waits)} outages"
            is_good = max(waits) < limit
        print(f"  camera {n:2} at {rate:2} fps: {len(own):5} frames, {figure} (limit {limit:.3f})")
        if not is_good:
            yield f"camera {n} was late"
