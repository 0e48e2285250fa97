"""Runs the soaks that are named, or else all, for so many minutes each, and fails on any fault."""

import statistics
import sys
from concurrent.futures import ThreadPoolExecutor

from tests.harness import BACKENDS
from tests.soak import cameras
from tests.soak.run import soak

MEASURES = {"MiB": 0.03, "threads": 0, "descriptors": 0, "processes": 0}


def growth(backend, samples):
    """Prints what a run held, and yields what grew."""
    quarter = len(samples) // 4
    for (name, slack), values in zip(MEASURES.items(), zip(*samples, strict=True), strict=True):
        medians = [statistics.median(values[n * quarter :][:quarter]) for n in range(4)]
        print(f"  {name:12} in each quarter:", *(f"{value:7.1f}" for value in medians))
        if medians[3] > medians[1] * (1 + slack):
            yield f"{name} grew on {backend}"


def soak_churn(minutes=20):
    with ThreadPoolExecutor() as pool:
        runs = list(pool.map(lambda backend: soak(backend, 60 * minutes, edit_every=10), BACKENDS))
    for backend, (printed, edits, samples) in zip(BACKENDS, runs, strict=True):
        print(f"{backend}: {printed} and {edits} edits, with no frame lost or out of order")
        yield from growth(backend, samples)


def soak_cameras(minutes=10):
    """One backend at a time, since it measures delays."""
    for backend in BACKENDS:
        frames, returns, samples = cameras.soak(backend, 60 * minutes)
        print(f"{backend}: {len(frames)} frames of {len(cameras.RATES)} cameras")
        yield from (f"{fault} on {backend}" for fault in cameras.judge(frames, returns))
        yield from growth(backend, samples)


SOAKS = {"churn": soak_churn, "cameras": soak_cameras}

names = [word for word in sys.argv[1:] if word in SOAKS]
length = [word for word in sys.argv[1:] if word not in SOAKS]
if len(length) > 1 or not all(it.replace(".", "", 1).isdigit() and float(it) >= 1 for it in length):
    sys.exit(f"usage: ./dev soak [MINUTES, at least 1] [{'] ['.join(SOAKS)}]")
faults = [fault for name in names or SOAKS for fault in SOAKS[name](*map(float, length))]
sys.exit("\n".join(faults) or 0)
