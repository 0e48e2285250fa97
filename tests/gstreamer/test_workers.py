"""Workers, as an application sees them: events, seeks, queries, properties and counts."""

import pytest

from tests.harness import subject

VIDEO = "video/x-raw,format=RGB,width=8,height=8,framerate=25/1"


@pytest.fixture(params=["thread", "process"])
def executor(request):
    return request.param


def test_events_and_caps_keep_their_place(gst, executor):
    gst.write(
        "subject.py",
        subject("pyml", "time.sleep(frame.pts % 3 * 0.01)\nif frame.pts == 4: return pyml.DROP"),
    )
    said = gst.application(
        f"""
        pipeline = play("pyelement name=e module=subject.py executor={executor} workers=3 ! fakesink name=s async=false")
        seen = record(pipeline.get_by_name("s"))
        pad = pipeline.get_by_name("e").get_static_pad("sink")
        def caps(width):
            pad.send_event(Gst.Event.new_caps(Gst.Caps.from_string(f"video/x-raw,format=RGB,width={{width}},height=1")))
        def frames(width, *times):
            for pts in times:
                buffer = Gst.Buffer.new_wrapped(bytes(3 * width))
                buffer.pts = pts
                assert pad.chain(buffer) == Gst.FlowReturn.OK
        segment = Gst.Segment()
        segment.init(Gst.Format.TIME)
        pad.send_event(Gst.Event.new_stream_start("one"))
        caps(4)
        pad.send_event(Gst.Event.new_segment(segment))
        frames(4, 1, 2)
        pad.send_event(Gst.Event.new_custom(Gst.EventType.CUSTOM_DOWNSTREAM, Gst.Structure.new_empty("mark")))
        frames(4, 3, 4, 5)
        caps(8)
        frames(8, 6, 8)
        pad.send_event(Gst.Event.new_gap(9, 1))
        frames(8, 11)
        pad.send_event(Gst.Event.new_eos())
        finish(pipeline)
        say([one[1] if one[0] == "buffer" else one[0] for one in seen])
        """
    ).said
    assert said == [
        [
            *["stream-start", "caps", "segment", 1, 2, "custom-downstream", 3, "gap", 5],
            *["caps", 6, 8, "gap", 11, "eos"],
        ]
    ]


@pytest.mark.parametrize("seed", range(2))
def test_after_any_seeks_every_frame_leaves_once_or_is_dropped(gst, executor, seed):
    crash = "os._exit(1)" if executor == "process" else "1 / 0"
    gst.write(
        "subject.py",
        f"""
        from kit import *
        class Subject(pyml.Transform):
            def process_batch(self, frames):
                numbers = [frame.pts // 40_000_000 for frame in frames]
                time.sleep(numbers[0] % 5 * 0.002)
                if 37 in numbers:
                    {crash}
                for frame, number in zip(frames, numbers):
                    frame.array[...] = number
                return [None if number % 11 else pyml.DROP for number in numbers]
        """,
    )
    (rounds,) = gst.application(
        f"""
        import random, time
        chance = random.Random({seed})
        settings = f"workers={{chance.randint(1, 3)}} max-batch={{chance.choice([1, 3])}} on-error=drop qos=false"
        pipeline = play(f"videotestsrc ! {VIDEO} ! pyelement module=subject.py executor={executor} {{settings}} "
                        "! fakesink name=s signal-handoffs=true", Gst.State.PAUSED)
        sink = pipeline.get_by_name("s")
        seen, wrong = record(sink), []
        sink.connect("handoff", lambda _, one, __: one.extract_dup(0, 1)[0] == one.pts // 40_000_000 or wrong.append(one.pts))
        def go(start):
            flags, kind = Gst.SeekFlags.FLUSH, Gst.SeekType.SET
            assert pipeline.seek(1.0, Gst.Format.TIME, flags, kind, start * 40_000_000, kind, 60 * 40_000_000)
        for _ in range(12):
            go(chance.randrange(50))
            pipeline.set_state(chance.choice([Gst.State.PLAYING, Gst.State.PAUSED]))
            time.sleep(chance.random() * 0.03)
        go(20)
        pipeline.get_state(30 * Gst.SECOND)
        pipeline.set_state(Gst.State.PLAYING)
        while seen[-1] != ["eos"]:
            time.sleep(0.01)
        pipeline.set_state(Gst.State.NULL)
        assert not wrong
        rounds = [[]]
        for kind, *times in seen:
            if kind == "flush-stop":
                rounds.append([])
            elif times:
                rounds[-1].append([kind, times[0] // 40_000_000])
        say(rounds)
        """
    ).said
    for left in filter(None, rounds):
        assert [number for _, number in left] == list(range(left[0][1], left[0][1] + len(left)))
    assert [number for _, number in rounds[-1]][:40] == list(range(20, 60))
    gaps = {number for kind, number in rounds[-1] if kind == "gap"}
    assert {22, 33, 37, 44, 55} <= gaps <= {22, 33, 35, 36, 37, 38, 39, 44, 55}


def test_a_seek_flushes_every_worker(gst, executor):
    gst.write("subject.py", subject("pyml", members="def flush(self): say('flush')"))
    result = gst.application(
        f"""
        pipeline = play("videotestsrc ! pyelement module=subject.py executor={executor} workers=3 ! fakesink", Gst.State.PAUSED)
        seek(pipeline, 1)
        pipeline.get_state(30 * Gst.SECOND)
        pipeline.set_state(Gst.State.NULL)
        """
    )
    assert result.said == ["flush"] * 3


def test_a_slow_consumer_holds_the_source_back(gst):
    gst.write("subject.py", subject("pyml"))
    result = gst.application(
        """
        pipeline = Gst.parse_launch("videotestsrc num-buffers=40 ! pyelement name=e module=subject.py workers=2 "
                                    "! identity name=slow sleep-time=5000 ! fakesink")
        held = frames_between(pipeline.get_by_name("e").sinkpads[0], pipeline.get_by_name("slow").sinkpads[0])
        finish(pipeline)
        say(len(held), max(held))
        """
    )
    [[count, most]] = result.said
    assert count == 40 and most <= 5


def test_the_time_that_frames_are_held_is_in_the_latency(gst):
    gst.write("subject.py", subject("pyml", members="def process_batch(self, frames): pass"))
    result = gst.application(
        f"""
        for settings in ["", "workers=2 max-batch=3 max-batch-wait=70"]:
            pipeline = play(f"videotestsrc is-live=true ! {VIDEO} ! pyelement name=e module=subject.py {{settings}} ! fakesink")
            pipeline.get_state(30 * Gst.SECOND)
            query = Gst.Query.new_latency()
            assert pipeline.get_by_name("e").get_static_pad("src").query(query)
            say(query.parse_latency()[1] // Gst.MSECOND)
            pipeline.set_state(Gst.State.NULL)
        """
    )
    assert result.said[1] - result.said[0] == 2 * 3 * 40 + 70


def test_properties_go_to_every_worker_and_posts_and_values_come_back(gst, executor):
    members = "word = pyml.Property('old')\nlast = pyml.Property('', readonly=True)"
    body = "time.sleep(0.01); self.last = self.word\nself.post('seen', word=self.word, by=f'{os.getpid()} {id(self)}')"
    gst.write("subject.py", subject("pyml", body, members=members))
    result = gst.application(
        f"""
        pipeline = play("videotestsrc ! pyelement name=e module=subject.py executor={executor} workers=2 ! fakesink")
        child = pipeline.get_by_name("e").get_child_by_name("py")
        def hear_both(word):
            workers = set()
            while len(workers) < 2:
                posted = pipeline.get_bus().timed_pop_filtered(30 * Gst.SECOND, Gst.MessageType.ELEMENT)
                fields = posted.get_structure()
                if fields.get_string("word") == word:
                    workers.add(fields.get_string("by"))
        hear_both("old")
        child.set_property("word", "new")
        say(child.get_property("word"))
        hear_both("new")
        pipeline.set_state(Gst.State.NULL)
        say(child.get_property("last"))
        """
    )
    assert result.said == ["new", "new"]


def test_hook_stats_count_the_run(gst, executor):
    body = "time.sleep(0.01)\nassert self.count != 2\nif self.count == 3: return pyml.DROP"
    gst.write("subject.py", subject("pyml", body))
    (stats,) = gst.application(
        f"""
        pipeline = play("videotestsrc num-buffers=10 ! pyelement name=e module=subject.py executor={executor} on-error=drop ! fakesink")
        finish(pipeline)
        stats = pipeline.get_by_name("e").get_property("hook-stats")
        names = set(map(stats.nth_field_name, range(stats.n_fields()))) - {{"streams"}}
        say({{name: stats.get_value(name) for name in names}})
        """
    ).said
    counts = [stats[name] for name in ("calls", "frames", "drops", "errors", "copies")]
    assert counts == [10, 10, 2, 1, 0]
    assert 9.5 < stats["p50-ms"] <= stats["p95-ms"] <= stats["p99-ms"] and stats["total-ms"] >= 100


def test_a_pipeline_that_is_stopped_during_a_hook_runs_again(gst, executor):
    gst.write("subject.py", subject("pyml", "touch(f'at-work-{self.count}'); time.sleep(0.2)"))
    result = gst.application(
        f"""
        from kit import wait_for
        pipeline = play("videotestsrc num-buffers=3 ! pyelement module=subject.py executor={executor} ! videoconvert ! fakesink name=s")
        wait_for("at-work-2")
        pipeline.set_state(Gst.State.READY)
        seen = record(pipeline.get_by_name("s"))
        finish(pipeline)
        say([one[0] for one in seen])
        """
    )
    assert result.said == [["stream-start", "caps", "segment", *["buffer"] * 3, "eos"]]


def test_an_event_stays_behind_its_frame_with_several_inputs(gst, executor):
    gst.write(
        "subject.py", subject("pyml", members="def process_batch(self, frames): time.sleep(0.02)")
    )
    result = gst.application(
        f"""
        pipeline = Gst.parse_launch("pyaggregator name=m module=subject.py executor={executor} ! fakesink name=s "
                                    "videotestsrc name=a num-buffers=3 ! m. videotestsrc num-buffers=3 ! m.")
        def mark(pad, info):
            if info.get_buffer().pts:
                pad.push_event(Gst.Event.new_custom(Gst.EventType.CUSTOM_DOWNSTREAM, Gst.Structure.new_empty("mark")))
            return Gst.PadProbeReturn.OK
        pipeline.get_by_name("a").get_static_pad("src").add_probe(Gst.PadProbeType.BUFFER, mark)
        seen = record(pipeline.get_by_name("s"))
        finish(pipeline)
        say([one[0] for one in seen][3:])
        """
    )
    assert result.said == [[*["buffer", "custom-downstream"] * 2, "buffer", "eos"]]
