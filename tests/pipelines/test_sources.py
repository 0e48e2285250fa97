"""Classes that start a stream."""

import time

import pytest

from tests.harness import PROBE

pytestmark = pytest.mark.application

SECOND = 1_000_000_000

COUNTERS = {
    "pyml": """
        from kit import *
        class Count(pyml.Source):
            OUTPUT_CAPS = "video/x-raw,format=RGBA,width=4,height=2,framerate=10/1"
            def frames(self):
                for index in range(6):
                    yield np.full((2, 4, 4), index, "u1")
    """,
    "g2g": """
        from kit import *
        class Count:
            OUTPUT_CAPS = "video/x-raw,format=RGBA,width=4,height=2,framerate=10/1"
            index = -1
            def g2g_produce(self, buf, width, height, fmt, meta):
                self.index += 1
                np.frombuffer(buf, "u1")[...] = self.index
                return self.index < 6
    """,
}


@pytest.mark.smoke
def test_frames_are_stamped_by_their_rate(backend, convention):
    backend.write("count.py", COUNTERS[convention])
    said = backend.run(
        f"pysrc module=count.py ! tee name=t t. ! queue ! filesink location=out.raw t. ! queue ! {PROBE}"
    ).said
    assert [(f["pts"], f["duration"]) for f in said] == [(n * 10**8, 10**8) for n in range(6)]
    assert (backend.folder / "out.raw").read_bytes() == b"".join(bytes([n]) * 32 for n in range(6))


def test_num_buffers_ends_the_stream_early(backend, convention):
    backend.write("count.py", COUNTERS[convention])
    assert len(backend.run(f"pysrc module=count.py num-buffers=2 ! {PROBE}").said) == 2


def test_drain_runs_on_a_source_that_is_cut_short(backend):
    source = COUNTERS["pyml"].replace(
        "def frames", "def drain(self): say('drain')\n            def frames"
    )
    backend.write("count.py", source)
    assert backend.run("pysrc module=count.py num-buffers=2 ! fakesink").said == ["drain"]


def test_a_live_source_keeps_to_the_clock(backend, convention):
    backend.write("count.py", COUNTERS[convention])
    began = time.monotonic()
    times = [f["pts"] for f in backend.run(f"pysrc module=count.py is-live=true ! {PROBE}").said]
    assert time.monotonic() - began >= 0.5
    assert [pts - times[0] for pts in times] == [n * 10**8 for n in range(6)]


@pytest.mark.parametrize(
    ("caps", "data"),
    [
        ("video/x-raw,format=GRAY8,width=4,height=2,framerate=100/1", "np.zeros((2, 4), 'u1')"),
        ("video/x-raw,format=GRAY8,width=4,height=2", "np.zeros((2, 4), 'u1')"),
        ("audio/x-raw,format=S16LE,rate=8000,channels=1", "bytes(160)"),
    ],
)
def test_a_live_source_that_starts_late_and_stalls_is_stamped_by_the_clock(backend, caps, data):
    source = f"""
        from kit import *
        class Stalls(pyml.Source):
            OUTPUT_CAPS = "{caps}"
            def frames(self):
                for pause in 0.2, 0, 0.5, 0.1:
                    time.sleep(pause)
                    yield {data}
        class Times(pyml.Sink):
            INPUT_CAPS = Stalls.OUTPUT_CAPS
            def process(self, frame):
                say(frame.pts / 1e9)
    """
    backend.write("stalls.py", source)
    line = "pysrc module=stalls.py class=Stalls is-live=true ! pysink module=stalls.py class=Times"
    first, second, third, fourth = backend.run(line).said
    assert 0.19 < first < second < third - 0.49 and third < fourth - 0.09


def test_audio_is_stamped_by_its_samples(backend):
    source = """
        from kit import *
        class Tone(pyml.Source):
            OUTPUT_CAPS = "audio/x-raw,format=S16LE,rate=8000,channels=2"
            def frames(self):
                yield np.zeros((4000, 2), "i2")
                yield bytes(8000 * 4)
    """
    backend.write("tone.py", source)
    said = backend.run("pysrc module=tone.py ! pysink module=kit class=Audio").said
    assert said == [[4000, 0, SECOND // 2], [8000, SECOND // 2, SECOND]]


def test_text_can_bring_its_own_times(backend):
    source = """
        import pyml
        class Lines(pyml.Source):
            OUTPUT_CAPS = "text/x-raw,format=utf8"
            def frames(self):
                yield pyml.Output("one", pts=10, duration=5)
                yield pyml.Output("two", duration=7)
    """
    backend.write("lines.py", source)
    said = backend.run("pysrc module=lines.py ! pysink module=kit class=Text").said
    assert said == [["one", 10, 5], ["two", 15, 7]]


def test_a_failing_source_fails_the_run(backend):
    backend.write("count.py", COUNTERS["pyml"].replace("index, ", "1 // (3 - index), "))
    backend.fail("pysrc module=count.py ! fakesink", "Count.frames", "ZeroDivisionError")
