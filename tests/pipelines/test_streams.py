"""`streammux ! CLASS ! streamdemux`: one call for each batch, and every stream back."""

import numpy as np
import pytest

from tests.harness import PROBE, pictures, subject

pytestmark = pytest.mark.application

MS = 1_000_000

# Each adds 100 to a frame's pixels, and labels it with the value that they had.
MODELS = {
    "pyml": """
        from kit import *
        class Model(pyml.Transform):
            def process_batch(self, frames):
                say([int(frame.array[0, 0, 0]) for frame in frames])
                for frame in frames:
                    frame.add_detection(str(frame.array[0, 0, 0]), 0, 0, frame.width, 2)
                    frame.array += 100
    """,
    "g2g": """
        from kit import *
        class Model:
            INPUT_CAPS = "video/x-raw,format=RGB"
            def g2g_process_batch(self, buffers, width, height, fmt, meta):
                pictures = [np.frombuffer(buf, "u1") for buf in buffers]
                say([int(picture[0]) for picture in pictures])
                add_box = box_adder(meta)
                for place, picture in enumerate(pictures):
                    add_box(f"stream_{place}_{picture[0]}", 0, 0, width, 2)
                    picture += 100
    """,
}


def flat(*values, width=6):
    return [[np.full((4, width, 3), value, np.uint8)] for value in values]


def line(backend, between, *streams, before=None, sinks=None):
    """Each stream is its frames. `before` has what follows a stream's source, by its index."""
    words = [f"mp_streammux name=m ! {between} ! mp_streamdemux name=d"]
    for index, frames in enumerate(streams):
        source = backend.video(frames, "RGB", f"{index}.raw")
        words += [source, *(["!", before[index]] if index in (before or {}) else [])]
        sink = sinks[index] if sinks else f"{PROBE} py::tag={index}"
        words += [f"! m.sink_{index} d.src_{index} ! {sink}"]
    return " ".join(words)


def calls(result):
    return [item for item in result.said if isinstance(item, list)]


def frames(result, index):
    return [item for item in result.said if isinstance(item, dict) and item["tag"] == str(index)]


def labels(result, index):
    return [[box[0] for box in frame["boxes"]] for frame in frames(result, index)]


def batch_class(backend, body, base="Transform"):
    source = f"from kit import *\nclass Model(pyml.{base}):\n  def process_batch(self, frames):\n"
    backend.write("model.py", source + "".join(f"    {step}\n" for step in body))
    return "pyelement module=model.py"


@pytest.mark.parametrize("how", ["", "executor=process workers=2"])
def test_one_call_gives_each_stream_its_own_results(backend, convention, how):
    backend.write("model.py", MODELS[convention])
    model = f"pyelement module=model.py {how}"
    result = backend.run(line(backend, model, flat(1, 2), flat(11, 12, 13, 14), flat(21)))
    assert sorted(calls(result)) == [[1, 11, 21], [2, 12], [13], [14]]
    assert [labels(result, index) for index in range(3)] == [
        [["1"], ["2"]],
        [["11"], ["12"], ["13"], ["14"]],
        [["21"]],
    ]
    times = [(frame["pts"], frame["duration"]) for frame in frames(result, 1)]
    assert times == [(n * 40 * MS, 40 * MS) for n in range(4)]


@pytest.mark.smoke
def test_streams_of_different_sizes_are_each_edited_in_place(backend, convention):
    backend.write("model.py", MODELS[convention])
    streams = flat(1, 2), flat(11, 12, width=9), flat(21, 22)
    sinks = [f"filesink location=out{index}.raw" for index in range(3)]
    result = backend.run(line(backend, "pyelement module=model.py", *streams, sinks=sinks))
    # A g2g_* hook is told one size.
    expected = {"pyml": [[1, 11, 21], [2, 12, 22]], "g2g": [[1, 21], [11], [2, 22], [12]]}
    assert calls(result) == expected[convention]
    for index, width in enumerate([6, 9, 6]):
        edited = [[planes[0] + 100] for planes in streams[index]]
        pictures.assert_equal(backend.read_video("RGB", width, 4, f"out{index}.raw"), edited)


def test_only_on_chooses_among_the_frames_of_a_batch(backend, convention):
    backend.write("model.py", MODELS[convention])
    backend.write("find.py", subject("pyml", "if self.count == 2: add_box('cat', 1, 1, 1, 1)"))
    model, find = "pyelement module=model.py only-on=detections", "pyelement module=find.py"
    result = backend.run(line(backend, model, flat(1, 2), flat(11, 12), before={1: find}))
    assert calls(result) == [[12]]
    assert (labels(result, 0), labels(result, 1)) == ([[], []], [[], ["cat", "12"]])


@pytest.mark.parametrize("how", ["", "workers=2"])
def test_each_frame_can_be_dropped_or_replaced(backend, how):
    body = [
        "for frame in frames: frame.add_detection(str(frame.stream), 0, 0, 4, 4)",
        "return [None, pyml.DROP, frames[2].array[::2, ::2], [frames[3].array] * 6]",
    ]
    backend.write("next.py", subject("pyml"))
    between = f"{batch_class(backend, body)} {how} ! queue ! pyelement module=next.py"
    result = backend.run(line(backend, between, *[flat(1, 2, width=8)] * 4))
    seen = [
        [(frame["pts"] // MS, frame["size"], frame["boxes"][0][:5]) for frame in frames(result, n)]
        for n in range(4)
    ]
    assert seen == [
        [(pts, [8, 4], ["0", 0, 0, 4, 4]) for pts in (0, 40)],
        [],
        [(pts, [4, 2], ["2", 0, 0, 2, 2]) for pts in (0, 40)],
        [(pts, [8, 4], ["3", 0, 0, 4, 4]) for pts in [0] * 6 + [40] * 6],
    ]


def test_a_class_with_no_hook_for_batches_is_called_for_each_frame(backend, convention):
    body = "add_box(str(planes()[0][0, 0, 0]), 0, 0, 1, 1)"
    backend.write("model.py", subject(convention, body))
    result = backend.run(line(backend, "pyelement module=model.py", flat(1, 2), flat(11)))
    assert (labels(result, 0), labels(result, 1)) == ([["1"], ["2"]], [["11"]])


def test_an_aggregator_takes_a_batch_as_its_inputs(backend):
    body = ["frames[-1].add_detection(str([frame.stream for frame in frames]), 0, 0, 1, 1)"]
    batch_class(backend, body, "Aggregator")
    result = backend.run(line(backend, "pyaggregator module=model.py", flat(1, 2), flat(11)))
    assert (labels(result, 0), labels(result, 1)) == ([[], ["[0]"]], [["[0, 1]"]])


def test_what_a_class_drains_goes_to_the_latest_stream(backend):
    backend.write("model.py", subject("pyml", end="return np.zeros((2, 2, 3), 'u1')"))
    result = backend.run(line(backend, "pyelement module=model.py", flat(1), flat(11, 12)))
    assert len(frames(result, 0)) == 1
    last = frames(result, 1)[-1]
    assert (last["size"], last["pts"]) == ([2, 2], 80 * MS)


def test_a_kept_batch_stays_as_it_was(backend):
    body = [
        "say([int(kept.array[0, 0, 0]) for kept in getattr(self, 'kept', [])])",
        "self.kept = frames",
    ]
    backend.write("next.py", subject("pyml", "planes()[0][...] = 0"))
    between = f"{batch_class(backend, body)} ! pyelement module=next.py"
    result = backend.run(line(backend, between, flat(1, 2, 3), flat(11, 12, 13)))
    assert calls(result) == [[], [1, 11], [2, 12]]


def test_a_failure_lets_no_frame_of_the_batch_go_on(backend):
    model = batch_class(backend, ["return [None]"])
    result = backend.fail(line(backend, model, flat(1), flat(2)), "each of 2 frames")
    assert result.said == []


def test_each_stream_has_a_tracker_of_its_own(backend):
    backend.write("find.py", subject("pyml", "add_box('cat', 0, 0, 4, 4, 0.5)"))
    streams, before = [flat(1, 2, 3)] * 2, {1: "pyelement module=find.py"}
    result = backend.run(line(backend, "mp_tracker min-hits=1", *streams, before=before))
    assert (labels(result, 0), labels(result, 1)) == ([[]] * 3, [["cat", "cat_id_0"]] * 3)


MODELPIPE_CLASSES = """
    import os
    from kit import *
    os.environ["MP_BACKEND"] = "g2g"
    from backend import VideoTransform, frameio
    from base_objectdetector import BaseObjectDetector

    class Unloaded:
        def _ensure_model(self): pass

    class Detector(Unloaded, BaseObjectDetector):
        def do_forward(self, frames):
            values = frames[..., 0, 0, 0].tolist()
            say(np.ravel(values).tolist())
            return values
        def do_decode(self, target, value, stream_idx=0):
            from backend import analytics
            meta = analytics.add_relation_meta(target)
            analytics.add_object(meta, f"stream_{stream_idx}_{value}", 0, 0, 1, 1, 1)

    class Describer(Unloaded, VideoTransform):
        def forward(self, frames):
            return list(frames[..., 0, 0, 0]) if frames.ndim == 4 else frames[0, 0, 0]
        def decode(self, frame, value, fmt):
            return None, str(value).encode()
        META_HEADER = b"GST-NOTE:"
"""


def test_modelpipes_detectors_get_batches_and_its_other_classes_every_frame(backend):
    backend.write("mine.py", MODELPIPE_CLASSES)
    host = "pyelement module=mine.py format=RGB class="
    between = f"{host}Detector ! {host}Describer"
    result = backend.run(line(backend, between, flat(1), flat(11, 12)))
    assert calls(result) == [[1, 11], [12]]
    assert (labels(result, 0), labels(result, 1)) == ([["1"]], [["11"], ["12"]])
    assert [frame["blobs"] for frame in frames(result, 1)] == [{"note": "11"}, {"note": "12"}]
