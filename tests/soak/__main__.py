"""Soaks both backends at once, for so many minutes or else 20, and fails if anything grows."""

import statistics
import sys
from concurrent.futures import ThreadPoolExecutor

from tests.harness import BACKENDS
from tests.soak.run import soak

MEASURES = {"MiB": 0.03, "threads": 0, "descriptors": 0, "processes": 0}

seconds = 60 * float(sys.argv[1] if sys.argv[1:] else 20)
with ThreadPoolExecutor() as pool:
    runs = list(pool.map(lambda backend: soak(backend, seconds, edit_every=10), BACKENDS))
grown = []
for backend, (printed, edits, samples) in zip(BACKENDS, runs, strict=True):
    print(f"{backend}: {printed} and {edits} edits, with no frame lost or out of order")
    quarter = len(samples) // 4
    for (name, slack), values in zip(MEASURES.items(), zip(*samples, strict=True), strict=True):
        medians = [statistics.median(values[n * quarter :][:quarter]) for n in range(4)]
        print(f"  {name:12} in each quarter:", *(f"{value:7.1f}" for value in medians))
        if medians[3] > medians[1] * (1 + slack):
            grown.append(f"{name} on {backend}")
sys.exit(f"these grew: {', '.join(grown)}" if grown else 0)
