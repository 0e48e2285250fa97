"""Frames of one stream, gathered for the batch hook."""

import pytest

from tests.harness import PROBE, subject
from tests.harness.streams import numbered, numbers

BATCHERS = {
    "pyml": """
        from kit import *
        class Batcher(pyml.Transform):
            def process_batch(self, frames):
                say([int(frame.array[0, 0, 0]) for frame in frames])
                for frame in frames:
                    frame.add_detection(f"n{frame.array[0, 0, 0]}", 0, 0, 1, 1)
                    frame.array[...] += 100
    """,
    "g2g": """
        from kit import *
        class Batcher:
            INPUT_CAPS = "video/x-raw,format=RGB"
            def g2g_process_batch(self, buffers, width, height, fmt, meta):
                pictures = [np.frombuffer(buf, "u1") for buf in buffers]
                say([int(picture[0]) for picture in pictures])
                meta.set_class_names([f"stream_{i}_n{one[0]}" for i, one in enumerate(pictures)])
                for place, picture in enumerate(pictures):
                    meta.add_object(place, 0, 0, 1, 1, 1.0)
                    picture += 100
    """,
}


def batches(said):
    return [one for one in said if isinstance(one, list)]


@pytest.mark.parametrize("settings", ["", "executor=process workers=2"])
def test_each_frame_gets_its_results_and_the_last_batch_is_not_lost(backend, convention, settings):
    backend.write("batcher.py", BATCHERS[convention])
    element = f"pyelement module=batcher.py max-batch=4 max-batch-wait=600000 {settings}"
    ends = f"tee name=t t. ! queue ! filesink location=out.raw t. ! queue ! {PROBE}"
    said = backend.run(f"{numbered(backend, 10)} ! {element} ! {ends}").said
    assert sorted(batches(said)) == [[0, 1, 2, 3], [4, 5, 6, 7], [8, 9]]
    labels = [[box[0] for box in one["boxes"]] for one in said if isinstance(one, dict)]
    assert labels == [[f"n{n}"] for n in range(10)]
    assert [one.max() for (one,) in backend.read_video("RGB", 6, 4)] == list(range(100, 110))


def test_a_partial_batch_leaves_while_the_source_is_silent(backend):
    backend.write("batcher.py", BATCHERS["pyml"])
    backend.write("last.py", subject("pyml", "self.count == 3 and touch('resume')"))
    line = "pysrc module=kit class=Paused ! pyelement module=batcher.py max-batch=8"
    said = backend.run(f"{line} ! pyelement module=last.py ! {PROBE}").said
    assert numbers(said) == [0, 1, 2, 3] and batches(said)[-1] == [3]


def test_a_batch_returns_one_result_for_each_frame(backend, executor):
    backend.write(
        "batcher.py",
        """
        from kit import *
        class Batcher(pyml.Transform):
            def process_batch(self, frames):
                results = {0: lambda frame: None, 1: lambda frame: pyml.DROP, 2: lambda frame: frame.array + 50}
                return [results[frame.array[0, 0, 0] % 3](frame) for frame in frames]
        """,
    )
    element = f"pyelement module=batcher.py max-batch=5 executor={executor}"
    backend.run(f"{numbered(backend, 9)} ! {element} ! filesink location=out.raw")
    assert [one.max() for (one,) in backend.read_video("RGB", 6, 4)] == [0, 52, 3, 55, 6, 58]


def test_a_class_with_no_batch_hook_gets_each_frame_at_once(backend, convention):
    backend.write("subject.py", subject(convention, "self.count == 3 and touch('resume')"))
    element = "pyelement module=subject.py max-batch=8 max-batch-wait=600000"
    said = backend.run(f"pysrc module=kit class=Paused ! {element} ! {PROBE}").said
    assert numbers(said) == [0, 1, 2, 3]
