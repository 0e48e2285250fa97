"""Cameras that join, leave and misbehave while `streammux` plays, and changes of rate."""

import pytest

PRELUDE = """
import collections, time
CAMERA = "videotestsrc is-live=true ! video/x-raw,format=RGB,width=16,height=8,framerate=50/1"
MIDDLE = "pyml_streammux name=m ! pyelement module=model.py ! pyml_streamdemux name=d"
pipeline = Gst.parse_launch(MIDDLE)
muxer, demuxer, cameras = pipeline.get_by_name("m"), pipeline.get_by_name("d"), {}

def add(n):
    source = Gst.parse_bin_from_description(f"{CAMERA} ! identity", True)
    sink = Gst.parse_launch("fakesink async=false sync=true")
    pipeline.add(source), pipeline.add(sink)
    cameras[n] = source, sink, record(sink)
    demuxer.request_pad_simple(f"src_{n}").link(sink.get_static_pad("sink"))
    # Batches that know nothing of this stream pass while its sink is not running.
    wait(*(other for other in cameras if other != n))
    sink.sync_state_with_parent()
    source.get_static_pad("src").link(muxer.request_pad_simple(f"sink_{n}"))
    source.sync_state_with_parent()

def remove(n):
    source, sink, _ = cameras.pop(n)
    for element in source, sink:
        element.set_state(Gst.State.NULL)
        wait(*cameras)
    muxer.release_request_pad(muxer.get_static_pad(f"sink_{n}"))
    demuxer.release_request_pad(demuxer.get_static_pad(f"src_{n}"))
    pipeline.remove(source), pipeline.remove(sink)

def until(condition):
    deadline = time.monotonic() + 20
    while not condition():
        trouble = pipeline.get_bus().timed_pop_filtered(Gst.MSECOND, Gst.MessageType.ERROR)
        assert not trouble, trouble.parse_error()
        assert time.monotonic() < deadline

def kinds(n):
    return collections.Counter(item[0] for item in cameras[n][2])

def wait(*streams, count=5):
    wanted = {n: kinds(n)["buffer"] + count for n in streams}
    until(lambda: all(kinds(n)["buffer"] >= wanted[n] for n in streams))

play(pipeline)
add(0), add(1), wait(0, 1)
"""
MODEL = """
    from kit import *
    class Model(pyml.Transform):
        def process_batch(self, frames):
            time.sleep(0.005)
"""


def run(gst, *steps):
    gst.write("model.py", MODEL)
    return gst.application("\n".join([PRELUDE, *steps, "pipeline.set_state(Gst.State.NULL)"])).said


def test_cameras_join_and_leave_with_no_false_end(gst):
    again = "remove(1), add(1), wait(0, 1), say(kinds(0)['eos'] + kinds(1)['eos'])"
    last = "remove(0), remove(1), add(7), wait(7), say(kinds(7)['eos'])"
    assert run(gst, *[again] * 3, last) == [0] * 4


def test_a_camera_that_has_ended_can_start_again(gst):
    said = run(
        gst,
        "cameras[1][0].send_event(Gst.Event.new_eos()), until(lambda: kinds(1)['eos'])",
        "for it in cameras[1][1::-1]: it.set_state(Gst.State.NULL), it.sync_state_with_parent()",
        "wait(0, 1), say(kinds(0)['eos'], kinds(1)['eos'])",
    )
    assert said == [[0, 1]]


@pytest.mark.parametrize("seconds", [1, 3600])
def test_every_stream_continues_when_ones_time_jumps_and_jumps_back(gst, seconds):
    jump = "cameras[1][0].get_static_pad('src').set_offset({} * Gst.SECOND), wait(0, 1, count=30)"
    assert run(gst, jump.format(seconds), jump.format(0), "say(kinds(0)['segment'])") == [1]


def test_a_camera_that_is_flushed_and_released_flushes_no_other(gst):
    flush = "muxer.get_static_pad('sink_1').send_event(Gst.Event.new_flush_start()), wait(0)"
    assert run(gst, flush, "remove(1), wait(0), say(kinds(0)['flush-start'])") == [0]


@pytest.mark.parametrize(
    "middle",
    [
        "pyaggregator module=model.py",
        "pyml_streammux ! pyelement module=model.py ! pyml_streamdemux",
    ],
)
def test_an_instant_rate_change_reaches_the_sink(gst, middle):
    gst.write("model.py", MODEL.replace("Transform", "Aggregator"))
    gst.run(
        "videotestsrc num-buffers=50 ! video/x-raw,format=I420 ! x264enc "
        "! mp4mux ! filesink location=in.mp4"
    )
    program = f"""
        line = "filesrc location=in.mp4 ! qtdemux ! avdec_h264 ! videoconvert"
        line += " ! {middle} ! fakesink name=end sync=true"
        pipeline = play(line, Gst.State.PAUSED)
        seen = record(pipeline.get_by_name("end"))
        play(pipeline).get_state(30 * Gst.SECOND)
        flags, unchanged = Gst.SeekFlags.INSTANT_RATE_CHANGE, Gst.SeekType.NONE
        assert pipeline.seek(4, Gst.Format.TIME, flags, unchanged, 0, unchanged, 0)
        finish(pipeline)
        say(["instant-rate-change"] in seen)
    """
    assert gst.application(program).said == [True]
