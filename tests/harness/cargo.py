"""Builds the examples of the Rust crates."""

import subprocess

from tests.harness.runner import ROOT


def example(name):
    """With the packages of `cargo test`, so that no crate is compiled again for other features."""
    packages = ["--workspace", "--exclude", "pyml-g2g"]
    build = ["cargo", "build", "--quiet", "--locked", *packages, "--example", name]
    subprocess.run(build, cwd=ROOT, check=True)
    return ROOT / "target/debug/examples" / name
