"""Builds the test driver."""

import subprocess
from pathlib import Path

from tests.harness import ROOT


def build(folder):
    library = folder / "libcuda.so.1"
    source = Path(__file__).with_name("driver.cpp")
    options = ["-std=c++17", "-O1", "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1,-z,nodelete"]
    subprocess.run(
        ["c++", *options, f"-I{ROOT}/core/vision/src/cuda", source, "-o", library], check=True
    )
    # Without the decoder's library, GStreamer registers no CUDA element.
    for alias in ("libcuda.so", "libnvcuvid.so.1"):
        (folder / alias).symlink_to(library.name)
    return folder
