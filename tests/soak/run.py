"""Runs each backend's application, edits its classes meanwhile, and samples what it holds."""

import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from tests.harness.cargo import example

HERE = Path(__file__).parent
STAGES = [
    "class=Native executor=process workers=2 max-batch=3 reload=true",
    "class=Portable executor=thread workers=2 reload=true",
    "class=Native reload=true",
    "class=Portable executor=process",
]


def application(backend):
    return [sys.executable, HERE / "gstreamer.py"] if backend == "gst" else [example("soak")]


def holdings(process):
    """MiB, threads, descriptors and processes, workers included. `None` if one has just ended."""
    try:
        family = [process, *process.children(recursive=True)]
        counts = [
            (one.memory_info().rss / 2**20, one.num_threads(), one.num_fds(), 1) for one in family
        ]
    except psutil.Error:
        return None
    return [sum(column) for column in zip(*counts, strict=True)]


def soak(backend, seconds, edit_every, environment=None):
    """Returns what the application printed, the number of edits, and a sample from before each."""
    with tempfile.TemporaryDirectory() as folder:
        module = Path(shutil.copy(HERE / "churn.py", folder))
        shutil.copy(HERE / "stamp.py", folder)
        source, samples, edits = module.read_text(), [], 0
        command = [*application(backend), str(seconds), module, *STAGES]
        process = psutil.Popen(command, stdout=subprocess.PIPE, text=True, env=environment)
        deadline = time.monotonic() + seconds + 120
        try:
            while time.monotonic() < deadline:
                try:
                    printed, _ = process.communicate(timeout=edit_every)
                except subprocess.TimeoutExpired:
                    samples.append(holdings(process))
                    edits += 1
                    Path(folder, "edit").write_text(
                        source.replace("EDITION = 0", f"EDITION = {edits}")
                    )
                    Path(folder, "edit").replace(module)
                else:
                    assert process.returncode == 0, f"the soak failed on {backend}"
                    return printed.strip(), edits, list(filter(None, samples))
            raise AssertionError(f"the soak hangs on {backend}")
        finally:
            if process.poll() is None:
                process.kill()
