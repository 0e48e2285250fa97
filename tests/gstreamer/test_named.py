"""Classes as elements of their own, in gst-inspect and the registry."""

import re

import pytest

from tests.harness import PROBE

KNOBS = '''
    import enum
    from kit import *

    class Grain(enum.Enum):
        COARSE = 1
        VERY_FINE = 2

    class Knobs(pyml.Transform):
        """Turns a knob."""
        ELEMENT = "knobs"
        INPUT_CAPS = "video/x-raw,format={GRAY8,RGB},width=[8,640]"
        size = pyml.Property(15, minimum=1, maximum=99, blurb="Kernel size")
        grain = pyml.Property(Grain.COARSE)
        seen = pyml.Property(0, readonly=True)
        format = pyml.Property("json")

        def process(self, frame):
            self.seen += 1
            say(self.size, self.grain.name, self.format, frame.format)
'''
LINE = "videotestsrc num-buffers=1 ! {} ! fakesink"


@pytest.fixture
def named(gst):
    gst.write("elements/knobs.py", KNOBS)
    gst.environment["PYML_PATH"] = gst.folder / "elements"
    return gst


def simple(name, body="say('ran')"):
    return f"from kit import *\nclass A(pyml.Transform):\n ELEMENT = {name!r}\n def process(self, f): {body}"


def test_inspect_shows_the_class(named):
    shown = re.sub(r"\s+", " ", named.inspect("knobs"))
    for fragment in [
        "Long-name Knobs",
        "Description Turns a knob.",
        "format: { (string)GRAY8, (string)RGB }",
        "width: [ 8, 640 ]",
        "size : Kernel size flags: readable, writable",
        "Integer. Range: 1 - 99 Default: 15",
        "(2): very-fine",
        "seen : flags: readable Integer64",
    ]:
        assert fragment in shown
    assert "knobs: Knobs" in named.inspect("pyml")


def test_properties_have_plain_names_and_the_class_wins_a_clash(named):
    line = LINE.format("knobs size=3 grain=very-fine format=csv host-format=RGB")
    assert named.run(line).said == [[3, "VERY_FINE", "csv", "RGB"]]


@pytest.mark.parametrize("setting", ["size=100", "size=x", "sise=3"])
def test_a_bad_value_keeps_the_pipeline_from_starting(named, setting):
    assert named.fail(LINE.format(f"knobs {setting}"), setting.split("=")[0]).said == []


def test_properties_change_while_playing_and_read_back(named):
    program = """
        pipeline = play("appsrc name=in caps=video/x-raw,format=GRAY8,width=8,height=1 ! knobs ! appsink name=out")
        knobs = pipeline.get_by_name("knobs0").props
        for size in (5, 500, 7):
            knobs.size = size
            pipeline.get_by_name("in").emit("push-buffer", Gst.Buffer.new_wrapped(bytes(8)))
            pipeline.get_by_name("out").emit("pull-sample")
            say(["read", knobs.size, knobs.seen, int(knobs.grain)])
        say(pipeline.get_bus().pop_filtered(Gst.MessageType.WARNING).parse_warning()[0].message)
        pipeline.set_state(Gst.State.NULL)
        say(knobs.seen)
    """
    *steps, warning, seen = named.application(program).said
    assert [step[0] for step in steps[::2]] == [5, 5, 7]
    assert [step[1:] for step in steps[1::2]] == [[5, 1, 1], [5, 2, 1], [7, 3, 1]]
    assert '"size" takes an integer from 1 to 99, not 500' in warning and seen == 3


def test_added_edited_and_removed_files_show_at_once(named):
    def listed():
        return set(re.findall(r"^  (one\w*):", named.inspect("pyml"), re.MULTILINE))

    for number in range(80):
        named.write(f"elements/filler{number}.py", "raise SystemExit('never run')")
    assert listed() == set()
    for name in ("a", "m", "z"):
        path = named.write(f"elements/{name}.py", simple("one"))
        assert listed() == {"one"}
        path.write_text(simple("one_more"))
        assert listed() == {"one_more"}
        path.unlink()
        assert listed() == set()


def test_an_edit_of_the_same_length_shows_too(named):
    for name in ("aa", "bb", "cc", "dd"):
        named.write("elements/quick.py", simple(f"quick_{name}"))
        assert f"quick_{name}" in named.inspect("pyml")


def test_a_broken_module_costs_only_its_own_element_until_it_is_mended(named):
    path = named.write("elements/fragile.py", simple("fragile"))
    assert named.run(LINE.format("fragile")).said == ["ran"]

    path.write_text(simple("fragile", "def oops("))
    named.fail(LINE.format("fragile"), "SyntaxError", f"{path}, line 4")
    assert named.run(LINE.format("knobs")).said

    path.write_text(simple("fragile", "say('fixed')"))
    assert named.run(LINE.format("fragile")).said == ["fixed"]


def test_a_missing_dependency_is_named_at_the_start(named):
    named.write("elements/needy.py", "import no_such_package\n" + simple("needy"))
    assert "Long-name" in named.inspect("needy")
    named.fail(LINE.format("needy"), "No module named 'no_such_package'")


def test_a_module_that_crashes_costs_only_its_own_element(named):
    crashing = "import os\n" + simple("crash") + "\n INPUT_CAPS = os.abort()"
    named.write("elements/crash.py", crashing)
    assert named.run(LINE.format("knobs")).said


def test_sources_and_sinks_are_named_too(named):
    source = """
        from kit import *
        class Flat(pyml.Source):
            ELEMENT = "flatsrc"
            def frames(self): yield np.zeros((2, 3, 3), "u1")
        class Shape(pyml.Sink):
            ELEMENT = "shapesink"
            def process(self, frame): say(frame.array.shape)
    """
    named.write("elements/ends.py", source)
    assert named.run("flatsrc ! shapesink").said == [[2, 3, 3]]
    assert named.run(f"flatsrc ! {PROBE}").said[0]["duration"] == 33_333_333


def test_the_python_folder_of_a_plugin_path_is_searched(gst):
    gst.write("plugins/python/found.py", simple("found"))
    path = f"{gst.environment['GST_PLUGIN_PATH']}:{gst.folder}/plugins"
    for element in ("found", "pyelement module=found"):
        assert gst.run(LINE.format(element), GST_PLUGIN_PATH=path).said == ["ran"]
