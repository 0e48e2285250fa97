"""The launcher's own time, and how many of ModelPipe's documented lines it gets built on g2g."""

import os
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from tests.launcher import documented

PEER = "g2g-launch-py"
LIMIT_MS, REPEATS = 20, 50
LINE = "videotestsrc ! videoconvert ! mp_yolo ! mp_overlay ! fakesink"

# The peer cannot only build a line. But it opens its trace file between building and
# starting, and stops if it cannot.
NO_TRACE = "/dev/null/trace"
BUILD_ONLY = f'#!/bin/sh\nexec "$PEER" --trace {NO_TRACE} "$@"\n'


def milliseconds(backend):
    """The median time of a dry run, which is all that a run does before the program starts."""
    command, times = ["pyml-launch", "--backend", backend, "--dry-run", LINE], []
    for _ in range(REPEATS):
        start = time.perf_counter()
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1e3


def builds(command, folder, **variables):
    unset = ("G2G_LAUNCH", "G2G_DIR", "PYML_BACKEND")
    environment = {name: value for name, value in os.environ.items() if name not in unset}
    environment |= {"MP_BACKEND": "g2g", **variables}
    result = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    if "--check" in command:
        return result.returncode == 0
    return f"--trace {NO_TRACE}:" in result.stderr


def count(title, command, folder, **variables):
    lines = documented.lines()
    built = sum(builds([*command, *words], folder, **variables) for words in lines)
    print(f"{title:<32}{built:8}{len(lines) - built:9}", flush=True)


def beside_peer(peer, folder):
    runner = folder / PEER
    runner.write_text(BUILD_ONLY)
    runner.chmod(0o755)
    variables = {"G2G_LAUNCH": str(runner), "PEER": os.path.abspath(peer)}
    # The documented lines name outside servers, so first make sure that a line does not run.
    probe = [runner, "videotestsrc", "num-buffers=1", "!", "filesink", "location=ran"]
    if not builds(probe, folder, **variables) or (folder / "ran").exists():
        raise SystemExit(f"{peer} does not stop at a trace file that it cannot open")
    count(f"pyml-launch, {PEER}", ["pyml-launch"], folder, **variables)
    count(f"mp-launch, {PEER}", ["mp-launch"], folder, **variables)


def main():
    print(f"\n{'launcher, warm':<32}{'ms':>8}  target")
    for backend in ("gst", "g2g"):
        taken = milliseconds(backend)
        print(f"{backend:<32}{taken:8.1f}  {LIMIT_MS}, {'met' if taken < LIMIT_MS else 'MISSED'}")

    print(f"\n{'PIPELINES.md on g2g':<32}{'built':>8}{'refused':>9}")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        documented.write_inputs(folder)
        count("pyml-launch, pyml-g2g", ["pyml-launch", "--check"], folder)
        if peer := shutil.which(os.environ.get("G2G_LAUNCH") or PEER):
            beside_peer(peer, folder)
        else:
            print(f"No {PEER} on PATH or in G2G_LAUNCH, so pyml is counted alone.")
