"""Displays, segments and held frames, on GStreamer."""

import pytest

CLASSES = """
from kit import *

class Slow(pyml.Transform):
    def process(self, frame):
        time.sleep(0.06)

class Delay(pyml.Transform):
    KEEPS_STATE = True
    def start(self):
        self.held = []
    def process(self, frame):
        self.held.append(frame)
        return self.held.pop(0) if len(self.held) > 3 else []
    def drain(self):
        return [self.held.pop(0) for _ in list(self.held)]
"""
CAPS = "video/x-raw,format=RGB,width=32,height=24,framerate=50/1"
SLOW, DELAY = (f"pyelement name=it module=c.py class={name}" for name in ("Slow", "Delay"))
DECODED = "filesrc location=in.mp4 ! decodebin ! videoconvert"
RECORD = "queue ! mp_metasink location=out.jsonl"
DISPLAY = "queue ! videoconvert ! fakevideosink"


@pytest.fixture
def gst(gst):
    gst.write("c.py", CLASSES)
    gst.run(
        f"videotestsrc num-buffers=25 ! {CAPS} ! videoconvert ! x264enc ! mp4mux "
        "! filesink location=in.mp4"
    )
    return gst


@pytest.mark.parametrize(
    "line",
    [
        f"{DECODED} ! {SLOW} ! tee name=t t. ! {RECORD} t. ! {DISPLAY}",
        f"{DECODED} ! tee name=t t. ! {RECORD} t. ! queue ! identity sleep-time=60000 ! {DISPLAY}",
        f"{DECODED} ! m.sink_0 mp_streammux name=m ! {SLOW} ! mp_streamdemux name=d "
        f"d.src_0 ! tee name=t t. ! {RECORD} t. ! {DISPLAY}",
    ],
    ids=["after the class", "ahead of the sink", "behind a muxer"],
)
def test_a_late_display_costs_a_file_no_record(gst, line):
    gst.run(line.replace("queue", "queue max-size-buffers=1"))
    assert len((gst.folder / "out.jsonl").read_text().splitlines()) == 25


@pytest.mark.parametrize(("settings", "keeps_all"), [("", False), ("qos=false", True)])
def test_a_file_that_is_only_displayed_may_lose_frames(gst, settings, keeps_all):
    [frames] = gst.application(f"""
        pipeline = play("{DECODED} ! {SLOW} {settings} ! mp_overlay ! {DISPLAY}")
        finish(pipeline, stop=False)
        say(pipeline.get_by_name("it").get_property("hook-stats")["frames"])
        pipeline.set_state(Gst.State.NULL)
    """).said
    assert (frames == 25) == keeps_all


@pytest.mark.parametrize(
    ("element", "least_ms"), [(SLOW, 60), (DELAY, 60)], ids=["slow", "holding"]
)
def test_the_latency_of_a_live_stream_follows_the_class(gst, element, least_ms):
    [(messages, added)] = gst.application(f"""
        pipeline = play("videotestsrc is-live=true num-buffers=20 ! {CAPS} ! {element} ! fakesink")
        it, seen = pipeline.get_by_name("it"), finish(pipeline, stop=False)
        def latency(pad):
            query = Gst.Query.new_latency()
            assert pad.query(query)
            return query.parse_latency()[1]
        added = latency(it.srcpads[0]) - latency(it.sinkpads[0].get_peer())
        say(sum(one.type == Gst.MessageType.LATENCY and one.src == it for one in seen), added)
        pipeline.set_state(Gst.State.NULL)
    """).said
    assert messages > 0 and added >= least_ms * 1_000_000


@pytest.mark.parametrize("executor", ["inline", "process"])
def test_a_kept_frame_has_its_own_metas_and_flags(gst, executor):
    said = gst.application(f"""
        pipeline = play("appsrc name=in format=time caps={CAPS} ! {DELAY} executor={executor} "
                        "! fakesink name=out signal-handoffs=true")
        def note(_, buffer, __):
            say(buffer.get_reference_timestamp_meta(None).timestamp, buffer.has_flags(Gst.BufferFlags.MARKER))
        pipeline.get_by_name("out").connect("handoff", note)
        for number in range(8):
            buffer = Gst.Buffer.new_wrapped(bytes(32 * 24 * 3))
            buffer.pts, buffer.duration = number * 20_000_000, 20_000_000
            buffer.add_reference_timestamp_meta(Gst.Caps("timestamp/x-ntp"), number, 0)
            buffer.set_flags(Gst.BufferFlags.MARKER if number % 2 else 0)
            pipeline.get_by_name("in").emit("push-buffer", buffer)
        pipeline.get_by_name("in").emit("end-of-stream")
        finish(pipeline)
    """).said
    assert said == [[number, number % 2 == 1] for number in range(8)]


@pytest.mark.parametrize("executor", ["inline", "thread"])
def test_held_frames_leave_before_the_next_stream_and_the_end_of_a_segment(gst, executor):
    clip = f"videotestsrc num-buffers=5 ! {CAPS} ! c."
    joined, looped = gst.application(f"""
        def kinds(seen):
            return [item[0] for item in seen if item[0] in ("buffer", "stream-start", "segment-done")]
        pipeline = Gst.parse_launch("{clip} {clip} concat name=c ! {DELAY} executor={executor} ! fakesink name=out")
        seen = record(pipeline.get_by_name("out"))
        finish(pipeline)
        say(kinds(seen))

        import threading
        pipeline = play("{DECODED} ! {DELAY} executor={executor} ! fakesink name=out", Gst.State.PAUSED)
        seen, done = record(pipeline.get_by_name("out")), threading.Event()
        def note(_, info):
            if info.get_event().type == Gst.EventType.SEGMENT_DONE:
                done.set()
            return Gst.PadProbeReturn.OK
        pipeline.get_by_name("out").sinkpads[0].add_probe(Gst.PadProbeType.EVENT_DOWNSTREAM, note)
        flags = Gst.SeekFlags.FLUSH | Gst.SeekFlags.SEGMENT | Gst.SeekFlags.ACCURATE
        pipeline.seek(1, Gst.Format.TIME, flags, Gst.SeekType.SET, 0, Gst.SeekType.SET, Gst.SECOND // 5)
        play(pipeline)
        assert done.wait(30)
        say(kinds(seen)[-11:])
        pipeline.set_state(Gst.State.NULL)
    """).said
    assert joined == ["stream-start", *["buffer"] * 5] * 2
    assert looped == [*["buffer"] * 10, "segment-done"]


def test_a_stream_that_leaves_takes_its_instance_and_the_next_gets_a_new_one(gst):
    gst.write(
        "counter.py",
        """
        from kit import *
        import __main__ as app
        class Counter:
            INPUT_CAPS, KEEPS_STATE = "video/x-raw,format=RGB", True
            def __init__(self):
                self._widths = set()
            def g2g_process(self, buf, width, height, fmt, meta):
                self._widths.add(width)
            def g2g_eos(self):
                say("drained", *self._widths)
            def do_stop(self):
                say("stopped", *self._widths)
                app.stopped.release()
        """,
    )
    said = gst.application("""
        import threading
        stopped = threading.Semaphore(0)
        CAMERA = "videotestsrc is-live=true num-buffers=%d ! video/x-raw,format=RGB,width=%d,height=8 ! identity"
        pipeline = play(f"mp_streammux name=m ! pyelement module=counter.py ! mp_streamdemux name=d "
                        f"{CAMERA % (-1, 8)} ! m.sink_1 d.src_1 ! fakesink async=false")
        mux = pipeline.get_by_name("m")
        for width in (12, 16):
            camera, pad = Gst.parse_bin_from_description(CAMERA % (3, width), True), mux.request_pad_simple("sink_0")
            pipeline.add(camera)
            camera.srcpads[0].link(pad)
            camera.sync_state_with_parent()
            assert stopped.acquire(timeout=30)
            camera.set_state(Gst.State.NULL)
            mux.release_request_pad(pad)
        pipeline.set_state(Gst.State.NULL)
    """).said
    ends = [[hook, width] for width in (12, 16) for hook in ("drained", "stopped")]
    assert said == [*ends, ["stopped", 8]]
