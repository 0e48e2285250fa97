"""A property that is given through the launcher means the same on both backends."""

import pytest

SOURCE = "videotestsrc num-buffers=1 ! videoconvert"
CLASSES = """
    import pyml
    from kit import say
    class End(pyml.Sink):
        ELEMENT = "endsink"
        labels = pyml.Property([])
        blocksize = pyml.Property(1)
        enable_last_sample = pyml.Property(True)
        def process(self, frame):
            say(self.labels, self.blocksize, self.enable_last_sample)
    class Start(pyml.Source):
        OUTPUT_CAPS = "video/x-raw,format=RGB,width=4,height=4"
        do_timestamp = pyml.Property(False)
        def frames(self):
            say(self.do_timestamp)
            yield bytes(48)
"""
SINK = f"{SOURCE} ! pysink module=e.py class=End"


@pytest.fixture
def runner(on_either):
    on_either.write("e.py", CLASSES)
    return on_either


def test_json_may_have_spaces_in_its_text(runner):
    value = r'["traffic light","a\"b"]'
    for arguments in (
        [*SINK.split(), f"py::labels={value}"],
        [f"{SINK} py::labels='{value}'"],
        [f"{SINK} py::labels={value}"],
    ):
        result = runner.execute(["pyml-launch", "--backend", runner.backend, *arguments])
        assert result.said == [[["traffic light", 'a"b'], 1, True]]


@pytest.mark.parametrize("prefix", ["", "py::"])
def test_a_base_classs_property_is_the_hosts(runner, prefix):
    assert runner.run(f"{SINK} {prefix}blocksize=5").said == [[[], 5 if prefix else 1, True]]
    line = f"pysrc module=e.py class=Start {prefix}do-timestamp=true ! fakesink"
    assert runner.run(line).said == [bool(prefix)]


def test_a_named_sink_keeps_its_own_default(runner):
    assert runner.run(f"{SOURCE} ! endsink", PYML_PATH=runner.folder).said == [[[], 1, True]]
