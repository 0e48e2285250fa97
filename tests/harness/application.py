"""Runs pipelines from a C application, which gets none of the work-arounds for gst-launch."""

import shlex
import shutil
import subprocess
from pathlib import Path

from tests.harness import installation
from tests.harness.runner import Runner


def build(folder):
    """Compiles application.c, for the GStreamer that is under test, and returns the program."""
    query = ["pkg-config", "--cflags", "--libs", "gstreamer-1.0"]
    flags = shlex.split(subprocess.check_output(query, text=True))
    if installation.IS_NEW:
        # The system's headers serve, since the ABI is stable. As in conda-forge's own programs
        # this is an RPATH, which unlike a RUNPATH also holds for the plugin's dependencies.
        libraries = Path(shutil.which("gst-launch-1.0")).resolve().parents[1] / "lib"
        flags.append(f"-Wl,--disable-new-dtags,-rpath,{libraries}")
    program = folder / "application"
    subprocess.run(["cc", Path(__file__).with_suffix(".c"), "-o", program, *flags], check=True)
    return program


class ApplicationRunner(Runner):
    """Its `backend` is "gst", and only the program differs."""

    def __init__(self, program, folder, environment):
        super().__init__("gst", folder, environment)
        self.program = program

    def command(self, line, *flags):
        return [self.program, *flags, *shlex.split(line)]
