"""Errors and messages name the element as the pipeline does, and the cause."""

import pytest

from tests.harness import Runner

SOURCE = "videotestsrc num-buffers=1 ! videoconvert"
CLASSES = """
    import numpy as np, pyml
    class Camera(pyml.Source):
        OUTPUT_CAPS = "video/x-raw,format=NV12,width=4,height=2"
        def frames(self):
            self.post("opened", counts={"traffic light": [1, 0.5, "a", 2**63]})
            yield 1 / 0
    class Passes(pyml.Transform):
        def process(self, frame): pass
"""
PASSES = "pyelement module=e.py class=Passes"


@pytest.fixture
def g2g(tmp_path, environment):
    runner = Runner("g2g", tmp_path, environment)
    runner.write("e.py", CLASSES)
    return runner


def test_a_source_is_named_in_its_message_and_its_error(g2g):
    result = g2g.fail("-m pysrc module=e.py class=Camera ! fakesink", "<pysrc0> Camera.frames")
    assert result.stdout.startswith("pysrc0: ") and "Hardware" not in result.stderr
    assert f'{{"traffic light":[1,0.5,"a",{2**63}]}}' in result.stdout


@pytest.mark.parametrize(("setting", "name"), [("", "pyelement1"), ("name=second", "second")])
def test_a_class_that_fails_to_load_names_its_element(g2g, setting, name):
    line = f"{SOURCE} ! {PASSES} ! pyelement module=absent.py {setting} ! fakesink"
    g2g.fail(line, f"<{name}> there is no file", f"{name} failed")


def test_a_format_that_a_sink_lacks_gets_the_cure(g2g):
    line = "pysrc module=e.py class=Camera ! pysink module=e.py class=Passes"
    g2g.fail(line, "pysrc0 offers NV12", "RGB", "such as videoconvert")


def test_the_list_misses_no_companion(g2g):
    listed = g2g.execute(["pyml-launch", "--list"]).stdout
    assert "mp_tracker" in listed and "mp_metasink (" not in listed


@pytest.mark.parametrize(("setting", "name"), [("", "filesink0"), ("name=Disk", "Disk")])
def test_an_element_of_g2gs_is_named_as_on_gstreamer(g2g, setting, name):
    g2g.fail(f"{SOURCE} ! filesink {setting} location=/dev/full", f"error in {name}:")


def test_a_caps_error_names_its_elements(g2g):
    line = f"{SOURCE} ! {PASSES} ! {PASSES} name=last ! video/x-raw,format=NV12 ! fakesink"
    g2g.fail(line, "between last and capsfilter", "pyelement0 -> last")


def test_no_converter_is_advised_between_audio_and_video(g2g):
    result = g2g.fail(f"audiotestsrc num-buffers=1 ! {PASSES} ! fakesink", "INPUT_CAPS")
    assert "such as" not in result.stderr
