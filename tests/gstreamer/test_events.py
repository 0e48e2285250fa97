"""Seeks, gaps, lateness and live inputs."""

import numpy as np
import pytest

from tests.harness import PROBE, pictures, subject
from tests.pipelines.test_fan_in import MIXERS
from tests.pipelines.test_media import AUDIO, CAPTIONS, PAYLOAD, SECOND, WHOLE_SECONDS


def test_a_seek_flushes_and_plays_on_from_there(gst, convention):
    gst.write("subject.py", subject(convention, members="def flush(self): say('flush')"))
    program = """
        pipeline = play(
            "videotestsrc ! video/x-raw,framerate=10/1 ! pyelement module=subject.py "
            "! fakesink name=out", Gst.State.PAUSED
        )
        seen = record(pipeline.get_by_name("out"))
        kind, flags = Gst.SeekType.SET, Gst.SeekFlags.FLUSH
        pipeline.seek(1, Gst.Format.TIME, flags, kind, 2 * Gst.SECOND, kind, 2_150_000_000)
        finish(pipeline)
        say([item[:2] for item in seen])
    """
    *hooks, events = gst.application(program).said
    assert hooks == ["flush"] * (convention == "pyml")
    times = [["buffer", 2 * SECOND], ["buffer", 2_100_000_000]]
    assert events == [["flush-start"], ["flush-stop"], ["segment"], *times, ["eos"]]


def test_a_seek_drops_the_partial_window(gst):
    source = PAYLOAD["pyml"].format(caps=(AUDIO, AUDIO), body=WHOLE_SECONDS.strip())
    gst.write("subject.py", source + "    def flush(self):\n        self.held = b''\n")
    # Two buffers make the second that prerolls, and leave half a second held.
    program = """
        line = "audiotestsrc samplesperbuffer=12000 ! pyelement module=subject.py ! fakesink name=out"
        pipeline = play(line, Gst.State.PAUSED)
        seen = record(pipeline.get_by_name("out"))
        kind, flags = Gst.SeekType.SET, Gst.SeekFlags.FLUSH
        pipeline.seek(1, Gst.Format.TIME, flags, kind, 2 * Gst.SECOND, kind, 3_500_000_000)
        finish(pipeline)
        say([item[1:] for item in seen if item[0] == "buffer"])
    """
    assert gst.application(program).said == [[[2 * SECOND, SECOND], [3 * SECOND, SECOND // 2]]]


@pytest.mark.parametrize("members", ["", "OUTPUT_CAPS = 'video/x-raw,format=GRAY8'"])
def test_a_dropped_frame_leaves_a_gap_after_caps_and_segment(gst, members):
    gst.write("subject.py", subject("pyml", "return pyml.DROP", members=members))
    program = """
        pipeline = Gst.parse_launch(
            "videotestsrc num-buffers=2 ! video/x-raw,framerate=1/1 ! pyelement module=subject.py "
            "! fakesink name=out"
        )
        seen = record(pipeline.get_by_name("out"))
        finish(pipeline)
        say(seen)
    """
    gaps = [["gap", 0, SECOND], ["gap", SECOND, SECOND]]
    assert gst.application(program).said == [
        [["stream-start"], ["caps"], ["segment"], *gaps, ["eos"]]
    ]


@pytest.mark.parametrize("queue", ["", "queue !"])
def test_textoverlay_shows_a_caption_on_just_its_frames(gst, convention, queue):
    gst.write("caption.py", subject(convention, CAPTIONS[convention]))
    black = [[np.zeros((120, 160, 3), "u1")]] * 6
    gst.run(
        f"{gst.video(black, 'RGB')} ! pyelement name=c module=caption.py ! {queue} "
        f"textoverlay name=o ! filesink location=out.raw c.text_src ! {queue} o.text_sink"
    )
    drawn = [bool(pixels.any()) for [pixels] in gst.read_video("RGB", 160, 120)]
    assert drawn == [False, True, True, False, False, False]


def test_a_muxer_takes_sparse_text_beside_the_video(gst):
    members = "OUTPUT_CAPS = 'text/x-raw,format=utf8'"
    gst.write(
        "words.py", subject("pyml", "return 'late' if self.count == 90 else None", members=members)
    )
    gst.run(
        f"{gst.video(pictures.random('RGB', 16, 16, count=100), 'RGB')} ! tee name=t "
        "matroskamux name=m ! filesink location=out.mkv "
        "t. ! queue max-size-buffers=2 ! videoconvert ! jpegenc ! m. "
        "t. ! queue max-size-buffers=2 ! pyelement module=words.py ! m."
    )
    line = "filesrc location=out.mkv ! matroskademux name=d d.subtitle_0 ! pysink module=kit class=Text"
    said = gst.run(f"{line} input-caps=text/x-raw").said
    # The muxer of 1.28 writes an empty block for each gap.
    assert [text for text in said if text[0]] == [["late", 89 * 40_000_000, 40_000_000]]


SLOW = "import time; time.sleep(0.05); add_blob('seen', b'')"
PLAYER = f"{PROBE} sync=true qos=true"


def test_late_video_is_shed_and_never_passes_unseen(gst):
    gst.write("slow.py", subject("pyml", SLOW))
    line = f"videotestsrc num-buffers=30 ! video/x-raw,framerate=100/1 ! pyelement module=slow.py {{}} ! {PLAYER}"
    shed = gst.run(line.format("")).said
    assert 0 < len(shed) < 30 and all("seen" in frame["blobs"] for frame in shed)
    assert len(gst.run(line.format("qos=false")).said) == 30


def test_late_audio_is_never_shed(gst):
    gst.write("slow.py", subject("pyml", SLOW, members="INPUT_CAPS = 'audio/x-raw'"))
    line = "audiotestsrc num-buffers=15 samplesperbuffer=441 ! pyelement module=slow.py"
    assert len(gst.run(f"{line} ! pysink module=kit class=Audio sync=true qos=true").said) == 15


def test_a_live_input_that_stalls_does_not_hold_up_the_rest(gst, convention):
    gst.write("mix.py", MIXERS[convention])
    program = """
        caps = "video/x-raw,format=RGB,width=8,height=8,framerate=30/1"
        pipeline = play(
            "pyaggregator name=m module=mix.py ! appsink name=out "
            f"appsrc is-live=true format=time caps={caps} ! m.sink_0 "
            f"videotestsrc is-live=true pattern=white ! {caps} ! m.sink_1"
        )
        out = pipeline.get_by_name("out")
        assert all(out.emit("try-pull-sample", 20 * Gst.SECOND) for _ in range(5))
        pipeline.set_state(Gst.State.NULL)
    """
    assert gst.application(program).said[:5] == [[255]] * 5


def test_several_inputs_follow_a_seek(gst):
    gst.write("mix.py", MIXERS["pyml"])
    ramp = [[np.full((4, 4, 3), value, "u1")] for value in range(30)]
    chains = " ".join(f"{gst.video(ramp, 'RGB')} ! m." for _ in range(2))
    program = f"""
        pipeline = play("pyaggregator name=m module=mix.py ! fakesink name=out {chains}", Gst.State.PAUSED)
        seen = record(pipeline.get_by_name("out"))
        for seconds in (0.4, 0, 1):
            seek(pipeline, seconds)
            assert pipeline.get_state(20 * Gst.SECOND)[0] == Gst.StateChangeReturn.SUCCESS
        finish(pipeline)
        say([item[1] // 40_000_000 for item in seen if item[0] == "buffer"])
    """
    *rounds, times = gst.application(program).said
    assert times == [10, 0, 25, 26, 27, 28, 29]
    assert rounds == [[value, value] for value in [0, *times]]


def test_a_class_that_holds_audio_lets_other_branches_start(gst):
    gst.write("hold.py", PAYLOAD["pyml"].format(caps=(AUDIO, AUDIO), body="self.held += data"))
    said = gst.run(
        "audiotestsrc num-buffers=100 ! tee name=t t. ! queue ! fakesink "
        "t. ! queue ! pyelement module=hold.py ! pysink module=kit class=Audio"
    ).said
    assert said == [[102400, 0, 6_400_000_000]]


def test_a_live_input_that_lags_is_still_seen_whole(gst):
    source = "from kit import *\nclass A(pyml.Aggregator):\n def process_batch(self, frames): say([f.stream for f in frames])"
    gst.write("streams.py", source)
    live = "videotestsrc is-live=true num-buffers=15 ! queue"
    said = gst.run(
        f"pyaggregator name=m module=streams.py when-busy=wait ! {PROBE} "
        f"{live} ! identity sleep-time=60000 ! m.sink_0 {live} ! m.sink_2"
    ).said
    streams = [stream for item in said if isinstance(item, list) for stream in item]
    assert sorted(streams) == [0] * 15 + [2] * 15
    times = [item["pts"] for item in said if isinstance(item, dict)]
    assert times == sorted(set(times))


@pytest.mark.parametrize(
    "action",
    ["element.get_static_pad('sink').send_event(Gst.Event.new_eos())", "seek(pipeline, 0)"],
    ids=["eos", "seek"],
)
def test_downstream_may_end_the_stream_or_seek_from_within_a_push(gst, action):
    gst.write("subject.py", subject("pyml"))
    said = gst.application(
        f"""
        pipeline = Gst.parse_launch("videotestsrc num-buffers=12 ! pyelement name=e module=subject.py ! fakesink")
        element, seen = pipeline.get_by_name("e"), []
        def probe(pad, info):
            seen.append(info.get_buffer().pts)
            if len(seen) != 5:
                return Gst.PadProbeReturn.OK
            {action}
            return Gst.PadProbeReturn.DROP
        element.get_static_pad("src").add_probe(Gst.PadProbeType.BUFFER, probe)
        finish(pipeline)
        say(seen.count(0))
        """
    ).said
    assert said == [2 if "seek" in action else 1]


def test_an_element_with_several_inputs_is_freed_after_seeks(gst):
    said = gst.application(
        """
        pipeline = play("mp_streammux name=m ! fakesink  videotestsrc ! m.  videotestsrc ! m.", Gst.State.PAUSED)
        muxer = pipeline.get_by_name("m")
        for _ in range(3):
            seek(pipeline, 0)
            pipeline.get_state(30 * Gst.SECOND)
        pipeline.set_state(Gst.State.NULL)
        pipeline.remove(muxer)
        del pipeline
        say(muxer.__grefcount__)
        """
    ).said
    assert said == [1]
