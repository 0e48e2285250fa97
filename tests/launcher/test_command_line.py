"""The launcher's own options, and the process that it becomes."""

import shlex
import signal
import venv
from pathlib import Path

import pytest

LINE = "videotestsrc num-buffers=1 ! fakesink"
KNOBS = "videotestsrc num-buffers=1 ! videoconvert ! knobs {} ! fakesink"


@pytest.mark.parametrize(
    ("flags", "variables", "program"),
    [
        ([], {}, "gst-launch-1.0"),
        ([], {"MP_BACKEND": "G2G"}, "pyml-g2g"),
        ([], {"PYML_BACKEND": "", "MP_BACKEND": "g2g"}, "pyml-g2g"),
        ([], {"PYML_BACKEND": "Gst", "MP_BACKEND": "g2g"}, "gst-launch-1.0"),
        (["--backend=g2G"], {"PYML_BACKEND": "gst"}, "pyml-g2g"),
    ],
)
def test_the_flag_outranks_the_variables(on_gst, flags, variables, program):
    assert program in on_gst.attempt("--dry-run", *flags, LINE, **variables).stdout


@pytest.mark.parametrize(
    ("arguments", "variables", "cause"),
    [
        ([], {}, "no pipeline"),
        (["-q", " "], {}, "no pipeline"),
        (["--backend", "ffmpeg", LINE], {}, '"ffmpeg" (from --backend)'),
        ([LINE], {"MP_BACKEND": "vlc"}, '"vlc" (from MP_BACKEND)'),
    ],
)
def test_misuse_gets_the_usage(on_gst, arguments, variables, cause):
    result = on_gst.attempt(*arguments, **variables)
    assert result.status == 2
    assert cause in result.stderr and "usage: pyml-launch" in result.stderr


def test_gstreamer_gets_every_argument_as_it_is(on_gst):
    line = "-e --gst-debug 2 a b_c = 'd \"e\" $f' ! 'video/x-raw, width=(int)2' ! mp_g sync=0 '' -v"
    _, words = on_gst.planned(line)
    assert words == ["gst-launch-1.0", *shlex.split(line)]


def test_flags_reach_g2g_ahead_of_the_pipeline(on_g2g):
    _, words = on_g2g.planned("--threads --gst-debug 2 a ! b -q --trace out.json")
    assert " ".join(words[1:]) == "--threads --gst-debug=2 -q --trace out.json a ! b"


def test_one_string_is_split_into_words(on_either):
    line = KNOBS.format('title="it\'s a ! b"')
    result = on_either.attempt("--backend", on_either.backend, "-q", line)
    assert result.said == [[3, False, "COARSE", "it's a ! b", "RGB"]]


def test_the_printed_command_repeats_the_run(on_either):
    line = KNOBS.format("""'title=$(touch x) {"a": 1}'""")
    first = on_either.run(line)
    printed = first.stderr.splitlines()[0]
    again = on_either.execute(["sh", "-c", printed], PYML_PATH=None, VIRTUAL_ENV=None)
    assert again.said == first.said == [[3, False, "COARSE", '$(touch x) {"a": 1}', "RGB"]]
    assert on_either.execute(on_either.command(line, "--dry-run")).stdout == printed + "\n"
    assert not (on_either.folder / "x").exists()


def test_a_dry_run_runs_nothing(on_either):
    on_either.planned("videotestsrc num-buffers=1 ! filesink location=out.raw")
    assert not (on_either.folder / "out.raw").exists()


def test_the_exit_status_is_the_pipelines(on_g2g):
    runner = on_g2g.program("runner", "exit 42")
    assert on_g2g.attempt("--backend", "g2g", LINE, G2G_LAUNCH=runner).status == 42


@pytest.mark.parametrize(
    ("sent", "status"), [(signal.SIGINT, 0), (signal.SIGTERM, -signal.SIGTERM)]
)
def test_a_signal_reaches_the_pipeline(on_gst, sent, status):
    process = on_gst.start(on_gst.command("videotestsrc is-live=true ! fakesink"))
    assert any("New clock" in line for line in process.stdout)
    process.send_signal(sent)
    assert on_gst.finish(process).status == status


@pytest.mark.parametrize("name", ["GST_PLUGIN_PATH", "GST_PLUGIN_PATH_1_0"])
def test_the_plugin_goes_ahead_of_the_users_path(on_gst, name):
    folder = on_gst.attempt("--plugin-path").stdout.strip()
    assert (Path(folder) / "libgstpyml.so").is_file()
    variables, _ = on_gst.planned(LINE, **{name: f"/opt/mine:{folder}"})
    assert variables[name] == f"{folder}:/opt/mine"


def test_a_missing_gstreamer_is_named(on_gst):
    assert "gst-launch-1.0 is not on PATH" in on_gst.refusal(LINE, PATH=on_gst.folder)


def test_the_list_shows_elements_and_what_is_broken(on_gst, elements):
    broken = on_gst.write("more/broken.py", "ELEMENT = (")
    listed = on_gst.attempt("--list", PYML_PATH=f"{elements}:{broken.parent}").stdout
    names, problems = listed.split("Problems:")
    assert "Has a property of each kind." in names and "pyml_yolo " in names
    assert "pyml_NAME: overlay, metasink" in names and str(broken) in problems


def test_with_no_catalogue_the_message_says_where_to_look(on_g2g):
    venv.create(on_g2g.folder / "bare")
    python = on_g2g.folder / "bare/bin/python"
    variables = {"PYML_PYTHON": python, "PYML_PATH": on_g2g.folder / "bare"}
    refusal = on_g2g.refusal("videotestsrc ! mp_yolo ! fakesink", **variables)
    for text in (refusal, on_g2g.attempt("--list", **variables).stdout):
        assert f"  {python.parents[1]}\n" in text and str(python) in text
        assert "Set PYML_PATH" in text
