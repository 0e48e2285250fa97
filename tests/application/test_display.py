"""Frames in a notebook, and progress."""

import base64
import io
import os
import pty
import re
import subprocess
import sys

import numpy as np
from jupyter_client.manager import KernelManager
from PIL import Image

SLOW = """
    import time, pyml

    class Slow(pyml.Transform):
        def process(self, frame):
            time.sleep(0.001)
"""


def assert_shows_progress(text):
    shares = [
        int(share) for share in re.findall(r"\r *(\d+)%  \d:\d\d of 1:20, \d+:\d\d left", text)
    ]
    assert shares == sorted(shares) and shares[0] < shares[-1] == 100, text


def test_run_shows_progress_and_the_time_left(backend):
    backend.write("slow.py", SLOW)
    source = """
        import io, sys, slow
        sys.stderr = shown = io.StringIO(newline="")
        line = f"filesrc location=long.mp4 ! decodebin ! $slow ! {TO_MP4}"
        Pipeline(line, slow=slow.Slow).run(progress=True)
        say(shown.getvalue())
    """
    assert_shows_progress(backend.run(source).said[0])


def test_the_launcher_shows_progress_on_a_terminal(backend):
    backend.write("slow.py", SLOW)
    line = (
        "filesrc location=long.mp4 ! decodebin ! videoconvert ! pyelement module=slow.py ! fakesink"
    )
    ours, theirs = pty.openpty()
    variables = {name: value for name, value in backend.environment.items() if value}
    command = ["pyml-launch", "--backend", backend.backend, line]
    subprocess.run(
        command, cwd=backend.folder, env=variables, stderr=theirs, check=True, timeout=60
    )
    assert_shows_progress(os.read(ours, 1 << 16).decode())
    os.close(ours)
    os.close(theirs)


def test_a_notebook_redefines_a_class_shows_a_frame_and_is_interrupted(backend):
    variables = {name: value for name, value in backend.environment.items() if value}
    manager = KernelManager(transport="ipc", ip=str(backend.folder / "k"))
    manager.kernel_spec.argv[0] = sys.executable
    manager.start_kernel(cwd=backend.folder, env=variables | {"IPYTHONDIR": str(backend.folder)})
    client = manager.client()
    client.start_channels()

    def cell(source):
        """The reply, and what the cell shows."""
        shown = {}

        def watch(message):
            shown.update(message["content"].get("data", {}))
            if "running" in message["content"].get("text", ""):
                manager.interrupt_kernel()

        return client.execute_interactive(source, output_hook=watch, timeout=60)["content"], shown

    try:
        client.wait_for_ready(60)
        cell("from programkit import *")
        for left in (4, 24, 40):
            reply, shown = cell(
                "class Detector(pyml.Transform):\n"
                f"    def process(self, frame): frame.add_detection('', {left}, 20, 20, 20)\n"
                "for frame in Pipeline(CLIP + ' ! $detect', detect=Detector): break\n"
                "frame"
            )
            assert reply["status"] == "ok", reply
            image = np.array(Image.open(io.BytesIO(base64.b64decode(shown["image/png"]))))
            columns = np.flatnonzero(image[30].max(axis=1) > 50)
            assert image.shape == (48, 64, 3) and (columns[0], columns[-1]) == (left, left + 19)
        assert cell("int(frame.array.max()) < 9")[1]["text/plain"] == "True"
        assert cell("len([f async for f in Pipeline(CLIP)])")[1]["text/plain"] == "50"
        reply, _ = cell(
            "for count, frame in enumerate(Pipeline(\n"
            "        f'{CAMERA} ! tee name=t ! queue ! {TO_MP4} t. ! queue')):\n"
            "    if count == 5: print('running', flush=True)"
        )
        assert reply["ename"] == "KeyboardInterrupt"
        assert backend.frames_in("out.mp4") > 5
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
