"""Each way to install, run with the checkout out of reach. They share a file to share a build."""

import shlex
import shutil
import subprocess
import zipfile
from pathlib import Path

import pytest

from tests.harness import BACKENDS, ROOT
from tests.harness.sandbox import Sandbox, publish

ENCODE = "videoconvert ! video/x-raw,format=I420 ! x264enc ! mp4mux ! filesink"
PROBE = """
    import json, sys, pyml
    class Probe(pyml.Transform):
        def process(self, frame):
            found = [box.label for box in frame.detections]
            print(">", json.dumps([found, sys.prefix, pyml.__path__[0], frame.array.ndim]))
"""
LOOP = """
import sys, pyml
print(len(list(pyml.Pipeline("videotestsrc num-buffers=3 ! pyml_overlay", backend=sys.argv[1]))))
"""
SHORT_LINE = "videotestsrc num-buffers=1 ! videoconvert ! pyelement module=probe.py ! fakesink"
PIP_INSTALL = ["install", "--quiet", "--no-compile"]


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    return tmp_path_factory.mktemp("shared")


@pytest.fixture(scope="module")
def source(shared):
    return publish(shared / "source")


@pytest.fixture
def sandbox(tmp_path, shared):
    sandbox = Sandbox(tmp_path, shared)
    sandbox.write("probe.py", PROBE)
    assert sandbox.execute(["ls", "-A", ROOT]).stdout == ""
    return sandbox


def launch(sandbox, launcher, line, **variables):
    return sandbox.execute([*launcher, "-q", *shlex.split(line)], 300, **variables).said


def check_demo(sandbox, source, commands, prefix, **variables):
    """Blurs the face on both backends, and on plain gst-launch-1.0 given `variables`."""
    for name in ("astronaut.py", "faces.py"):
        sandbox.write(name, (source / "examples" / name).read_text())
    sandbox.hide(source)
    launchers = {
        "gst": (["gst-launch-1.0", "--no-fault"], variables),
        "g2g": ([commands / "pyml-launch", "--backend", "g2g"], {}),
    }
    for backend, (launcher, own) in launchers.items():
        make = f"pysrc module=astronaut.py py::count=4 ! {ENCODE} location={backend}.mp4"
        blur = (
            f"filesrc location={backend}.mp4 ! decodebin ! videoconvert ! pyelement module=faces.py "
            f"! pyelement module=probe.py ! {ENCODE} location={backend}-out.mp4"
        )
        launch(sandbox, launcher, make, **own)
        said = launch(sandbox, launcher, blur, **own)
        assert [frame[:2] for frame in said] == [[["face"], str(prefix)]] * 4
        assert said[0][2].startswith(f"{prefix}/lib/") and said[0][2].endswith("-packages/pyml")
        assert (sandbox.folder / f"{backend}-out.mp4").stat().st_size > 1000

    assert "pyelement" in sandbox.execute([commands / "pyml-g2g", "--inspect"]).stdout
    path = f"{commands}:{sandbox.environment['PATH']}"
    report = sandbox.execute(["pyml-launch", "--doctor"], 300, PATH=path, **variables).stdout
    assert "fault" not in report and "For plain" not in report, report


def check_venv(sandbox, source, commands):
    plugins = sandbox.execute([commands / "pyml-launch", "--plugin-path"]).stdout.strip()
    check_demo(sandbox, source, commands, commands.parent, GST_PLUGIN_PATH=plugins)
    for backend in BACKENDS:
        assert sandbox.execute([commands / "python", "-c", LOOP, backend]).stdout == "3\n"
    query = "import importlib.metadata as m, pyml, g2g; print(*m.packages_distributions()['pyml'])"
    assert sandbox.execute([commands / "python", "-c", query]).stdout == "gst-pyml\n"


def test_a_wheel_made_from_the_sdist(sandbox, source):
    commands = sandbox.make_venv("--system-site-packages")
    sandbox.build(commands / "pip", *PIP_INSTALL, "build", "scikit-image")
    sandbox.build(commands / "python", "-m", "build", "--outdir", "dist", source)
    [wheel] = sandbox.folder.glob("dist/gst_pyml-*.whl")
    sandbox.execute([commands / "pip", *PIP_INSTALL, wheel], 300)
    check_venv(sandbox, source, commands)

    application = f"""
        import pyml
        pyml.register()
        from gi.repository import Gst
        pipeline = Gst.parse_launch({SHORT_LINE!r})
        pipeline.set_state(Gst.State.PLAYING)
        pipeline.get_bus().poll(Gst.MessageType.EOS | Gst.MessageType.ERROR, Gst.CLOCK_TIME_NONE)
        pipeline.set_state(Gst.State.NULL)
    """
    [said] = sandbox.execute([commands / "python", sandbox.write("app.py", application)]).said
    assert said[1] == str(commands.parent)

    # pip lets the last package to be installed have a command's name.
    (commands / "pyml-launch").write_text("#!/bin/sh\necho from gst_python_ml import launch")
    doctor = [commands / "python", "-m", "pyml", "--doctor"]
    report = sandbox.execute(doctor, 300, PATH=f"{commands}:/usr/bin").stdout
    assert "is gst-python-ml's" in report


def test_one_wheel_serves_a_later_python_with_no_compiler_and_no_ffmpeg(sandbox, other_python):
    built = Path(subprocess.check_output([ROOT / "dev", "wheel"], text=True).strip())
    assert [*built.parent.glob("gst_pyml-*.whl")] == [built] and "-cp311-abi3-" in built.name
    wheel = shutil.copy(built, sandbox.folder)
    # The program and Python share the one library that has g2g's plugins.
    sizes = {Path(it.filename).name: it.file_size for it in zipfile.ZipFile(wheel).infolist()}
    assert sizes["pyml-g2g"] < sizes["libpyml_g2g.so"] / 5
    notices = [name.rpartition("/")[2] for name in zipfile.ZipFile(wheel).namelist()]
    assert {"LICENSE", "DejaVu.txt", "DroidSansFallback.txt"} < set(notices)

    sandbox.keep(other_python.parents[1])
    sandbox.hide(Path("/usr/bin/cc").resolve())
    commands = sandbox.make_venv(python=other_python)
    sandbox.execute([commands / "pip", *PIP_INSTALL, "--only-binary=:all:", wheel], 300)
    launcher = commands / "pyml-launch"
    for backend in BACKENDS:
        [said] = launch(sandbox, [launcher, "--backend", backend], SHORT_LINE)
        assert said[1] == str(commands.parent)

    [avcodec] = Path("/usr/lib").glob("*/libavcodec.so.??")
    sandbox.remove(avcodec, avcodec.with_name("libpipewire-0.3.so.0"))
    assert launch(sandbox, [launcher], SHORT_LINE)
    loop = f"import pyml; pyml.Pipeline({SHORT_LINE!r}).run()"
    assert sandbox.execute([commands / "python", "-c", loop]).said
    refusal = sandbox.finish(sandbox.start([launcher, "--backend", "g2g", SHORT_LINE]))
    assert refusal.status == 1 and "--doctor" in refusal.stderr, refusal
    report = sandbox.execute([launcher, "--doctor"], 300).stdout
    assert f"apt-get install libavcodec{avcodec.suffix[1:]} libpipewire-0.3-0" in report, report


def test_pip_from_a_git_url(sandbox, source):
    commands = sandbox.make_venv()
    # Cargo would compile all of a clone's files again, since they are new.
    (sandbox.folder / "template/hooks").mkdir(parents=True)
    hook = "#!/bin/sh\ngit ls-files -z | xargs -0 touch -d 2020-01-01\n"
    sandbox.write("template/hooks/post-checkout", hook)
    (sandbox.folder / "template/hooks/post-checkout").chmod(0o755)
    install = [commands / "pip", *PIP_INSTALL, f"git+{source.as_uri()}"]
    sandbox.build(*install, GIT_TEMPLATE_DIR=sandbox.folder / "template")
    [said] = launch(sandbox, [commands / "pyml-launch"], SHORT_LINE)
    assert said[1] == str(commands.parent)
    sandbox.build(commands / "pip", *PIP_INSTALL, "scikit-image")
    check_venv(sandbox, source, commands)


def test_meson_as_a_distribution_uses_it(sandbox, source):
    stage = sandbox.folder / "stage"
    sandbox.build("meson", "setup", "--prefix=/usr", "-Dg2g=enabled", "out", source)
    sandbox.build("meson", "compile", "-C", "out")
    sandbox.build("meson", "install", "-C", "out", DESTDIR=stage)
    sandbox.hide(sandbox.folder / "out")
    assert [path.name for path in stage.iterdir()] == ["usr"] and not (stage / "usr/local").exists()
    assert all(path.resolve(strict=True).is_relative_to(stage) for path in stage.rglob("*"))

    # These stand for the distribution's packages of numpy and scikit-image.
    commands = sandbox.make_venv()
    packages = sandbox.folder / "packages/lib/python3/dist-packages"
    sandbox.build(commands / "pip", *PIP_INSTALL, "--target", packages, "scikit-image")
    sandbox.overlay("/usr", f"{stage / 'usr'}:{sandbox.folder / 'packages'}")
    check_demo(sandbox, source, Path("/usr/bin"), "/usr")

    # A venv gets pyml from the system, also in the processes that it spawns, and nothing else.
    spawner = """
        import importlib.util, json, multiprocessing, g2g, pyml
        from concurrent.futures import ProcessPoolExecutor
        def has(name):
            return importlib.util.find_spec(name) is not None
        class Spawner(pyml.Transform):
            def process(self, frame):
                with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                    print(">", json.dumps(list(pool.map(has, ["pyml", "skimage"]))))
    """
    sandbox.write("probe.py", spawner)
    said = launch(sandbox, ["gst-launch-1.0"], SHORT_LINE, VIRTUAL_ENV=commands.parent)
    assert said == [[True, False]]


def test_without_g2gs_libraries_the_rest_works_and_says_what_is_left_out(sandbox, source):
    query = ["pkg-config", "--path", "libavformat", "libpulse-simple"]
    for file in subprocess.check_output(query, text=True).splitlines():
        sandbox.hide(file)
    why = "left out, since the build lacked libavformat-dev, libpulse-dev"
    assert why in sandbox.build("meson", "setup", "out", source).stdout
    with pytest.raises(AssertionError, match="lacked libavformat-dev, libpulse-dev"):
        sandbox.build("meson", "setup", "-Dg2g=enabled", "strict", source)

    commands = sandbox.make_venv()
    sandbox.build(commands / "pip", *PIP_INSTALL, source)
    launcher = commands / "pyml-launch"
    assert launch(sandbox, [launcher], SHORT_LINE)
    assert not (commands / "pyml-g2g").exists()
    refusal = sandbox.finish(sandbox.start([launcher, "--backend", "g2g", SHORT_LINE]))
    assert refusal.status == 1 and why in refusal.stderr, refusal
    assert why in sandbox.finish(sandbox.start([commands / "python", "-c", LOOP, "g2g"])).stderr
    report = sandbox.execute([launcher, "--doctor"], 300).stdout
    assert why in report and "on GStreamer, but not on g2g" in report


def test_a_wheel_made_by_a_free_threaded_python(sandbox, source, free_threaded_python):
    for folder in ROOT.glob("build/python-3.14t*"):
        sandbox.keep(folder)
    commands = sandbox.make_venv(python=free_threaded_python)
    sandbox.build(commands / "pip", "wheel", "--quiet", "--no-deps", source, target="free-threaded")
    [wheel] = sandbox.folder.glob("gst_pyml-*-cp314t-*.whl")
    sandbox.build(commands / "pip", *PIP_INSTALL, wheel)
    sandbox.write("probe.py", PROBE.replace("frame.array.ndim", "sys._is_gil_enabled()"))
    for backend in BACKENDS:
        [said] = launch(sandbox, [commands / "pyml-launch", "--backend", backend], SHORT_LINE)
        assert (said[1], said[3]) == (str(commands.parent), False)
        assert sandbox.execute([commands / "python", "-c", LOOP, backend]).stdout == "3\n"
