"""A class whose file is edited while it runs."""

import pytest

from tests.harness import PROBE, subject
from tests.harness.streams import numbers

WORD = {"pyml": "word = pyml.Property('')", "g2g": "word = ''"}
# It edits the class at the third frame, and lets the source go on.
EDITOR = """
    if self.count == 3:
        open("subject.py", "w").write(open("edit.txt").read())
        touch("resume")
"""


def edition(convention, name, **changes):
    parts = {"body": f"add_box(f'{name} {{self.word}}', 0, 0, 1, 1)", "members": WORD[convention]}
    return subject(convention, **parts | changes)


def run(backend, old, new, settings=""):
    backend.write("subject.py", old)
    backend.write("edit.txt", new)
    backend.write("editor.py", subject("pyml", EDITOR))
    element = f"pyelement module=subject.py reload=true py::word=hi {settings}"
    line = f"pysrc module=kit class=Paused py::then=3 ! {element} ! pyelement module=editor.py"
    return backend.run(
        f"{line} ! {PROBE}", PYTHONDONTWRITEBYTECODE=None, PYTHONPYCACHEPREFIX=backend.folder
    )


def labels(result):
    return [frame["boxes"][0][0] for frame in result.said if isinstance(frame, dict)]


@pytest.mark.parametrize("settings", ["", "workers=2", "executor=process workers=2"])
def test_an_edit_takes_over_between_frames_with_the_same_properties(backend, convention, settings):
    result = run(backend, edition(convention, "old"), edition(convention, "new"), settings)
    assert labels(result) == ["old hi"] * 3 + ["new hi"] * 3


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"top": "def ("}, "SyntaxError"),
        ({"start": "1 / 0"}, "ZeroDivisionError"),
        ({"format": "GRAY8"}, "takes a restart"),
    ],
)
def test_a_broken_edit_is_reported_once_and_the_old_class_runs_on(
    backend, convention, changes, words
):
    result = run(backend, edition(convention, "old"), edition(convention, "new", **changes))
    assert labels(result) == ["old hi"] * 6
    assert result.stderr.count("the old class runs on") == 1 and words in result.stderr


def test_an_edit_that_fails_on_its_first_frame_costs_that_frame(backend, convention, executor):
    new = edition(convention, "new", body="misspelt")
    result = run(backend, edition(convention, "old"), new, f"executor={executor}")
    assert numbers(result.said) == [0, 1, 2, 4, 5] and labels(result) == ["old hi"] * 5
    assert "the old class runs on" in result.stderr and "NameError" in result.stderr


@pytest.mark.parametrize("reload", ["true", "false"])
def test_a_workers_replacement_runs_the_class_that_the_others_run(backend, reload):
    body = "frame.array[0, 0, 0] == 3 and os._exit(1)\nadd_box('old', 0, 0, 1, 1)"
    settings = f"executor=process on-error=drop reload={reload}"
    result = run(backend, edition("pyml", "old", body=body), "def (", settings)
    assert numbers(result.said) == [0, 1, 2, 4, 5] and labels(result) == ["old"] * 5


def test_the_old_instance_drains_and_stops(backend):
    def version(name):
        members = f"{WORD['pyml']}\ndef stop(self): say('{name} stops')"
        return edition("pyml", name, members=members, end=f"say('{name} drains')")

    said = run(backend, version("old"), version("new")).said
    assert [one for one in said if isinstance(one, str)] == [
        f"{name} {does}" for name in ("old", "new") for does in ("drains", "stops")
    ]
