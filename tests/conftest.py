import os
import re
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

import pytest

from tests.harness import BACKENDS, CONVENTIONS, ROOT, Runner, application, installation, modelpipe

LOADER = "libgstpython.so"
# Tests of g2g, the core, models and packaging, which are not run again on the second GStreamer.
SAME_ON_ANY_GSTREAMER = re.compile(
    r"^tests/(gpu|install|classes|workers)/"
    r"|^tests/g2g/(?!ordinary/test_(colours|timing|rotation.py::test_a_clip_reaches))"
    r"|^tests/objects/test_process_objects"
    r"|^tests/test_readme"
    r"|/test_(g2g|models|free_threaded|rewriting|runners|delivery|tensor|doctor|whole_line|manual)\w*\.py"
)
FEW_BUT_LONG = {"test_installs.py", "test_example.py", "test_readme.py"}
# supervision may use packages of the system's Python, which the second GStreamer's does not see.
collect_ignore = ["objects/test_supervision.py"] if installation.IS_NEW else []


def pytest_addoption(parser):
    parser.addoption("--models", action="store_true", help="also run the slower real models")


def runs_from_application(item, params):
    """One calling convention is enough there, since the program makes no difference to it."""
    is_marked = any(map(item.get_closest_marker, ("application", "smoke")))
    return is_marked and params.get("convention", "pyml") == "pyml"


def pytest_collection_modifyitems(config, items):
    def is_wanted(item):
        params = item.callspec.params if hasattr(item, "callspec") else {}
        if params.get("backend") == "app" and not runs_from_application(item, params):
            return False
        if item.get_closest_marker("models") and not config.getoption("--models"):
            return False
        if not installation.IS_NEW:
            return not item.get_closest_marker("new_gstreamer")
        return params.get("backend") != "g2g" and not SAME_ON_ANY_GSTREAMER.search(item.nodeid)

    config.hook.pytest_deselected(items=[item for item in items if not is_wanted(item)])
    items[:] = filter(is_wanted, items)
    # Long files go first, so that the workers end together.
    counts = Counter(item.path for item in items)
    items.sort(key=lambda item: (item.path.name not in FEW_BUT_LONG, -counts[item.path], item.path))


@pytest.fixture(scope="session")
def system_plugins():
    return installation.plugins(os.environ)


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    """A file with a key, and a certificate for loopback that it has signed."""
    both = tmp_path_factory.mktemp("certificate") / "both.pem"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout - "
    command += "-subj /CN=test -addext subjectAltName=IP:127.0.0.1 "
    command += "-addext basicConstraints=CA:FALSE"
    both.write_bytes(subprocess.run(command.split(), check=True, capture_output=True).stdout)
    return both


@pytest.fixture(scope="session")
def other_python():
    """A Python of a later minor version than the venv's, which `./dev test` provides."""
    python = ROOT / "build/other-python"
    assert python.exists()
    return python.resolve()


@pytest.fixture(scope="session")
def free_threaded_python():
    """A Python with numpy and no GIL. The build gets its library when a test first asks."""
    return Path(subprocess.check_output([ROOT / "dev", "free-threaded"], text=True).strip())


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
        "G_DEBUG": "fatal-criticals",
        # Otherwise numpy's idle threads spin after its import, for a fifth of a short test's time.
        "OPENBLAS_THREAD_TIMEOUT": "4",
    }
    Runner("gst", home, variables).inspect("pyelement")
    return variables


@pytest.fixture(scope="session")
def application_program(tmp_path_factory):
    return application.build(tmp_path_factory.mktemp("application"))


@pytest.fixture(params=[*BACKENDS, "app"])
def backend(request, tmp_path, environment):
    """Each backend's launcher and, for tests marked `application` or `smoke`, a C application."""
    if request.param == "app":
        program = request.getfixturevalue("application_program")
        return application.ApplicationRunner(program, tmp_path, environment)
    return Runner(request.param, tmp_path, environment)


@pytest.fixture
def gst(tmp_path, environment):
    return Runner("gst", tmp_path, environment)


@pytest.fixture
def peer(tmp_path, environment, system_plugins):
    """Runs a pipeline with ModelPipe's own elements under gst-python, and without pyml."""

    def run(line):
        folder = Path(tempfile.mkdtemp(dir=tmp_path))
        modelpipe.offer(folder, *set(re.findall(r"\bmp_(\w+)", line)))
        for name in (LOADER, *modelpipe.PLUGINS):
            (folder / name).symlink_to(system_plugins / name)
        runner = Runner("gst", tmp_path, environment)
        runner.environment |= {
            "GST_PLUGIN_SYSTEM_PATH": "",
            "GST_PLUGIN_PATH": folder,
            "GST_REGISTRY": folder / "registry.bin",
            "PYTHONPATH": modelpipe.MODULES,
            "G_DEBUG": None,
        }
        # Its elements cause GLib warnings, so `Runner.run` would refuse this.
        result = runner.finish(runner.start(runner.command(line)))
        assert result.status == 0, result
        return result

    return run


@pytest.fixture(params=CONVENTIONS)
def convention(request):
    return request.param
