"""A class's properties are typed, and checked before any frame."""

import pytest

from tests.harness import subject

pytestmark = pytest.mark.application

LINE = "videotestsrc num-buffers=1 ! videoconvert ! pyelement module=subject.py {} ! fakesink"
REPORT = "say(self.kernel_size, self.gain, self.enabled, self.title)"

MEMBERS = {
    "pyml": """
        kernel_size = pyml.Property(15, minimum=1, maximum=99)
        gain = pyml.Property(0.5, minimum=0.0)
        enabled = pyml.Property(False)
        title = pyml.Property("none")
    """,
    "g2g": """
        gain, enabled, title, _size = 0.5, False, "none", 15

        @property
        def kernel_size(self):
            return self._size

        @kernel_size.setter
        def kernel_size(self, size):
            if not 1 <= size <= 99:
                raise ValueError("out of range")
            self._size = size

        def g2g_properties(self):
            return ["kernel_size", "gain", "enabled", "title"]
    """,
}


@pytest.fixture
def knobs(backend, convention):
    backend.write("subject.py", subject(convention, REPORT, members=MEMBERS[convention]))
    return backend


def test_defaults_hold_until_a_value_is_given(knobs):
    assert knobs.run(LINE.format("")).said == [[15, 0.5, False, "none"]]


def test_values_arrive_in_their_own_types(knobs):
    settings = "py::kernel-size=7 py::gain=2 py::enabled=yes 'py::title=12 größe'"
    assert knobs.run(LINE.format(settings)).stdout == '> [7, 2.0, true, "12 gr\\u00f6\\u00dfe"]\n'


@pytest.mark.parametrize(
    ("setting", "name"),
    [
        ("py::kernel-sise=7", "kernel-sise"),
        ("py::kernel-size=large", "kernel-size"),
        ("py::kernel-size=1.5", "kernel-size"),
        ("py::kernel-size=100", "kernel-size"),
        ("py::kernel-size=0", "kernel-size"),
        ("py::enabled=perhaps", "enabled"),
    ],
)
def test_a_bad_value_keeps_the_pipeline_from_starting(knobs, setting, name):
    assert knobs.fail(LINE.format(setting), name).said == []


def test_a_range_is_part_of_the_message(backend):
    backend.write("subject.py", subject("pyml", REPORT, members=MEMBERS["pyml"]))
    backend.fail(LINE.format("py::gain=-1"), '"gain" takes a number of at least 0, not')


@pytest.mark.parametrize(("spelling", "member"), [("very-fine", "VERY_FINE"), ("4", "COARSE")])
def test_an_enum_arrives_as_its_member(backend, spelling, member):
    top = "import enum\nGrain = enum.Enum('Grain', {'COARSE': 4, 'FINE': 5, 'VERY_FINE': 9})"
    members = "grain = pyml.Property(Grain.FINE)"
    backend.write("subject.py", subject("pyml", "say(self.grain.name)", top=top, members=members))
    assert backend.run(LINE.format(f"py::grain={spelling}")).said == [member]
    backend.fail(LINE.format("py::grain=smooth"), "grain")


@pytest.mark.parametrize("settings", ["py::first=1 py::second=2", "py::second=2 py::first=1"])
def test_values_arrive_in_the_order_of_their_declaration(backend, convention, settings):
    members = {
        "pyml": "first = pyml.Property(0)\nsecond = pyml.Property(0)",
        "g2g": "first = second = 0",
    }
    watcher = "\ndef __setattr__(self, name, value):\n    name in ('first', 'second') and say(name)"
    backend.write("subject.py", subject(convention, members=members[convention] + watcher))
    assert backend.run(LINE.format(settings)).said == ["first", "second"]


def test_a_default_outside_its_range_is_an_error(backend):
    backend.write("subject.py", subject("pyml", members="size = pyml.Property(0, minimum=1)"))
    backend.fail(LINE.format("py::size=3"), "bad default", '"size"')


@pytest.mark.parametrize(("setting", "expected"), [("", "own"), ("draw-label=true", True)])
def test_draw_label_is_set_only_when_given(backend, convention, setting, expected):
    source = subject(convention, "say(self.draw_label)", members="draw_label = 'own'")
    backend.write("subject.py", source)
    assert backend.run(LINE.format(setting)).said == [expected]


@pytest.mark.parametrize("executor", ["inline", "process"])
def test_lists_and_dicts_are_given_as_json(backend, convention, executor):
    members = {
        "pyml": "labels, limits = pyml.Property(['cat']), pyml.Property({})",
        "g2g": "labels, limits = ['cat'], {}\ng2g_properties = lambda self: ['labels', 'limits']",
    }
    body = "say(self.labels, list(self.limits.items()))"
    backend.write("subject.py", subject(convention, body, members=members[convention]))
    settings = """'py::labels=["größe", 2]' 'py::limits={"b":[0.5],"a":null}'"""
    said = backend.run(LINE.format(f"executor={executor} {settings}")).said
    assert said == [[["größe", 2], [["b", [0.5]], ["a", None]]]]
    if executor == "inline":
        backend.fail(LINE.format("py::labels=cat,dog"), '"labels" takes a JSON list')


@pytest.mark.parametrize(
    ("settings", "own"), [("format=BGR", "csv"), ("format=BGR py::format=x", "x")]
)
def test_a_plain_name_on_a_generic_host_is_the_hosts(backend, settings, own):
    members = "format = pyml.Property('csv')"
    backend.write("subject.py", subject("pyml", "say(frame.format, self.format)", members=members))
    assert backend.run(LINE.format(settings)).said == [["BGR", own]]
