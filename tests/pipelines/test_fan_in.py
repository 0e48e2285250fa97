"""Several streams into one class."""

import numpy as np
import pytest

from tests.harness import PROBE, pictures

pytestmark = pytest.mark.application

MIXERS = {
    "pyml": """
        from kit import *
        class Mix(pyml.Aggregator):
            def process_batch(self, frames):
                say([int(frame.array[0, 0, 0]) for frame in frames])
                frames[0].array[...] = sum(frame.array for frame in frames)
                frames[0].add_classification(str([frame.stream for frame in frames]))
    """,
    "g2g": """
        from kit import *
        class Mix:
            INPUT_CAPS = "video/x-raw,format=RGB"
            def g2g_process_batch(self, buffers, width, height, fmt, meta):
                pictures = [np.frombuffer(buf, "u1") for buf in buffers]
                say([int(picture[0]) for picture in pictures])
                pictures[0][...] = sum(pictures)
                meta.set_class_names(["stream_0_cat", "stream_1_dog"])
                meta.add_object(0, 1, 1, 1, 1, 1.0)
                meta.add_object(1, 2, 2, 1, 1, 1.0)
    """,
}


def flat(*values):
    return [[np.full((4, 6, 3), value, np.uint8)] for value in values]


def two_chains(backend, element, sink, first, second):
    return backend.run(
        f"{element} name=m ! {sink} {backend.video(first, 'RGB', 'a.raw')} ! m.sink_0 "
        f"{backend.video(second, 'RGB', 'b.raw')} ! m.sink_1"
    )


@pytest.mark.smoke
def test_an_input_that_ends_does_not_hold_up_the_rest(backend, convention):
    backend.write("mix.py", MIXERS[convention])
    element, sink = "pyaggregator module=mix.py", "filesink location=out.raw"
    result = two_chains(backend, element, sink, flat(1, 2), flat(10, 20, 30, 40))
    assert result.said == [[1, 10], [2, 20], [30], [40]]
    pictures.assert_equal(backend.read_video("RGB", 6, 4), flat(11, 22, 30, 40))


def test_the_frame_that_goes_on_has_only_its_own_results(backend, convention):
    backend.write("mix.py", MIXERS[convention])
    said = two_chains(backend, "pyaggregator module=mix.py", PROBE, flat(1), flat(2, 3)).said
    first, second = [frame for frame in said if isinstance(frame, dict)]
    assert (first["pts"], second["pts"]) == (0, 40_000_000)
    if convention == "pyml":
        assert (first["classes"], second["classes"]) == ([["[0, 1]", 1]], [["[1]", 1]])
    else:
        assert [box[0] for box in first["boxes"]] == ["cat"]


def test_inputs_of_different_rates_are_aligned_by_time(backend):
    source = """
        from kit import *
        class Times(pyml.Aggregator):
            def process_batch(self, frames):
                say([[frame.stream, frame.pts // 10**6] for frame in frames])
    """
    backend.write("times.py", source)
    slow = backend.video(flat(0, 0), "RGB", "a.raw").replace("25/1", "5/1")
    fast = backend.video(flat(0, 0, 0, 0), "RGB", "b.raw").replace("25/1", "10/1")
    line = f"pyaggregator name=m module=times.py ! {PROBE} {slow} ! m.sink_0 {fast} ! m.sink_1"
    said = backend.run(line).said
    assert [item["pts"] for item in said if isinstance(item, dict)] == [0, 200_000_000]
    assert [item for item in said if isinstance(item, list)] == [
        [[0, 0], [1, 0]],
        [[1, 100]],
        [[0, 200], [1, 200]],
        [[1, 300]],
    ]


def test_a_named_transform_with_a_batch_hook_takes_several_chains(backend):
    source = """
        from kit import *
        class Count(pyml.Transform):
            ELEMENT = "batchcount"
            def process_batch(self, frames):
                say(sorted(int(frame.array[0, 0, 0]) for frame in frames))
    """
    backend.write("elements/count.py", source)
    first, second = backend.video(flat(1, 2), "RGB", "a.raw"), backend.video(flat(5, 6), "RGB")
    variables = {"PYML_PATH": backend.folder / "elements"}
    line = f"batchcount name=m ! fakesink {first} ! m. {second} ! m."
    assert backend.run(line, **variables).said == [[1, 5], [2, 6]]
    assert backend.run(f"{first} ! batchcount ! fakesink", **variables).said == [[1], [2]]


def test_a_failure_ends_every_input(backend, convention):
    backend.write("mix.py", MIXERS[convention].replace("say(", "1 / 0; say("))
    source = "videotestsrc ! videoconvert ! video/x-raw,format=RGB"
    line = f"pyaggregator name=m module=mix.py ! fakesink {source} ! m.sink_0 {source} ! m.sink_1"
    backend.fail(line, "ZeroDivisionError")
