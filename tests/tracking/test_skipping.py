"""`interval`, `when-busy=skip` and `frame.skipped`."""

import numpy as np
import pytest

import pyml
from pyml.testing import Harness
from tests.harness.classes import subject
from tests.harness.streams import numbered
from tests.tracking.scenes import detector, number, records, run, skipped, source, xs

SEEN = """
    from kit import *

    class Seen(pyml.Sink):
        READS_PIXELS = False

        def process(self, frame):
            labels = [found.label for found in (*frame.detections, *frame.classifications)]
            say(frame.skipped, labels, sorted(frame.blobs))
"""


@pytest.mark.parametrize(
    "settings", ["", "executor=thread workers=2", "executor=process"], ids=lambda it: it or "inline"
)
def test_skipped_frames_carry_the_latest_boxes(backend, settings):
    frames = run(backend, 10, settings=f"interval=3 {settings}", after="")
    assert xs(frames) == [[20 + 4 * (n - n % 3)] for n in range(10)]
    ages = [frame.get("pyml-skipped", {}).get("age") for frame in frames]
    assert ages == [None, 0.04, 0.08] * 3 + [None]


def test_both_conventions_skip_and_a_blob_is_not_repeated(backend, convention):
    body = "add_box(f'call{self.count}', 1, 2, 30, 40); add_blob('note', b'1')"
    backend.write("subject.py", subject(convention, body, members="WRITES_PIXELS = False"))
    backend.write("seen.py", SEEN)
    line = f"{source(4)} ! pyelement module=subject.py interval=2 ! pysink module=seen.py"
    assert backend.run(line).said == [
        [False, ["call1"], ["note"]],
        [True, ["call1"], []],
        [False, ["call2"], ["note"]],
        [True, ["call2"], []],
    ]


def test_a_later_stage_carries_its_own_results_and_does_not_mark_the_frame(backend):
    backend.write(
        "later.py",
        """
        import pyml

        class Later(pyml.Transform):
            READS_PIXELS = False

            def process(self, frame):
                frame.detections[0].label = "walker"
                frame.add_detection("hat", 5, 5, 10, 10)
                frame.add_classification("street")
        """,
    )
    backend.write("seen.py", SEEN)
    later = "pyelement module=later.py interval=3"
    line = f"{source(4)} ! {detector(backend, settings='interval=2')} ! {later} ! pysink module=seen.py"
    assert [said[:2] for said in backend.run(line).said] == [
        [False, ["walker", "hat", "street"]],
        [True, ["person", "hat", "street"]],
        [False, ["person", "hat", "street"]],
        [True, ["walker", "hat", "street"]],
    ]


def test_a_frame_that_only_on_passes_over_is_skipped_and_carries_nothing(backend):
    gate = subject("pyml", "if self.count != 2: add_blob('motion', b'1')")
    backend.write("gate.py", gate)
    middle = f"pyelement module=gate.py ! {detector(backend, settings='only-on=motion')}"
    backend.run(f"{source(3)} ! {middle} ! pyml_metasink location=out.jsonl")
    frames = records(backend)
    assert (xs(frames), skipped(frames)) == ([[20], [], [28]], [False, True, False])


def test_old_results_are_not_carried_after_only_on_has_passed_over_many_frames(backend):
    backend.write(
        "gate.py", subject("pyml", "if not 1 < self.count <= 30: add_blob('motion', b'1')")
    )
    middle = f"pyelement module=gate.py ! {detector(backend, settings='only-on=motion interval=5')}"
    backend.run(f"{source(32)} ! {middle} ! pyml_metasink location=out.jsonl")
    assert xs(records(backend)) == [[20]] + [[]] * 29 + [[140]] * 2


def test_a_busy_class_carries_no_old_results_after_only_on_has_passed_over_many_frames(backend):
    gate = "if not 0.4e9 < frame.pts < 2e9: add_blob('motion', b'1')"
    backend.write("gate.py", subject("pyml", gate))
    slow = detector(backend, settings="only-on=motion when-busy=skip py::delay=0.1")
    line = f"{source(70, live=True)} ! pyelement module=gate.py ! {slow}"
    backend.run(f"{line} ! pyml_metasink location=out.jsonl")
    late = [x for found in xs(it for it in records(backend) if it["pts"] > 2) for x in found]
    assert late and min(late) > 100


def test_a_carried_box_stays_the_child_of_its_track(backend):
    body = "add_box('hat', 5, 5, 10, 10, parent=frame.detections[0])"
    backend.write("hats.py", subject("pyml", body, members="READS_PIXELS = False"))
    frames = run(backend, 5, after="pyml_track ! pyelement module=hats.py interval=3")
    assert [[box.get("parent") for box in it["detections"]] for it in frames] == [[None, 0]] * 5


def test_each_stream_behind_a_muxer_has_its_own_count_and_results(backend):
    backend.run(
        f"pyml_streammux name=m ! {detector(backend, settings='interval=3')} ! pyml_streamdemux name=d "
        f"{source(7)} ! m.sink_0 {source(4, width=320)} ! m.sink_1 "
        "d.src_0 ! pyml_metasink location=0.jsonl d.src_1 ! pyml_metasink location=1.jsonl"
    )
    for stream, count in enumerate([7, 4]):
        frames = records(backend, f"{stream}.jsonl")
        assert xs(frames) == [[20 + 4 * (n - n % 3)] for n in range(count)]
        assert {frame["detections"][0]["y"] for frame in frames} == {100 + 50 * stream}


@pytest.mark.parametrize("setting", ["interval=2", "when-busy=skip"])
def test_a_class_that_could_change_the_image_may_not_skip(backend, setting):
    def fails(members, body, *words):
        backend.write("subject.py", subject("pyml", body, members=members))
        backend.fail(f"{source(3)} ! pyelement module=subject.py {setting} ! fakesink", *words)

    fails("", "pass", "writes pixels", "WRITES_PIXELS = False")
    fails("WRITES_PIXELS = False\nOUTPUT_CAPS = 'text/x-raw,format=utf8'", "pass", "output caps")
    fails("WRITES_PIXELS = False", "return frame.array // 2", "must see every frame")


def test_a_live_stream_does_not_wait_for_a_slow_class(backend):
    # The second call lasts until ten more frames have left.
    objects = """
        calls = []

        def objects(n, stream):
            calls.append(n)
            while len(calls) == 2 and len(open("out.jsonl").readlines()) < 10:
                time.sleep(0.01)
            yield "person", 20 + 4 * n, 100, 40, 100, 0.9
    """
    frames = run(backend, 60, objects, "when-busy=skip py::delay=0.05", after="", live=True)
    numbers = [number(frame) for frame in frames]
    assert numbers == list(range(numbers[0], numbers[-1] + 1)) and all(skipped(frames))
    for frame in frames:
        seen = round((frame["pts"] - frame["pyml-skipped"]["age"]) * 25)
        assert xs([frame]) == [[20 + 4 * seen]]
    assert len({box for [box] in xs(frames)}) > 2


def test_a_file_loses_no_frame_while_it_waits_for_a_first_result(backend):
    frames = run(backend, 30, settings="when-busy=skip py::delay=0.3", after="")
    assert [number(frame) for frame in frames] == list(range(30))
    assert all(xs(frames)) and skipped(frames)[:2] == [False, True]


def test_a_failure_in_the_background_stops_the_pipeline(backend):
    objects = "def objects(n, stream):\n    assert n == 0, 'worn out'\n    return []"
    middle = detector(backend, objects, "when-busy=skip py::delay=0.05")
    backend.fail(f"{source(5)} ! {middle} ! fakesink", "worn out")


def test_records_keep_that_a_frame_was_skipped(backend):
    backend.run(
        f"{source(12)} ! {detector(backend, settings='interval=4')} ! pyml_metasink location=in.jsonl"
    )
    backend.run(
        f"{source(12)} ! pyml_metareplay location=in.jsonl ! pyml_track ! pyml_metasink location=out.jsonl"
    )
    assert records(backend) == run(backend, 12, settings="interval=4")


def test_the_harness_has_an_interval():
    class Counter(pyml.Transform):
        WRITES_PIXELS = False

        def process(self, frame):
            frame.add_detection("cat", 1, 1, 2, 2)

    with Harness(Counter, interval=2) as harness:
        frames = [out for _ in range(3) for out in harness.push(np.zeros((4, 4, 3), "u1"))]
    assert [(out.skipped, len(out.detections)) for out in frames] == [(0, 1), (1, 1), (0, 1)]


@pytest.mark.parametrize("settings", ["", "executor=process workers=2"])
def test_the_host_carries_out_the_interval_of_modelpipes_detectors(backend, settings):
    backend.write(
        "finder.py",
        """
        from backend import analytics
        from base_objectdetector import BaseObjectDetector

        class Finder(BaseObjectDetector):
            def do_forward(self, frames):
                return int(frames[0, 0, 0])

            def do_decode(self, target, number, stream_idx=0):
                analytics.add_object(analytics.add_relation_meta(target), "cat", number, 2, 9, 9, 0.9)
        """,
    )
    finder = f"pyelement module=finder.py class=Finder format=RGB py::interval=3 {settings}"
    backend.run(f"{numbered(backend, 7, 32, 16)} ! {finder} ! pyml_metasink location=out.jsonl")
    frames = records(backend)
    assert xs(frames) == [[n - n % 3] for n in range(7)]
    assert skipped(frames) == [n % 3 > 0 for n in range(7)]
