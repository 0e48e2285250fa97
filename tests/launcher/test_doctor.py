"""`pyml-launch --doctor` finds each fault, and the command that it gives fixes it."""

import os
import re
import shutil
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.cuda import driver
from tests.harness import ROOT, Runner

ELEMENT = """
    import pyml
    class Plain(pyml.Transform):
        ELEMENT = "{}"
        def process(self, frame): ...
"""


class Doctor(Runner):
    launcher = shutil.which("pyml-launch")

    def use_a_copy(self):
        """Returns the folder of a package that may be damaged."""
        package = self.folder / "site/pyml"
        shutil.copytree(ROOT / "build/site/pyml", package)
        self.launcher = package / "bin/pyml-launch"
        self.environment["PATH"] = f"{package}/bin:{self.environment['PATH']}"
        self.environment["GST_PLUGIN_PATH"] = package / "gstreamer-1.0"
        return package

    def examine(self, *flags, after=":", **variables):
        """Runs the doctor in a shell, once a command has succeeded there."""
        script = f'set -e\n{after}\nexec "$0" --doctor "$@"'
        command = ["/bin/sh", "-c", script, self.launcher, *flags]
        return self.finish(self.start(command, **variables), 300)

    def cure(self, status, *fragments, then="", **variables):
        """Expects one fault, with these words. Runs its fix, and expects none."""
        sick = self.examine(**variables)
        assert sick.status == status, sick
        for fragment in fragments:
            assert fragment in sick.stdout, sick
        [fix] = re.findall(r"^ +fix: +(.*)$", sick.stdout, re.MULTILINE)
        well = self.examine(after=f"{fix}\n{then}", **variables)
        assert well.status == 0 and "fault" not in well.stdout, (fix, str(well))
        return fix


@pytest.fixture
def doctor(tmp_path, environment, system_plugins):
    """With a registry of its own, and so few plugins that making one is quick."""
    (tmp_path / "plugins").mkdir()
    shutil.copy(system_plugins / "libgstcoreelements.so", tmp_path / "plugins")
    own = {
        "GST_PLUGIN_SYSTEM_PATH": tmp_path / "plugins",
        "GST_REGISTRY": tmp_path / "registry.bin",
    }
    return Doctor("gst", tmp_path, environment | own)


def test_it_says_what_it_found(doctor):
    result = doctor.examine(GST_PLUGIN_PATH=None)
    assert result.status == 0 and "fault" not in result.stdout, result
    for pattern in (
        rf"^Python +{sysconfig.get_python_version()}\.\d+, {sys.prefix}/bin/python, chosen through",
        r"^numpy +2\.",
        r"^Catalogue +named elements: [1-9]",
        r"^ModelPipe +modelpipe 2\.0\.0",
        r"^CUDA ",
        r"^GStreamer +1\.2\d\.\d+, /",
        r"For plain gst-launch-1\.0: export GST_PLUGIN_PATH=/",
        r"features: analytics, ffmpeg, http, mjpeg, nvdec, opus, pipewire, pulse, rtsp, udp, "
        r"v4l2, vpx, wayland$",
        r"^Pipelines run on GStreamer and on g2g\.",
    ):
        assert re.search(pattern, result.stdout, re.MULTILINE), (pattern, result.stdout)


def test_it_names_the_cuda_driver(doctor):
    report = doctor.examine(LD_LIBRARY_PATH=driver.build(doctor.folder)).stdout
    assert re.search(r"^CUDA +driver for 12\.0, devices: [1-9]", report, re.MULTILINE), report


def test_a_python_with_no_shared_library(doctor):
    system = Path("/usr/bin/python3").resolve()
    python = doctor.folder / "static/bin/python3"
    python.parent.mkdir(parents=True)
    shutil.copy(system, python)
    (doctor.folder / "static/lib").mkdir()
    (doctor.folder / "static/lib" / system.name).symlink_to(Path("/usr/lib") / system.name)
    # It has numpy, so that it has one fault.
    doctor.write("packages/numpy.py", "__version__ = '2'")
    variables = {"PYML_PYTHON": python, "PYTHONPATH": doctor.folder / "packages"}
    doctor.cure(1, f"its shared library lib{system.name}.so", then="unset PYTHONPATH", **variables)


def test_a_venv_without_numpy(doctor):
    doctor.execute([sys.executable, "-m", "venv", "--without-pip", "my venv"])
    words = ["No module named 'numpy'", "ModelPipe  not installed", "Pipelines cannot run."]
    doctor.cure(1, *words, VIRTUAL_ENV=doctor.folder / "my venv", PIP_COMPILE="no")


def test_a_venv_that_is_gone(doctor):
    doctor.cure(1, "there is no Python at", VIRTUAL_ENV=doctor.folder / "gone")


def test_a_registry_that_remembers_a_failure_to_load(doctor):
    # The registry knows a file by its size and its time, and both stay as they are.
    plugin = doctor.use_a_copy() / "gstreamer-1.0/libgstpyml.so"
    sound, about = plugin.read_bytes(), plugin.stat()

    def rewrite(content):
        plugin.write_bytes(content)
        os.utime(plugin, ns=(about.st_atime_ns, about.st_mtime_ns))

    rewrite(b"junk" + sound[4:])
    broken = doctor.examine()
    assert broken.status == 1 and "invalid ELF header" in broken.stdout, broken
    rewrite(sound)
    doctor.cure(1, "the registry is stale", "on g2g, but not on GStreamer")


def test_a_registry_that_is_not_updated(doctor):
    variables = {"PYML_PATH": doctor.folder / "mine", "GST_REGISTRY": None}
    variables["XDG_CACHE_HOME"] = doctor.folder / "my cache"
    doctor.write("mine/early.py", ELEMENT.format("early"))
    doctor.inspect("early", **variables)
    doctor.write("mine/late.py", ELEMENT.format("late"))
    doctor.cure(0, "the registry is stale", GST_REGISTRY_UPDATE="no", **variables)


def test_a_broken_element_file(doctor):
    doctor.write("my elements/sound.py", ELEMENT.format("sound"))
    broken = doctor.write("my elements/it's.py", ELEMENT.format("broken").replace("):", ")", 1))
    editor = doctor.write("editor", '#!/bin/sh\nsed -i "${1#+}s/$/:/" "$2"')
    editor.chmod(0o755)
    doctor.cure(0, f"{broken}: syntax error on line 2", PYML_PATH=broken.parent, EDITOR=editor)


def test_an_element_file_that_lacks_a_package(doctor):
    source = ELEMENT.format("needy").replace("import pyml", "import pyml, absent.inner")
    file = doctor.write("mine/needy.py", source + "        size = pyml.Property(absent.SIZE)")
    result = doctor.examine(PYML_PATH=file.parent)
    assert result.status == 0 and "install absent  # or the package" in result.stdout, result


def test_gst_python_mls_launcher_on_the_path(doctor):
    theirs = doctor.write(
        "bin/pyml-launch", f"#!{sys.executable}\nfrom gst_python_ml import launch"
    )
    theirs.chmod(0o755)
    path = f"{theirs.parent}:{doctor.environment['PATH']}"
    doctor.cure(0, f"{theirs}, is gst-python-ml's", PATH=path)


def test_only_the_chosen_backend_decides_the_status(doctor):
    assert doctor.cure(0, "but not on g2g", G2G_LAUNCH="/no/runner") == "unset G2G_LAUNCH"
    assert doctor.examine("--backend", "g2g", G2G_LAUNCH="/no/runner").status == 1


def test_a_damaged_installation_fails_the_trial(doctor):
    (doctor.use_a_copy() / "_native.abi3.so").write_text("")
    result = doctor.examine()
    assert result.status == 1, result
    assert re.search(r"a trial pipeline fails:\n.*cannot open", result.stdout, re.DOTALL), result
