"""The two GStreamers: the system's, and conda-forge's 1.28, which `./dev` installs."""

import os
import subprocess
from pathlib import Path

from tests.harness.runner import ROOT

IS_NEW = os.environ.get("GSTREAMER") == "1.28"


def variables(version=None):
    """The caller's environment, or one like it that has this version of GStreamer."""
    if version is None:
        return dict(os.environ)
    venv = ROOT / f"build/venv-{version}"
    assert venv.exists(), f"./dev bench installs GStreamer {version}"
    return os.environ | {
        "VIRTUAL_ENV": str(venv),
        "PATH": f"{venv}/bin:{os.environ['PATH']}",
        "GST_PLUGIN_SYSTEM_PATH": str(venv / "plugins"),
    }


def plugins(environment):
    """The folder of GStreamer's own plugins."""
    query = ["pkg-config", "--variable=pluginsdir", "gstreamer-1.0"]
    named = environment.get("GST_PLUGIN_SYSTEM_PATH")
    return Path(named or subprocess.check_output(query, text=True).strip())
