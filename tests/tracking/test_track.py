"""`pyml_track`."""

import pytest

from tests.harness import BACKENDS, Runner
from tests.harness.classes import subject
from tests.tracking.scenes import detector, ids, number, records, run, source, xs

# Two people pass each other. The detector's boxes jitter, it misses some, and it confuses labels.
CROSSING = """
def objects(n, stream):
    random = np.random.default_rng([n, stream])
    for x, y in [(20 + 6 * n, 100), (500 - 6 * n, 130)]:
        box = np.array([x, y, 40, 100]) + random.normal(0, 1.5, 4)
        if n < 2 or n > 70 or random.random() > 0.1:
            yield "person" if random.random() > 0.15 else "dog", *box, 0.9
"""


def errors(frames):
    return [abs(x - 20 - 4 * number(frame)) for frame, [x] in zip(frames, xs(frames), strict=True)]


@pytest.mark.parametrize("interval", [1, 5])
def test_tracks_survive_a_crossing_and_are_equal_on_both_backends(tmp_path, environment, interval):
    on_gst, on_g2g = (
        run(Runner(name, tmp_path / name, environment), 76, CROSSING, f"interval={interval}")
        for name in BACKENDS
    )
    assert on_gst == on_g2g and len(on_gst) == 76
    for n, frame in enumerate(on_gst):
        places = {box["track_id"]: box["x"] for box in frame["detections"]}
        assert len(frame["detections"]) == 2
        assert places == pytest.approx({1: 20 + 6 * n, 2: 500 - 6 * n}, abs=5)


def test_without_a_delay_boxes_are_predicted(backend):
    frames = run(backend, 40, settings="interval=4", after="pyml_track max-delay=0")
    assert ids(frames) == [[1]] * 40 and max(errors(frames[12:])) <= 2


def test_late_results_are_brought_up_to_the_frame(backend):
    frames = run(backend, 75, settings="when-busy=skip py::delay=0.12", live=True)
    assert len({id for [id] in ids(frames)}) == 1 and max(errors(frames[-10:])) <= 4


@pytest.mark.parametrize(("speed", "interval"), [(45, 1), (20, 5), (30, 3)])
def test_an_object_that_moves_further_than_its_size_has_one_track(backend, speed, interval):
    objects = f"""
        def objects(n, stream):
            jitter = np.random.default_rng(n).normal(0, 1.5, (2, 4))
            for age, y, jitter in zip((n, n - 30), (100, 300), jitter):
                if 0 <= age * {speed} < 600:
                    yield "car", *(np.array([age * {speed}, y, 40, 30]) + jitter), 0.9
    """
    frames = run(backend, 60, objects, f"interval={interval}")
    count = 600 // speed - interval
    for track, part in [(1, frames[:count]), (2, frames[30 : 30 + count])]:
        assert ids(part) == [[track]] * count
        assert [x for [x] in xs(part)] == pytest.approx([speed * n for n in range(count)], abs=6)


def test_boxes_at_random_places_make_few_tracks(gst):
    objects = """
        def objects(n, stream):
            for x, y in np.random.default_rng(n).random((2, 2)) * (620, 460) * (n > 0):
                yield "spark", x, y, 20, 20, 1.0 if n else 0.1
    """
    assert len({id for frame in ids(run(gst, 500, objects)) for id in frame}) < 10


def test_a_stray_box_gets_no_id_and_a_long_miss_is_not_filled_in(backend):
    objects = """
        def objects(n, stream):
            if not (10 <= n < 14 or 30 <= n < 65 or 80 <= n < 180):
                yield "person", 100, 100, 40, 100, 0.9
            if n == 5:
                yield "person", 400, 300, 40, 100, 0.9
            if n in (20, 21, 22, 23):
                yield "person", 400, 50, 40, 100, 0.1
    """
    expected = [[1]] * 30 + [[]] * 35 + [[1]] * 15 + [[]] * 100 + [[2]] * 10
    for n in (5, 20, 21, 22, 23):
        expected[n] = [1, None]
    assert ids(run(backend, 190, objects)) == expected


def test_the_skipped_frames_before_a_new_track_are_filled_in(backend):
    objects = """
        def objects(n, stream):
            if n >= 8:
                yield "person", 20 + 4 * n, 100, 40, 100, 0.9
    """
    frames = run(backend, 26, objects, "interval=5")
    assert ids(frames) == [[]] * 6 + [[1]] * 20 and max(errors(frames[6:])) <= 2


def test_keypoints_and_masks_go_with_a_box_that_is_filled_in(backend):
    objects = """
        def objects(n, stream):
            if n != 6:
                extras = {"keypoints": [[30 + 4 * n, 110]], "mask": np.eye(2, dtype=bool)}
                yield "person", 20 + 4 * n, 100, 40, 100, extras
    """
    body = "[box] = frame.detections; say(float(box.keypoints[0, 0]), box.mask.tolist())"
    backend.write("check.py", subject("pyml", body))
    middle = f"{detector(backend, objects, 'interval=3')} ! pyml_track ! pyelement module=check.py"
    points, masks = zip(*backend.run(f"{source(16)} ! {middle} ! fakesink").said, strict=True)
    assert points == pytest.approx([30 + 4 * n for n in range(16)], abs=2)
    assert masks == ([[255, 0], [0, 255]],) * 16


def test_a_still_object_keeps_its_track_while_nothing_moves(backend):
    objects = """
        def objects(n, stream):
            yield "car", 20 + 4 * min(n, 19) + 4 * max(n - 200, 0), 100, 80, 40, 0.9
    """
    gate = "if not 20 < self.count <= 200: add_blob('motion', b'1')"
    backend.write("gate.py", subject("pyml", gate))
    middle = f"pyelement module=gate.py ! {detector(backend, objects, 'only-on=motion')}"
    backend.run(f"{source(220)} ! {middle} ! pyml_track ! pyml_metasink location=out.jsonl")
    frames = records(backend)
    assert ids(frames) == [[1]] * 220
    assert [x for [x] in xs(frames[20:200])] == pytest.approx([96] * 180, abs=4)


def test_boxes_that_a_class_has_made_anew_are_still_known_to_be_carried(backend):
    body = (
        "frame.detections = [pyml.Detection(b.label, b.x, b.y, b.w, b.h) for b in frame.detections]"
    )
    backend.write("remake.py", subject("pyml", body))
    frames = run(
        backend, 21, settings="interval=5", after="pyelement module=remake.py ! pyml_track"
    )
    assert ids(frames) == [[1]] * 21 and max(errors(frames)) <= 2


def test_two_detectors_may_have_different_intervals(backend):
    body = "add_box('car', 600 - 4 * (frame.pts // 40_000_000), 300, 30, 30)"
    backend.write("cars.py", subject("pyml", body, members="READS_PIXELS = False"))
    after = "pyelement module=cars.py interval=3 ! pyml_track"
    frames = run(backend, 31, settings="interval=5", after=after)
    assert ids(frames) == [[1, 2]] * 31
    for n, places in enumerate(xs(frames)):
        assert places == pytest.approx([20 + 4 * n, 600 - 4 * n], abs=2)


def test_each_stream_behind_a_muxer_is_tracked_as_if_it_were_alone(backend):
    middle = f"{detector(backend, CROSSING, 'interval=3')} ! pyml_track"
    backend.run(
        f"pyml_streammux name=m ! {middle} ! pyml_streamdemux name=d "
        f"{source(70)} ! m.sink_0 {source(40)} ! m.sink_1 "
        "d.src_0 ! pyml_metasink location=0.jsonl d.src_1 ! pyml_metasink location=1.jsonl"
    )
    first, second = records(backend, "0.jsonl"), records(backend, "1.jsonl")
    assert xs(first) == xs(run(backend, 70, CROSSING, "interval=3"))
    assert [number(frame) for frame in second] == list(range(40))
    assert {id for frame in ids(second) for id in frame} == {3, 4}


def test_a_change_of_size_keeps_the_track(gst):
    gst.write(
        "growing.py",
        """
        from kit import *

        class Growing(pyml.Source):
            OUTPUT_CAPS = "video/x-raw,format=RGB,framerate=25/1"

            def frames(self):
                for n in range(31):
                    yield np.zeros((480, 640, 3) if n < 15 else (960, 1280, 3), "u1")
        """,
    )
    objects = """
        def objects(n, stream):
            yield "person", *np.array([20 + 4 * n, 100, 40, 100]) * (1 if n < 15 else 2), 0.9
    """
    middle = f"{detector(gst, objects, 'interval=2')} ! pyml_track"
    gst.run(f"pysrc module=growing.py ! {middle} ! pyml_metasink location=out.jsonl")
    frames = records(gst)
    assert ids(frames) == [[1]] * 31
    expected = [(20 + 4 * n) * (1 if n < 15 else 2) for n in range(31)]
    assert [x for [x] in xs(frames)] == pytest.approx(expected, abs=3)


def test_a_seek_ends_the_tracks_and_the_delay_is_latency(gst):
    middle = f"{detector(gst, settings='interval=5')} ! pyml_track name=track"
    line = f"{source(-1)} ! {middle} ! tee name=t ! queue ! fakesink t. ! queue ! fakesink"
    said = gst.application(
        f"""
        pipeline = Gst.parse_launch({line!r})
        pipeline.set_state(Gst.State.PAUSED)
        pipeline.get_state(Gst.CLOCK_TIME_NONE)
        query = Gst.Query.new_latency()
        pipeline.get_by_name("track").get_static_pad("src").query(query)
        say(query.parse_latency()[1])
        pipeline.get_by_name("track").seek_simple(Gst.Format.TIME, Gst.SeekFlags.FLUSH, 2 * Gst.SECOND)
        pipeline.get_state(Gst.CLOCK_TIME_NONE)
        while message := pipeline.get_bus().pop_filtered(Gst.MessageType.ELEMENT):
            fields = message.get_structure()
            say(fields.get_name(), *map(fields.get_value, ("event", "track_id", "label")))
        pipeline.set_state(Gst.State.NULL)
        """
    ).said
    events = [("start", 1), ("end", 1), ("start", 2)]
    assert said == [10**9, *(["pyml-track", *event, "person"] for event in events)]


def test_a_source_with_few_buffers_is_not_starved(gst):
    caps = "video/x-raw,format=RGB,width=640,height=480,framerate=25/1"
    middle = f"{detector(gst)} ! pyml_track ! pyml_metasink location=out.jsonl"
    gst.application(
        f"""
        pipeline = Gst.parse_launch("appsrc name=in format=time caps={caps} ! {middle}")
        source, pool = pipeline.get_by_name("in"), Gst.BufferPool()
        config = pool.get_config()
        Gst.BufferPool.config_set_params(config, None, 640 * 480 * 3, 2, 2)
        assert pool.set_config(config) and pool.set_active(True)
        pipeline.set_state(Gst.State.PLAYING)
        for n in range(40):
            _, buffer = pool.acquire_buffer(None)
            buffer.pts = n * 40_000_000
            source.emit("push-buffer", buffer)
            del buffer
        source.emit("end-of-stream")
        pipeline.get_bus().timed_pop_filtered(Gst.CLOCK_TIME_NONE, Gst.MessageType.EOS)
        pipeline.set_state(Gst.State.NULL)
        """
    )
    assert ids(records(gst)) == [[1]] * 40


def test_ten_thousand_boxes_keep_their_tracks(backend):
    objects = """
        def objects(n, stream):
            for cell in range(10_000):
                yield "ant", cell % 100 * 6 + n / 4, cell // 100 * 4.5, 5, 4, 0.9
    """
    assert ids(run(backend, 4, objects)) == [list(range(1, 10_001))] * 4


@pytest.mark.parametrize("spread", [0, 20])
def test_a_heap_of_boxes_keeps_its_tracks(gst, spread):
    objects = f"""
        def objects(n, stream):
            for x, y in np.random.default_rng(0).random((1000, 2)) * {spread}:
                yield "ant", 100 + x, 100 + y, 200, 200, 0.9
    """
    for frame in ids(run(gst, 3, objects)):
        assert len(frame) == 1000 and set(frame) == set(range(1, 1001))


def test_a_point_in_a_corner_keeps_its_track(gst):
    objects = "def objects(n, stream): yield 'dot', 0, 0, 0, 0, 0.9"
    assert ids(run(gst, 7, objects, "interval=3")) == [[1]] * 7


def test_the_box_of_a_later_stage_goes_when_its_object_does(backend):
    objects = "def objects(n, stream): return [('car', 20 + 4 * n, 100, 80, 60, 0.9)] * (n < 10)"
    body = "add_box('plate', frame.detections[0].x, 130, 30, 10)"
    backend.write("plates.py", subject("pyml", body))
    after = "pyelement module=plates.py only-on=detections ! pyml_track"
    assert ids(run(backend, 30, objects, after=after)) == [[1, 2]] * 10 + [[]] * 20


def test_a_miss_of_the_detector_does_not_double_the_box_of_a_later_stage(backend):
    objects = "def objects(n, stream): return [('car', 20 + 4 * n, 100, 80, 60, 0.9)] * (n != 1)"
    body = "add_box('plate', frame.detections[0].x, 130, 30, 10)"
    backend.write("plates.py", subject("pyml", body, members="READS_PIXELS = False"))
    after = "pyelement module=plates.py only-on=detections interval=3 ! pyml_track"
    assert [sorted(it) for it in ids(run(backend, 9, objects, after=after))] == [[1, 2]] * 9


def test_a_classifier_that_skips_frames_does_not_excuse_the_detector(gst):
    body = "frame.add_classification('day')"
    gst.write("scene.py", subject("pyml", body, members="READS_PIXELS = False"))
    objects = "def objects(n, stream): return [('car', 100, 100, 80, 60, 0.9)] * (n < 5)"
    middle = f"pyelement module=scene.py interval=30 ! {detector(gst, objects)} ! pyml_track"
    gst.run(f"{source(20)} ! {middle} ! pyml_metasink location=out.jsonl")
    assert ids(records(gst)) == [[1]] * 5 + [[]] * 15


def test_a_branch_beside_the_tracker_does_not_stop_a_compositor(backend):
    backend.run(
        f"{source(40)} ! tee name=t t. ! queue ! {detector(backend)} ! pyml_track ! videoconvert "
        "! compositor name=c ! pyml_metasink location=out.jsonl on-lost-boxes=drop "
        "t. ! queue ! videoconvert ! c."
    )
    assert len(records(backend)) == 40


@pytest.mark.parametrize("count", [1, 3])
def test_audio_beside_the_tracker_does_not_stop_a_muxer(gst, count):
    encode = "videoconvert ! x264enc tune=zerolatency ! mp4mux name=m ! filesink location="
    gst.run(
        f"{source(100, width=64, height=48)} ! {encode}in.mp4 audiotestsrc num-buffers=170 ! avenc_aac ! m."
    )
    gst.run(
        "filesrc location=in.mp4 ! qtdemux name=d d.video_0 ! queue ! avdec_h264 "
        f"{'! pyml_track ' * count}! {encode}out.mp4 d.audio_0 ! queue ! m."
    )
    gst.run("filesrc location=out.mp4 ! qtdemux ! avdec_h264 ! pyml_metasink location=out.jsonl")
    assert len(records(gst)) == 100
