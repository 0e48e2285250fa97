"""The debug log tells the story of a run, in each framework's own log."""

import re

import pytest

from tests.harness import subject

LINE = (
    "videotestsrc num-buffers=3 ! videoconvert "
    "! pyelement name=mine module=subject.py executor=thread workers=2 py::token=hunter2 ! fakesink"
)
STORY = [
    "importing subject.py in /",
    "class Subject in ",
    "running Subject: 2 Thread workers",
    "input caps, from upstream: video/x-raw",
    "output caps, the input's, since the class has no OUTPUT_CAPS: video/x-raw",
    "starting worker 1",
    "setting property token",
    "started an instance of Subject",
    "draining Subject",
    "stopping Subject: 3 frames in 3 calls, 1 dropped",
]


@pytest.fixture
def log(backend):
    body = "if self.token and frame.pts == 0: return pyml.DROP"
    backend.write("subject.py", subject("pyml", body, members="token = pyml.Property('')"))

    def run(level):
        setting = f"pyml*:{level}"
        text = backend.run(LINE, GST_DEBUG=setting, GST_DEBUG_NO_COLOR=1, G2G_DEBUG=setting).stderr
        # pyml-launch prints the command that it runs, which is not a part of the log.
        return re.sub(r"\AVIRTUAL_ENV=.*\n", "", text)

    return run


def test_level_5_has_each_decision_and_no_frame_or_property_value(log):
    text = log(5)
    assert [part for part in STORY if part not in text] == [], text
    assert "stream 0, pts" not in text and "hunter2" not in text


def test_level_6_has_each_frame_under_its_elements_name(log):
    lines = [line for line in log(6).splitlines() if "stream 0, pts" in line]
    assert [line.rsplit(": ", 1)[1] for line in lines] == ["Dropped", "Forward", "Forward"]
    assert all("mine" in line for line in lines)


def test_level_4_has_none_of_it(log):
    assert "Subject" not in log(4)


def test_an_event_is_logged_without_what_it_carries(gst):
    gst.write("subject.py", subject("pyml"))
    result = gst.application(
        """
        pipeline = play("appsrc ! pyelement name=e module=subject.py ! fakesink async=false")
        headers = Gst.Structure.new_from_string("http-headers,uri=hunter2")
        event = Gst.Event.new_custom(Gst.EventType.CUSTOM_DOWNSTREAM_STICKY, headers)
        pipeline.get_by_name("e").get_static_pad("sink").send_event(event)
        pipeline.set_state(Gst.State.NULL)
        """,
        GST_DEBUG="pyml*:6",
    )
    assert "CustomDownstreamSticky event" in result.stderr and "hunter2" not in result.stderr
