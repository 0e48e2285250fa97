"""`streammux` and `streamdemux` as GStreamer elements."""

import pytest

from tests.harness import PROBE, subject

MS = 1_000_000
MODEL = """
    from kit import *
    class Model(pyml.Transform):
        def process_batch(self, frames):
            for frame in frames:
                frame.add_classification(f"{frame.stream} of {len(frames)}")
        def flush(self):
            say("flush")
"""
HOST = "pyelement name=host module=model.py"


def source(count=-1, rate=25, width=16, options=""):
    caps = f"video/x-raw,width={width},height=8,framerate={rate}/1"
    return f"videotestsrc num-buffers={count} {options} ! {caps}"


def line(sources, sinks, between=HOST, demuxer=""):
    words = [f"pyml_streammux name=m ! {between} ! pyml_streamdemux name=d {demuxer}"]
    words += [f"{chain} ! m.sink_{index}" for index, chain in enumerate(sources)]
    return " ".join(words + [f"d.src_{index} ! {chain}" for index, chain in enumerate(sinks)])


PROBES = [f"{PROBE} py::tag={index}" for index in range(2)]
SINKS = [f"fakesink name=sink{index}" for index in range(2)]


@pytest.fixture(autouse=True)
def model(gst):
    gst.write("model.py", MODEL)


def summary(said, index):
    own = [frame for frame in said if frame["tag"] == str(index)]
    return [(frame["pts"] // MS, frame["size"][0], frame["classes"][0][0]) for frame in own]


def test_streams_of_different_rates_are_batched_by_time(gst):
    said = gst.run(line([source(2, 5, 32), source(4, 10)], PROBES)).said
    assert summary(said, 0) == [(0, 32, "0 of 2"), (200, 32, "0 of 2")]
    batches = ["1 of 2", "1 of 1"] * 2
    assert summary(said, 1) == [(n * 100, 16, batch) for n, batch in enumerate(batches)]


@pytest.mark.parametrize("late", [source(0), source(1, options="timestamp-offset=5000000000")])
def test_a_stream_that_is_empty_or_starts_late_holds_no_other_up(gst, late):
    said = gst.run(line([source(50), late], PROBES)).said
    assert len(summary(said, 0)) == 50
    assert summary(said, 1) == [(5000, 16, "1 of 1")] * ("offset" in late)


def test_each_stream_negotiates_with_its_own_consumer(gst):
    gst.write("any.py", subject("pyml", format=None, members="READS_PIXELS = False"))
    sinks = [f"video/x-raw,format={name} ! {PROBE} py::tag={name}" for name in ("NV12", "GRAY8")]
    said = gst.run(line([source(1)] * 2, sinks, "queue ! pyelement module=any.py ! queue")).said
    assert sorted(frame["format"] for frame in said) == ["GRAY8", "NV12"]


def test_a_change_of_size_stays_on_its_stream(gst):
    joined = f"{source(1)} ! c. {source(1, width=32)} ! c. concat name=c"
    said = gst.run(line([joined, source(2)], PROBES)).said
    assert [[size for _, size, _ in summary(said, n)] for n in range(2)] == [[16, 32], [16, 16]]


def test_pads_need_no_names(gst):
    chains = f"{source(2)} ! mp_streammux name=m {source(2)} ! m. m. ! {HOST}"
    said = gst.run(f"{chains} ! mp_streamdemux name=d d. ! {PROBES[0]} d. ! {PROBES[1]}").said
    assert [summary(said, n)[1] for n in range(2)] == [(40, 16, "0 of 2"), (40, 16, "1 of 2")]


def test_an_element_that_would_misread_a_batch_refuses_it(gst):
    gst.fail(line([source(1)], ["fakesink"], "videoconvert"), "could not link")


def test_a_stream_that_the_class_does_not_take_is_named(gst):
    program = f"""
        pipeline = play({line(["appsrc name=gray format=time"], ["fakesink"])!r})
        gray = pipeline.get_by_name("gray")
        gray.props.caps = Gst.Caps("video/x-raw,format=GRAY8,width=4,height=4")
        gray.emit("push-buffer", Gst.Buffer.new_wrapped(bytes(16)))
        error = pipeline.get_bus().timed_pop_filtered(30 * Gst.SECOND, Gst.MessageType.ERROR)
        say(error.parse_error()[0].message)
        pipeline.set_state(Gst.State.NULL)
    """
    [text] = gst.application(program).said
    assert "Model takes" in text and "GRAY8" in text


@pytest.mark.parametrize(
    ("inputs", "outputs", "warning"), [(2, 1, "there is no src_1"), (1, 2, "has no sink_1")]
)
def test_a_pad_with_no_partner_is_reported(gst, inputs, outputs, warning):
    program = f"""
        pipeline = Gst.parse_launch({line([source(30)] * inputs, SINKS[:outputs])!r})
        seen = record(pipeline.get_by_name("sink0"))
        warnings = [m for m in finish(pipeline) if m.type == Gst.MessageType.WARNING]
        texts = [message.parse_warning()[0].message for message in warnings]
        say(sum(item[0] == "buffer" for item in seen), texts)
    """
    [[count, [text]]] = gst.application(program).said
    assert count == 30 and warning in text


def test_an_output_that_has_had_enough_stops_no_other(gst):
    sinks = [f"identity eos-after=2 ! {PROBES[0]}", PROBES[1]]
    assert len(summary(gst.run(line([source(40)] * 2, sinks)).said, 1)) == 40


def test_no_pixel_is_copied(gst):
    body = "say(self.__class__.__module__, frame.array.ctypes.data)"
    for name in ("before", "during", "after"):
        gst.write(f"{name}.py", subject("pyml", body))
    before, after = "pyelement module=before.py", "pyelement module=after.py ! fakesink"
    between = "queue ! pyelement module=during.py ! queue"
    said = gst.run(line([f"{source(3)} ! {before}"] * 2, [after] * 2, between)).said
    addresses = {}
    for name, address in said:
        addresses.setdefault(name, []).append(address)
    first, second, third = map(sorted, addresses.values())
    assert len(first) == 6 and first == second == third


def test_a_class_after_a_tee_leaves_the_other_branch_alone(gst):
    gst.write("mark.py", subject("pyml", "frame.array[...] = 7; add_box('cat', 1, 1, 1, 1)"))
    gst.write("look.py", subject("pyml", "say(int(frame.array.max()), len(frame.detections))"))
    other = "t. ! queue ! pyelement module=look.py ! fakesink"
    between = "tee name=t ! pyelement module=mark.py"
    black = source(5, options="pattern=black")
    assert gst.run(f"{line([black] * 2, SINKS, between)} {other}").said == [[0, 0]] * 10


@pytest.mark.parametrize("how", ["", "workers=2"])
def test_a_seek_moves_every_stream(gst, how):
    sources = [source(rate=25), source(rate=10)]
    program = f"""
        pipeline = Gst.parse_launch({line(sources, SINKS, f"{HOST} {how}")!r})
        seen = [record(pipeline.get_by_name(f"sink{{index}}")) for index in range(2)]
        play(pipeline, Gst.State.PAUSED)
        for start in (9, 1, 4, 2):
            flags, exact = Gst.SeekFlags.FLUSH, Gst.SeekType.SET
            stop = start * Gst.SECOND + 390_000_000
            assert pipeline.seek(1, Gst.Format.TIME, flags, exact, start * Gst.SECOND, exact, stop)
            play(pipeline, Gst.State.PAUSED)
        finish(pipeline)
        say(seen)
    """
    *flushes, seen = gst.application(program).said
    assert len(flushes) == (8 if how else 4)
    for items, step in zip(seen, (40, 100), strict=True):
        assert items.count(["flush-stop"]) == 4
        since = items[len(items) - items[::-1].index(["flush-stop"]) :]
        times = [item[1] // MS for item in since if item[0] == "buffer"]
        assert times[: 400 // step] == list(range(2000, 2400, step))
        assert since.count(["segment"]) == 1 and since[-1] == ["eos"]


def test_segment_seeks_loop_every_stream(gst):
    program = f"""
        pipeline = play({line([source(rate=50), source(rate=10)], SINKS)!r}, Gst.State.PAUSED)
        seen = [record(pipeline.get_by_name(f"sink{{index}}")) for index in range(2)]
        def loop(flags):
            exact = Gst.SeekType.SET
            assert pipeline.seek(1, Gst.Format.TIME, flags, exact, 0, exact, 390_000_000)
        loop(Gst.SeekFlags.FLUSH | Gst.SeekFlags.SEGMENT)
        play(pipeline)
        for flags in [Gst.SeekFlags.SEGMENT] * 8 + [Gst.SeekFlags.NONE]:
            bus = pipeline.get_bus()
            assert bus.timed_pop_filtered(30 * Gst.SECOND, Gst.MessageType.SEGMENT_DONE)
            loop(flags)
        finish(pipeline)
        say([sum(item[:2] == ["buffer", 300_000_000] for item in items) for items in seen])
    """
    assert gst.application(program).said == ["flush", [10, 10]]


def test_a_short_stream_ends_at_once_and_a_pipeline_runs_again(gst):
    program = f"""
        pipeline = Gst.parse_launch({line([source(1), source(40)], SINKS)!r})
        seen = record(pipeline.get_by_name("sink0"))
        import threading
        ended = threading.Semaphore(0)
        def at_eos(element, act):
            def probe(_, info):
                if info.get_event().type == Gst.EventType.EOS:
                    act()
                return Gst.PadProbeReturn.OK
            pad = pipeline.get_by_name(element).get_static_pad("sink")
            pad.add_probe(Gst.PadProbeType.EVENT_DOWNSTREAM, probe)
        at_eos("sink0", ended.release)
        at_eos("d", lambda: say(ended.acquire(timeout=20)))
        for _ in range(2):
            finish(pipeline)
            say([item[0] for item in seen])
            seen.clear()
    """
    events = ["stream-start", "caps", "segment", "buffer", "eos"]
    assert gst.application(program).said == [True, events] * 2


def test_a_stalled_consumer_holds_the_sources_back_and_loses_nothing(gst):
    sinks = [f"{SINKS[0]} async=false", f"identity sleep-time=1000 ! {SINKS[1]} async=false"]
    program = f"""
        import time
        pipeline = Gst.parse_launch({line([source(200)] * 2, sinks, HOST, "max-queue-size=3")!r})
        fed = record(pipeline.get_by_name("m"), "sink_0")
        seen = [record(pipeline.get_by_name(f"sink{{index}}")) for index in range(2)]
        count = lambda items: sum(item[0] == "buffer" for item in items)
        pad = pipeline.get_by_name("d").get_static_pad("src_1")
        held = frames_between(pipeline.get_by_name("m").get_static_pad("sink_0"), pad.get_peer())
        stall = Gst.PadProbeType.BLOCK | Gst.PadProbeType.BUFFER
        probe = pad.add_probe(stall, lambda *_: Gst.PadProbeReturn.OK)
        play(pipeline)
        while count(fed) < 7:
            time.sleep(0.01)
        pad.remove_probe(probe)
        finish(pipeline)
        say(max(held))
        say([count(items) for items in seen])
    """
    assert gst.application(program).said == [7, [200, 200]]


def test_a_live_input_that_is_silent_holds_no_other_up(gst):
    silent = "appsrc is-live=true format=time"
    sinks = [SINKS[0], "fakesink async=false"]
    program = f"""
        import time
        pipeline = Gst.parse_launch({line([source(options="is-live=true"), silent], sinks)!r})
        seen = record(pipeline.get_by_name("sink0"))
        play(pipeline)
        while sum(item[0] == "buffer" for item in seen) < 5:
            time.sleep(0.01)
        query = Gst.Query.new_latency()
        assert pipeline.get_by_name("d").get_static_pad("src_0").query(query)
        say(*query.parse_latency()[:2])
        pipeline.set_state(Gst.State.NULL)
    """
    assert gst.application(program).said == [[True, 90 * MS]]


def test_an_output_can_leave_and_come_back_while_the_streams_run(gst):
    program = f"""
        import time
        pipeline = Gst.parse_launch({line([source()] * 2, SINKS)!r})
        demuxer, sink = pipeline.get_by_name("d"), pipeline.get_by_name("sink1")
        seen = [record(pipeline.get_by_name("sink0")), record(sink)]
        def wait(items):
            wanted = len(items) + 30
            while len(items) < wanted:
                time.sleep(0.01)
        play(pipeline)
        for _ in range(5):
            wait(seen[1])
            demuxer.release_request_pad(demuxer.get_static_pad("src_1"))
            wait(seen[0])
            assert demuxer.link_pads("src_1", sink, "sink")
        say(pipeline.get_bus().pop_filtered(Gst.MessageType.ERROR) is None)
        pipeline.set_state(Gst.State.NULL)
    """
    assert gst.application(program).said == [True]


def test_lateness_is_reported_to_its_own_source_alone(gst):
    sources = [source(options=f"name=source{index}") for index in range(2)]
    displays = [f"{sink} qos=true" for sink in SINKS]
    program = f"""
        pipeline = play({line(sources, displays)!r}, Gst.State.PAUSED)
        for name in ("source0", "source1"):
            def note(_, info, name=name):
                say(name, Gst.EventType.get_name(info.get_event().type))
                return Gst.PadProbeReturn.OK
            pad = pipeline.get_by_name(name).get_static_pad("src")
            pad.add_probe(Gst.PadProbeType.EVENT_UPSTREAM, note)
        late = Gst.Event.new_qos(Gst.QOSType.UNDERFLOW, 2.0, 1000, 0)
        pipeline.get_by_name("d").get_static_pad("src_1").send_event(late)
        pipeline.set_state(Gst.State.NULL)
    """
    assert gst.application(program).said == [["source1", "qos"]]
