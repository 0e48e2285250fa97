"""Which interpreter runs, and what happens when there is none."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.harness import ROOT

LINE = "videotestsrc num-buffers=1 ! pyelement module=subject.py ! fakesink"
SOURCE = """
    import json, sys
    import only_here, pyml
    class Subject(pyml.Transform):
        ELEMENT = "subject"
        def process(self, frame):
            print(">", json.dumps([sys.prefix, sys.version_info[1], only_here.ANSWER]))
"""


@pytest.fixture
def venv(gst, other_python):
    """A venv of another minor version, with a package that only a .pth file leads to."""
    folder = gst.folder / "venv"
    subprocess.run([other_python, "-m", "venv", "--without-pip", folder], check=True)
    [site] = folder.glob("lib/python*/site-packages")
    (site / "extra.pth").write_text(str(gst.write("extra/only_here.py", "ANSWER = 42").parent))
    gst.write("subject.py", SOURCE)
    return folder


@pytest.mark.parametrize("way", ["VIRTUAL_ENV", "PYML_PYTHON", "PATH"])
def test_a_venv_of_another_version_is_used(gst, venv, way):
    value = {
        "VIRTUAL_ENV": venv,
        "PYML_PYTHON": venv / "bin/python",
        "PATH": f"{venv}/bin:{os.environ['PATH']}",
    }
    variables = {"VIRTUAL_ENV": None, "CONDA_PREFIX": None, way: value[way]}
    [[prefix, minor, answer]] = gst.run(LINE, **variables).said
    assert (prefix, answer) == (str(venv), 42) and minor != sys.version_info[1]


def test_the_venv_that_holds_pyml_needs_no_activation(gst, venv):
    [site] = venv.glob("lib/python*/site-packages")
    shutil.copytree(ROOT / "build/site/pyml", site / "pyml", ignore=shutil.ignore_patterns("bin"))
    variables = {"GST_PLUGIN_PATH": site / "pyml/gstreamer-1.0", "GST_REGISTRY": "own.bin"}
    assert gst.run(LINE, **variables).said[0][0] == str(venv)


def test_a_bad_venv_fails_with_the_cause_until_it_is_mended(gst, venv):
    variables = {"VIRTUAL_ENV": venv, "PYML_PATH": gst.folder}
    named = LINE.replace("pyelement module=subject.py", "subject")
    assert gst.run(named, **variables).said

    python = venv / "bin/python"
    python.rename(venv / "bin/away")
    for line in (LINE, named):
        gst.fail(line, f"there is no Python at {python}", "VIRTUAL_ENV", **variables)
    gst.run("videotestsrc num-buffers=1 ! fakesink", **variables)

    (venv / "bin/away").rename(python)
    assert gst.run(named, **variables).said


def test_a_python_with_no_shared_library_says_so(gst):
    answer = "printf '%s\\0' $0 99 0 ''; printf /nowhere/lib"
    python = gst.write("python", f"#!/bin/sh\n{answer}")
    Path(python).chmod(0o755)
    gst.write("subject.py", SOURCE)
    assert "module" in gst.inspect("pyelement", PYML_PYTHON=python)
    gst.fail(LINE, "its shared library libpython3.99.so.1.0 is not in", PYML_PYTHON=python)
