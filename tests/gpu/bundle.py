"""Packs the CUDA tests, with all that they need but Python and torch, for a machine with a GPU.

python -m tests.gpu.bundle GSTREAMER_PREFIX ARCHIVE
"""

import importlib.util
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.cuda import driver
from tests.gpu import clips
from tests.harness import ROOT

PLUGINS = [
    "coreelements",
    "nvcodec",
    "rawparse",
    "videoconvertscale",
    "videoparsersbad",
    "videotestsrc",
]
PROGRAMS = ["bin/gst-launch-1.0", "bin/gst-inspect-1.0", "libexec/gstreamer-1.0/gst-plugin-scanner"]
WHEELS = ["numpy", "pytest"]
SIZE_LIMIT = 60 * 2**20

RUN = """#!/bin/sh
# ./run [PYTEST ARGUMENTS]   the tests; the default is tests/gpu, and tests/cuda needs no GPU
# ./run bench                the benchmark
set -eu
cd "$(dirname "$0")"
python=$(command -v "${PYML_PYTHON:-python3}")
# A venv that sees the machine's packages first, and then the bundle's.
"$python" -m venv --clear --without-pip venv
"$python" -c 'import sys; print(*filter(None, sys.path), *sys.argv[1:], sep="\\n")' \\
  "$PWD/site" "$PWD/wheels" >"$(echo venv/lib/python*/site-packages)/bundle.pth"
unset PYML_PYTHON
export VIRTUAL_ENV="$PWD/venv" PATH="$PWD/venv/bin:$PWD/bin:$PWD/site/pyml/bin:$PATH"
export LD_LIBRARY_PATH="$PWD/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
export GST_PLUGIN_SYSTEM_PATH="$PWD/lib/gstreamer-1.0" GST_PLUGIN_PATH="$PWD/site/pyml/gstreamer-1.0"
export GST_PLUGIN_SCANNER="$PWD/libexec/gstreamer-1.0/gst-plugin-scanner" GST_REGISTRY="$PWD/registry.bin"
export TEST_CLIPS="$PWD/clips" TEST_DRIVER="$PWD/driver"
[ "${1:-}" != bench ] || exec python -m tests.gpu.bench
[ $# -gt 0 ] || set -- tests/gpu
exec python -m pytest "$@"
"""


def copy_gstreamer(prefix, bundle):
    """The programs and plugins, and the libraries of `prefix` that they load."""
    names = PROGRAMS + [f"lib/gstreamer-1.0/libgst{name}.so" for name in PLUGINS]
    needed = subprocess.check_output(["ldd", *(prefix / name for name in names)], text=True)
    libraries = {Path(path) for path in re.findall(r"=> (\S+)", needed)}
    names += [f"lib/{path.name}" for path in libraries if path.resolve().is_relative_to(prefix)]
    for name in names:
        (bundle / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(prefix / name, bundle / name)
        subprocess.run(["strip", "--strip-unneeded", bundle / name], check=True)


def main(prefix, archive):
    with tempfile.TemporaryDirectory() as scratch:
        bundle = Path(scratch) / "gpu-bundle"
        copy_gstreamer(prefix, bundle)
        ignore = shutil.ignore_patterns("__pycache__", "bin", "libpyml_g2g.so", "_native.cpython-*")
        shutil.copytree(ROOT / "build/site", bundle / "site", ignore=ignore)
        (bundle / "site/pyml/bin").mkdir()
        built = {"pyml-launch": "bin", "pyml-g2g": "bin", "examples/libpyml_g2g.so": "lib"}
        for file, folder in built.items():
            strip = ["strip", "-o", bundle / "site/pyml" / folder / Path(file).name]
            subprocess.run([*strip, ROOT / "target/release" / file], check=True)
        shutil.copytree(ROOT / "tests", bundle / "tests", ignore=ignore)
        [modelpipe] = importlib.util.find_spec("modelpipe").submodule_search_locations
        shutil.copytree(modelpipe, bundle / "wheels/modelpipe", ignore=ignore)
        options = [
            "--quiet",
            "--no-compile",
            "--no-warn-conflicts",
            "--python-version=3.12",
            "--only-binary=:all:",
        ]
        pip = [sys.executable, "-m", "pip", "install", *options, "--target", bundle / "wheels"]
        subprocess.run([*pip, *WHEELS], check=True)
        clips.make(bundle / "clips")
        (bundle / "driver").mkdir()
        driver.build(bundle / "driver")
        (bundle / "pytest.ini").write_text("[pytest]\n")
        (bundle / "run").write_text(RUN)
        (bundle / "run").chmod(0o755)
        subprocess.run(["tar", "-czf", archive, "-C", scratch, bundle.name], check=True)
    size = archive.stat().st_size
    print(f"{archive} has {size / 2**20:.1f} MiB. Unpack it, and start gpu-bundle/run.")
    if size > SIZE_LIMIT:
        sys.exit(f"That is over the limit of {SIZE_LIMIT // 2**20} MiB.")


if __name__ == "__main__":
    main(*(Path(argument).resolve() for argument in sys.argv[1:]))
