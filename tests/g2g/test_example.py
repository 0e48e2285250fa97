"""The bridge's Rust example, which links libpython as an application does."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np

from tests.harness import ROOT
from tests.harness.cargo import example
from tests.harness.sandbox import Sandbox, publish

FOUND = [f"frame {number}: spot at {number * 8}, 4" for number in range(3)]


def test_the_example_finds_the_square():
    assert subprocess.check_output(example("spot"), cwd=ROOT, text=True).splitlines() == FOUND


def test_an_outside_project_takes_the_bridge_from_git_with_no_gstreamer(tmp_path):
    sandbox, source = Sandbox(tmp_path, tmp_path), publish(tmp_path / "source")
    manifest = f"""
        [package]
        name = "outside"
        edition = "2024"

        [dependencies]
        g2g-core = "0.12"
        pyml-g2g-bridge = {{ git = "{source.as_uri()}" }}

        [profile.dev.package."*"]
        debug = false
    """
    sandbox.write("outside/Cargo.toml", manifest)
    sandbox.write("outside/src/main.rs", (source / "g2g-bridge/examples/spot.rs").read_text())
    sandbox.write("outside/examples/spot.py", (source / "g2g-bridge/examples/spot.py").read_text())
    # The same versions and profile, which the checkout has mostly compiled.
    shutil.copy(source / "Cargo.lock", tmp_path / "outside")

    query = ["pkg-config", "--variable=libdir", "gstreamer-1.0"]
    libraries = Path(subprocess.check_output(query, text=True).strip())
    patterns = ["libgstreamer-1.0.so", "pkgconfig/gstreamer-*.pc", "gstreamer-1.0"]
    for path in [path for pattern in patterns for path in libraries.glob(pattern)]:
        sandbox.hide(path.resolve())
    assert sandbox.finish(sandbox.start(query)).status != 0
    clones = Path(os.environ.get("CARGO_HOME", Path.home() / ".cargo")) / "git"
    clones.mkdir(exist_ok=True)
    sandbox.hide(clones)

    packages = Path(np.__file__).parents[1]
    if packages.is_relative_to(ROOT):
        sandbox.keep(packages)
    run = ["cargo", "run", "--quiet", "--manifest-path", "outside/Cargo.toml"]
    python = Path(sys.executable).resolve()
    result = sandbox.build(*run, PYO3_PYTHON=python, PYML_PYTHON=python, PYTHONPATH=packages)
    assert result.stdout.splitlines() == FOUND


def test_a_program_built_apart_from_the_runtime_library_is_refused(gst):
    """Its source and compiler are the library's. Only its dependencies were built otherwise."""
    (gst.folder / "bin").mkdir()
    program = shutil.copy(example("describe"), gst.folder / "bin")
    (gst.folder / "_native.abi3.so").symlink_to(ROOT / "build/site/pyml/_native.abi3.so")
    result = gst.finish(gst.start([program, "kit"]))
    assert result.status == 1 and "is from another build of pyml" in result.stderr, result
