"""Which boxes `process_objects` gets, and which answers the others carry."""

import pytest

import pyml
from pyml.testing import Harness
from tests.objects.test_attributes import BLACK, PROBE, Same

FRAME = 40_000_000


class Counter(pyml.Transform):
    """Numbers its visits. A box with a score of 0 gets no answer."""

    WRITES_PIXELS = False

    def start(self):
        self.calls, self.visits = [], 0

    def process_objects(self, frame, objects):
        assert objects and all(any(box is it for it in frame.detections) for box in objects)
        self.calls.append([box.label for box in objects])
        for box in objects:
            self.visits += 1
            if box.score:
                box.attributes["visit"] = self.visits


def box(track=1, label="car", x=10, side=20, score=1, **attributes):
    return pyml.Detection(label, x, 10, side, side, score, track, attributes=attributes)


def push(harness, *frames, start=0):
    """Takes each frame's boxes. Returns their attributes as they leave."""
    inputs = [harness.frame(BLACK, pts=(start + n) * FRAME) for n in range(len(frames))]
    for frame, boxes in zip(inputs, frames, strict=True):
        frame.detections = boxes
    return [[box.attributes for box in frame.detections] for frame in harness.push(*inputs)]


def visits(*frames, **properties):
    with Harness(Counter, **properties) as harness:
        return [[one.get("visit") for one in boxes] for boxes in push(harness, *frames)]


def test_it_gets_the_boxes_of_its_labels_and_size_and_is_not_called_for_none():
    labels = ["car", "carrot", "traffic light", "car_id_3"]
    boxes = [box(None, label) for label in labels] + [pyml.Detection("car", 0, 0, 99, 19)]
    with Harness(Counter, object_labels="car, traffic light,", object_min_size=20) as harness:
        assert len(push(harness, [], boxes, boxes[1:2], boxes[:1])) == 4
        assert harness.instance.calls == [["car", "traffic light", "car_id_3"], ["car"]]


def test_by_default_every_box_is_visited_on_every_frame():
    assert visits([box(), box(2)], [box()], [box(score=0)]) == [[1, 2], [3], [None]]


def test_each_track_has_its_own_turns_and_a_box_with_no_track_is_always_due():
    frames = [[box(1)]] + [[box(2), box(1)]] * 4 + [[box(None)]] * 2
    assert visits(*frames, object_interval=3) == [[1], [2, 1], [2, 1], [2, 3], [4, 3], [5], [6]]


def test_once_is_again_with_no_answer_and_at_twice_the_area():
    frames = [[box(score=0)]] * 2 + [[box(side=side)] for side in (20, 28, 29, 10, 41, 42)]
    assert visits(*frames, object_interval=0) == [[None], [None], [3], [3], [4], [4], [4], [5]]


def test_a_track_waits_until_it_is_large_enough_and_keeps_its_answer_when_it_shrinks():
    frames = [[box(side=side)] for side in (5, 20, 5)]
    assert visits(*frames, object_interval=0, object_min_size=10) == [[None], [1], [1]]


def test_only_what_the_visit_set_is_carried():
    with Harness(Counter, object_interval=0) as harness:
        found = push(harness, [box(zones="door", visit=-1)], [box(visit=-2)], [box(zones="bay")])
    assert found == [
        [{"zones": "door", "visit": 1}],
        [{"visit": 1}],
        [{"zones": "bay", "visit": 1}],
    ]


def test_an_answer_outlasts_a_short_absence_and_goes_with_its_track():
    assert visits([box()], *[[]] * 70, [box()], object_interval=0)[-1] == [1]
    assert visits([box()], *[[]] * 80, [box()], object_interval=0)[-1] == [2]


def test_an_answer_reaches_the_next_frame_of_a_time_lapse():
    with Harness(Counter, "video/x-raw,format=RGB,framerate=1/5", object_interval=0) as harness:
        frames = [harness.frame(BLACK, pts=n * 5 * 10**9) for n in range(3)]
        for frame in frames:
            frame.detections = [box()]
        assert [it.detections[0].attributes for it in harness.push(*frames)] == [{"visit": 1}] * 3


def test_an_id_that_is_reused_after_a_gap_in_the_stream_gets_its_own_answer():
    with Harness(Counter, object_interval=0) as harness:
        push(harness, [box()])
        assert push(harness, [box()], start=100) == [[{"visit": 2}]]


@pytest.mark.parametrize(("end", "start"), [("flush", 101), ("drain", 101), (None, 0)])
def test_a_seek_an_end_or_another_clip_forgets_every_track(end, start):
    with Harness(Counter, object_interval=0) as harness:
        push(harness, [box()], start=100)
        if end:
            getattr(harness, end)()
        assert push(harness, [box()], start=start) == [[{"visit": 2}]]


def test_two_objects_with_one_id_never_share_an_answer():
    car, person = box(), box(label="person", x=200)
    assert visits([car, person], [person, car], object_interval=0) == [[1, 2], [2, 1]]
    assert visits([car], [person], object_interval=0) == [[1], [2]]
    assert visits([car], [car, box(x=99)], object_interval=0) == [[1], [2, 3]]


def test_a_track_keeps_its_answer_when_its_label_changes():
    frames = [[box(label=label)] for label in ("car", "truck", "car")]
    assert visits(*frames, object_interval=0, object_labels="car") == [[1]] * 3


def test_the_hook_may_rename_reorder_and_add_boxes_and_sees_the_answers_of_the_others():
    class Editor(pyml.Transform):
        def process_objects(self, frame, objects):
            self.seen = [dict(one.attributes) for one in frame.detections]
            for one in objects:
                one.label, one.attributes["id"] = "taxi", one.track_id
                frame.add_detection("plate", 12, 12, 4, 4, parent=one)
            frame.detections.reverse()

    with Harness(Editor, object_interval=0) as harness:
        found = push(harness, [box(1), box(2)], [box(1), box(3)], [box(3), box(2), box(1)])
        assert harness.instance.seen == [{"id": 1}, {}]
    assert found[2] == [{"id": 3}, {"id": 2}, {"id": 1}]


def test_a_sink_and_a_class_with_an_output_of_its_own_visit_once_too():
    class Reader(pyml.Transform):
        OUTPUT_CAPS = "text/x-raw,format=utf8"

        def process_objects(self, frame, objects):
            objects[0].attributes["read"] = True
            return f"track {objects[0].track_id}"

    class End(pyml.Sink):
        start, process_objects = Counter.start, Counter.process_objects

    frames = [Harness(Same).frame(BLACK) for _ in range(3)]
    for frame, track in zip(frames, (1, 1, 2), strict=True):
        frame.detections = [box(track)]
    said = Harness(Reader, object_interval=0).push(*frames)
    assert [frame.text for frame in said] == ["track 1", "track 2"]
    with Harness(End, object_interval=0) as end:
        end.push(*frames)
        assert end.instance.visits == 2


def test_frames_that_the_element_skips_carry_the_answers_and_use_up_no_turn():
    frames = [[box(1)]] + [[box(1), box(2)]] * 3
    assert visits(*frames, interval=2, object_interval=0) == [[1], [1, None], [1, 2], [1, 2]]


def test_a_class_that_could_not_use_the_hook_or_the_settings_is_refused():
    class Both(Counter, Same):
        pass

    with pytest.raises(Exception, match="define only one of them"):
        Harness(Both)
    with pytest.raises(Exception, match='"object-interval" would have no effect: Same has no'):
        Harness(Same, object_interval=0)
    with pytest.raises(Exception, match="only a transform or a sink"):
        Harness(Counter, aggregate=True)


def test_the_tracker_keeps_attributes_and_parents():
    tracker, frames = Harness("pyml_track"), []
    for n in range(6):
        frames.append(tracker.frame(BLACK))
        car = box(None, side=90, n=n)
        frames[-1].detections = (
            [] if n == 3 else [pyml.Detection("plate", 20, 20, 30, 30, parent=car), car]
        )
    for n, frame in enumerate(tracker.push(*frames) + tracker.drain()):
        plate, car = sorted(frame.detections, key=lambda one: one.label, reverse=True)
        assert plate.parent is car and car.attributes["n"] in ([2, 4] if n == 3 else [n])


def walkers(count, y=0):
    caps = "video/x-raw,format=RGB,width=64,height=48,framerate=25/1"
    return f"videotestsrc num-buffers={count} ! {caps} ! pyelement module=objectkit class=Walkers py::y={y}"


def expected(count, interval, y=0):
    def answer(track, frame):
        first = 3 * (track - 1)
        visit = frame - (frame - first) % interval if interval else first
        return ["person", track, {"seen": f"{20 * track},{y}@{visit}"}, None]

    return [[answer(track, n) for track in ([2, 1] if n >= 3 else [1])] for n in range(count)]


VISITOR = "pyelement module=objectkit class=Visitor"


@pytest.mark.parametrize(
    ("interval", "options"),
    [
        (0, ""),
        (4, "executor=thread max-batch=4"),
        (0, "workers=3"),
        (4, "workers=3 py::copies=true"),
        (0, "workers=2 executor=process"),
    ],
)
def test_every_executor_gives_each_box_the_answer_of_its_track_s_last_visit(
    backend, interval, options
):
    said = backend.run(
        f"{walkers(30)} ! {VISITOR} object-interval={interval} {options} ! {PROBE}"
    ).said
    assert [boxes for _, boxes in said] == expected(30, interval)


@pytest.mark.parametrize("options", ["", "workers=2 executor=process"])
def test_the_tracks_of_muxed_streams_are_kept_apart(backend, options):
    said = backend.run(
        f"pyml_streammux name=mux ! {VISITOR} object-interval=5 {options} ! pyml_streamdemux name=demux "
        + " ".join(
            f"{walkers(12 + n, 9 * n)} ! mux.sink_{n} demux.src_{n} ! {PROBE} py::stream={n}"
            for n in (0, 1)
        )
    ).said
    for n in 0, 1:
        assert [boxes for stream, boxes in said if stream == n] == expected(12 + n, 5, 9 * n)


def test_an_async_hook_s_concurrent_visits_give_the_same_answers(backend):
    source = """
        import asyncio
        from objectkit import Visitor
        class Waiting(Visitor):
            async def process_objects(self, frame, objects):
                await asyncio.sleep(0.05 if frame.pts == 0 else 0)
                super().process_objects(frame, objects)
    """
    backend.write("waiting.py", source)
    element = "pyelement module=waiting.py class=Waiting object-interval=4 concurrency=4"
    said = backend.run(f"{walkers(20)} ! {element} ! {PROBE}").said
    assert [boxes for _, boxes in said] == expected(20, 4)


def test_a_visit_that_fails_is_made_again(backend):
    backend.write(
        "flaky.py",
        """
        from objectkit import Visitor
        class Flaky(Visitor):
            def process_objects(self, frame, objects):
                super().process_objects(frame, objects)
                assert frame.pts > 0
        """,
    )
    line = f"{walkers(3)} ! pyelement module=flaky.py class=Flaky object-interval=0 on-error=drop"
    result = backend.finish(backend.start(backend.command(f"{line} ! {PROBE}")))
    assert [boxes[0][2] for _, boxes in result.said] == [{"seen": "20,0@1"}] * 2


def test_an_answer_from_the_background_reaches_the_frames_after_it(backend):
    backend.write(
        "slow.py",
        """
        from kit import *
        from objectkit import Visitor
        class Slow(Visitor):
            def process_objects(self, frame, objects):
                if objects[0].track_id == 2:
                    wait_for("passed")
                super().process_objects(frame, objects)
        class Watch(pyml.Sink):
            def process(self, frame):
                answers = {box.track_id: box.attributes.get("seen") for box in frame.detections}
                say(answers)
                if frame.pts // frame.duration > 8:
                    touch("passed")
                    time.sleep(0 if answers[2] else 0.1)
        """,
    )
    said = backend.run(
        f"{walkers(200)} ! pyelement module=slow.py class=Slow object-interval=0 when-busy=skip "
        "! pysink module=slow.py class=Watch"
    ).said
    assert len(said) == 200 and {answers["1"] for answers in said} == {"20,0@0"}
    none, answer = dict.fromkeys(answers["2"] for answers in said[3:])
    assert none is None and answer.startswith("40,0@")


def test_lost_boxes_are_an_error(gst):
    gst.fail(
        f"{walkers(2)} ! videoconvert ! rotate angle=1 ! {VISITOR} ! fakesink", "could not follow"
    )
