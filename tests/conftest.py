import os
import subprocess
from pathlib import Path

import pytest

from tests.harness import BACKENDS, CONVENTIONS, ROOT, Runner

LOADER = "libgstpython.so"


def pytest_addoption(parser):
    parser.addoption("--models", action="store_true", help="also run the slower real models")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--models"):
        slow = [item for item in items if item.get_closest_marker("models")]
        config.hook.pytest_deselected(items=slow)
        items[:] = [item for item in items if item not in slow]


@pytest.fixture(scope="session")
def system_plugins():
    query = ["pkg-config", "--variable=pluginsdir", "gstreamer-1.0"]
    named = os.environ.get("GST_PLUGIN_SYSTEM_PATH")
    return Path(named or subprocess.check_output(query, text=True).strip())


@pytest.fixture(scope="session")
def other_python():
    """A Python of a later minor version than the venv's, which `./dev test` provides."""
    python = ROOT / "build/other-python"
    assert python.exists()
    return python.resolve()


@pytest.fixture(scope="session")
def environment(tmp_path_factory, system_plugins):
    """The caller's, with caches of its own, and GStreamer's plugins less gst-python."""
    home = tmp_path_factory.mktemp("environment")
    (home / "plugins").mkdir()
    for plugin in system_plugins.glob("*.so"):
        if plugin.name != LOADER:
            (home / "plugins" / plugin.name).symlink_to(plugin)
    ours = ("PYML_", "MP_", "PYTHON", "GST_DEBUG")
    variables = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
    variables |= {
        "GST_PLUGIN_SYSTEM_PATH": str(home / "plugins"),
        "GST_REGISTRY": str(home / "registry.bin"),
        "HF_HOME": os.environ.get("HF_HOME", str(Path.home() / ".cache/huggingface")),
        "XDG_CACHE_HOME": str(home / "cache"),
        "PYTHONDONTWRITEBYTECODE": "1",
    }
    Runner("gst", home, variables).inspect("pyelement")
    return variables


@pytest.fixture(params=BACKENDS)
def backend(request, tmp_path, environment):
    return Runner(request.param, tmp_path, environment)


@pytest.fixture
def gst(tmp_path, environment):
    return Runner("gst", tmp_path, environment)


@pytest.fixture(params=CONVENTIONS)
def convention(request):
    return request.param
