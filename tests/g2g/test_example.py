"""The bridge's Rust example, which links libpython as an application does."""

import subprocess

from tests.harness import ROOT


def test_the_example_finds_the_square():
    command = ["cargo", "run", "--quiet", "--locked", "-p", "pyml-g2g-bridge", "--example", "spot"]
    lines = subprocess.check_output(command, cwd=ROOT, text=True).splitlines()
    assert lines == [f"frame {number}: spot at {number * 8}, 4" for number in range(3)]
