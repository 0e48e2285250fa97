"""A failure ends the run, names its cause, and lets no frame through."""

import pytest

from tests.harness import PROBE, pictures, subject

pytestmark = pytest.mark.application

LINE = "videotestsrc num-buffers=5 ! videoconvert ! pyelement module=subject.py {} ! " + PROBE


def line_of(path, marker="# here"):
    lines = path.read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if marker in line)


@pytest.mark.parametrize(
    ("part", "source", "exception"),
    [
        ("top", "raise KeyError('early')  # here", "KeyError: 'early'"),
        ("top", "import no_such_package  # here", "No module named 'no_such_package'"),
        ("top", "def broken(:  # here", "SyntaxError"),
        ("top", "import sys; sys.exit(0)  # here", "SystemExit"),
        ("start", "1 / 0  # here", "ZeroDivisionError"),
        ("body", "import sys; sys.exit()  # here", "SystemExit"),
        ("body", "import json; json.loads('{')  # here", "JSONDecodeError"),
        ("body", "raise KeyboardInterrupt  # here", "KeyboardInterrupt"),
    ],
)
def test_an_exception_is_reported_with_its_place(backend, convention, part, source, exception):
    path = backend.write("subject.py", subject(convention, **{part: source}))
    result = backend.fail(LINE.format(""), exception, f"({path}, line {line_of(path)})")
    assert result.said == []
    assert result.stderr.count(f"({path}, line") == 1


def test_an_exception_in_init_is_reported(backend):
    members = "def __init__(self):\n    raise OSError('no camera')  # here"
    path = backend.write("subject.py", subject("pyml", members=members))
    backend.fail(LINE.format(""), "Subject.__init__", "OSError: no camera", f"line {line_of(path)}")


@pytest.mark.smoke
def test_the_frame_that_failed_never_goes_on(backend, convention):
    frames = pictures.random("RGB", 16, 8, count=6)
    body = "say(self.count)\nassert self.count != 3, 'third'"
    backend.write("subject.py", subject(convention, body, end="say('drained')"))
    backend.write("after.py", subject("pyml", "say(f'passed {self.count}')"))

    result = backend.fail(
        f"{backend.video(frames, 'RGB')} ! pyelement module=subject.py ! pysink module=after.py",
        "AssertionError: third",
        "Traceback (most recent call last)",
    )

    assert [said for said in result.said if isinstance(said, int)] == [1, 2, 3]
    assert "passed 3" not in result.said and "drained" not in result.said


@pytest.mark.parametrize(
    "host", ["pyelement module=subject.py ! fakesink", "pysink module=subject.py"]
)
def test_a_failure_at_the_end_fails_the_run(backend, convention, host):
    backend.write("subject.py", subject(convention, end="raise OSError('disk full')"))
    backend.fail(f"videotestsrc num-buffers=2 ! videoconvert ! {host}", "OSError: disk full")


def test_a_failure_in_stop_fails_the_run(backend):
    members = "def stop(self):\n    raise OSError('disk full')"
    backend.write("subject.py", subject("pyml", members=members))
    backend.fail(LINE.format(""), "Subject.stop", "OSError: disk full")


@pytest.mark.parametrize(
    ("box", "complaint"),
    [
        ("float('nan'), 0, 1, 1", "finite"),
        ("0, 0, float('inf'), 1", "finite"),
        ("0, 0, 1e300, 1", "finite"),
        ("5, 5, -1, 1", "not negative"),
        ("0, 0, 1, 1, float('nan')", "score"),
    ],
)
def test_a_bad_box_is_an_error_at_the_call(backend, convention, box, complaint):
    path = backend.write("subject.py", subject(convention, f"add_box('cat', {box})  # here"))
    backend.fail(LINE.format(""), "ValueError", complaint, f"line {line_of(path)})")


@pytest.mark.parametrize(
    "call",
    ["meta.relate(meta.add_tracking(1), 7)", "meta.relate(-1, 0)", "meta.track_upstream(0, 1)"],
)
def test_a_relation_to_no_record_is_an_error_at_the_call(backend, call):
    path = backend.write("subject.py", subject("g2g", f"{call}  # here"))
    backend.fail(LINE.format(""), f"line {line_of(path)})")


TWO_CLASSES = """
    import pyml
    class Left(pyml.Transform):
        def process(self, frame): frame.add_classification("left")
    class Right(pyml.Transform):
        def process(self, frame): frame.add_classification("right")
    class Plain: pass
"""


@pytest.mark.parametrize(
    ("source", "settings", "complaint"),
    [
        (TWO_CLASSES, "", 'set "class" to one of Left, Right'),
        (TWO_CLASSES, "class=Middle", "has no class Middle; it has Left, Right"),
        (TWO_CLASSES, "class=Plain", "Plain is not an element"),
        ("import pyml", "", "has no element class"),
        (
            "import pyml\nclass Typo(pyml.Transform):\n  def proces(self, f): pass",
            "",
            "Typo.process",
        ),
        (subject("pyml", members="INPUT_CAPS = 5"), "", "INPUT_CAPS must be caps text"),
        (subject("pyml", members="INPUT_CAPS = 'RGB please'"), "", "is not caps text"),
        (subject("pyml", format="v210"), "", "none of the formats"),
    ],
)
def test_an_unusable_class_says_what_is_wrong(backend, source, settings, complaint):
    backend.write("subject.py", source)
    backend.fail(LINE.format(settings), complaint)


def test_class_chooses_among_several(backend):
    backend.write("subject.py", TWO_CLASSES)
    assert backend.run(LINE.format("class=Right")).said[0]["classes"] == [["right", 1.0]]


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ("", 'property "module" is not set'),
        ("module=absent.py", "there is no file"),
        ("module=absent", "add its folder to PYML_PATH"),
    ],
)
def test_a_missing_module_says_what_to_set(backend, settings, complaint):
    backend.fail(f"videotestsrc num-buffers=1 ! pyelement {settings} ! fakesink", complaint)


def test_a_failure_on_the_very_first_frame_always_ends_the_run(backend):
    backend.write("quick.py", "class Quick:\n    def g2g_process(self, *_): 1 / 0")
    # On one core the frame can fail before the launcher has begun to wait.
    command = backend.command("videotestsrc ! pyelement module=quick.py ! fakesink")
    # Only gst-launch can miss the error then, so only there is the race run many times.
    for _ in range(30 if command[0] == "gst-launch-1.0" else 3):
        assert backend.finish(backend.start(["taskset", "-c", "0", *command]), 20).status == 1
