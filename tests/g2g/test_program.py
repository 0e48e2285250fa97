"""The flags of `pyml-g2g`, and the names in its registry."""

import json
import shutil
import subprocess

import pytest

from tests.harness import subject

NAMED = """
    import enum
    from kit import *
    Grain = enum.Enum("Grain", ["COARSE", "VERY_FINE"])
    class Sand(pyml.Transform):
        '''Sands a picture down.'''
        ELEMENT = "sand"
        INPUT_CAPS = "video/x-raw, format=(string){ ABGR, RGBA, RGBx }, width=(int)[ 8, 4096 ]"
        passes = pyml.Property(2, minimum=1, maximum=9, blurb="How often")
        grain = pyml.Property(Grain.COARSE)
        format = pyml.Property("own")
        def process(self, frame):
            say(self.passes, self.grain.name, self.format, frame.format)
"""
LINE = "videotestsrc num-buffers=2 ! {} ! fakesink"


@pytest.fixture
def named(program):
    program.environment["PYML_PATH"] = program.write("elements/sand.py", NAMED).parent
    return program


def test_the_program_has_no_python_symbols():
    symbols = subprocess.check_output(["nm", "-D", shutil.which("pyml-g2g")], text=True)
    assert "dlopen" in symbols and " Py" not in symbols


def test_a_named_element_is_inspected_with_the_caps_that_g2g_has(named):
    page = named.run("--inspect sand").stdout
    for words in ("Sands a picture", "RGBA", "How often", "1 - 9", "coarse | very-fine"):
        assert words in page
    assert "host-format" in page and "ABGR" not in page


def test_a_generic_host_is_inspected_with_its_class(named):
    assert "How often" in named.run("--inspect pyelement module=sand").stdout
    assert "pyelement" in json.dumps(json.loads(named.run("--inspect --json pyelement").stdout))


@pytest.mark.parametrize(
    "name",
    [
        *("analyticsoverlay", "metasink", "metareplay", "analyticsalert", "alertrecorder"),
        *("textdigest", "mp_embeddingsink", "streammux", "streamdemux"),
        *("waylandsink", "v4l2src", "pulsesrc", "pulsesink", "ffmpegdec", "nvdec", "mp_yolo"),
        "pipewiresrc",
    ],
)
def test_the_registry_has(program, name):
    assert name in program.run(f"--inspect {name}").stdout


@pytest.mark.parametrize(
    "element",
    [
        "sand format='\" x \"' host-format=BGRA",
        "pyelement module=sand py::format='\" x \"' format=BGRA",
    ],
)
def test_a_clash_of_names_is_the_class_s_only_on_a_named_element(named, element):
    said = named.run(LINE.format(f"videoconvert ! {element} passes=3 grain=VERY_FINE")).said
    assert said == [[3, "VERY_FINE", " x ", "BGRA"]] * 2


def test_a_class_with_no_format_that_g2g_has_says_so(program):
    program.write("subject.py", subject("pyml", format="ABGR"))
    program.fail(LINE.format("pyelement module=subject.py"), "g2g has none of the formats", "ABGR")


def test_a_refused_format_is_named_beside_the_class_s(program):
    program.write("subject.py", subject("pyml"))
    line = LINE.format("video/x-raw,format=I420 ! pyelement module=subject.py")
    program.fail(line, "takes video/x-raw,format=RGB, but was given video/x-raw,format=I420")


def test_check_imports_nothing_and_runs_nothing(program):
    program.write("subject.py", "open('imported', 'w')")
    program.run("--check videotestsrc ! pyelement module=subject.py a=1 ! filesink location=out")
    assert [path.name for path in program.folder.iterdir()] == ["subject.py"]


@pytest.mark.parametrize(
    ("element", "reason"),
    [("sadn", "sadn"), ("sand passes=10", "from 1 to 9"), ("sand pases=1", "it has passes")],
)
def test_check_gives_the_reason(named, element, reason):
    assert named.fail("--check " + LINE.format(element), reason).status == 1


@pytest.mark.parametrize("line", ["", "--threads", "--trace", "--inspect pyelement size=1"])
def test_a_wrong_command_gets_the_usage(program, line):
    assert program.fail(line, "usage: pyml-g2g").status == 2


def test_statistics_are_printed_unless_it_is_quiet(program):
    assert "fps" in program.run(LINE.format("identity")).stdout
    assert program.run("-q " + LINE.format("identity")).stdout == ""


def test_a_trace_names_the_hosted_element(named):
    named.run("--trace out.trace " + LINE.format("sand name=rough"))
    assert b"rough" in (named.folder / "out.trace").read_bytes()


def test_the_generated_page_has_the_hosted_elements(named):
    named.run("--docgen out.html")
    assert "Sands a picture" in (named.folder / "out.html").read_text()


def test_an_error_of_g2g_is_given_in_words(program):
    program.fail("videotestsrc num-buffers=2 ! filesink location=/dev/full", "No space left")


def test_a_hint_names_this_program(program):
    program.fail(LINE.format("videoflip nothing=1"), "`pyml-g2g --inspect videoflip`")
