"""However a program leaves a pipeline, that stops and finishes its files."""

import signal

import pytest

PRELUDE = """
        def slow(frame):
            time.sleep(0.002)
        line = f"{source} ! $slow ! tee name=t ! queue ! {TO_MP4} t. ! queue"
        def loop(pipeline, leave):
            for count, frame in enumerate(pipeline, 1):
                if count == 20 and leave():
                    break
"""
WAYS = {
    "break": "pipeline = Pipeline(line, slow=slow); loop(pipeline, lambda: True); os._exit(0)",
    "with": "with Pipeline(line, slow=slow) as p: loop(p, lambda: True)\n        os._exit(0)",
    "exception": "with raises(kind=KeyError): loop(Pipeline(line, slow=slow), lambda: {}[0])",
    "end": "pipeline = Pipeline(line, slow=slow); [next(pipeline) for _ in range(20)]",
}


@pytest.mark.parametrize(
    ("source", "way"),
    [("'filesrc location=long.mp4 ! decodebin'", way) for way in WAYS]
    + [("ENDLESS", "break"), ("CAMERA", "end")],
)
def test_a_stop_is_prompt_and_leaves_a_playable_file(backend, source, way):
    backend.run(f"\n        source = {source}{PRELUDE}        {WAYS[way]}")
    assert 20 <= backend.frames_in("out.mp4") < 1000


@pytest.mark.parametrize("finish", ["pyml.Pipeline.run", "list"])
def test_ctrl_c_raises_and_leaves_a_playable_file(backend, finish):
    process = backend.start(
        backend.command(f"""
        def tell(frame):
            if frame.pts // 10**8 == 4:
                print(flush=True)
        line = f"{{CAMERA}} ! $tell ! tee name=t ! queue ! {{TO_MP4}} t. ! queue"
        pipeline = Pipeline(line, tell=tell)
        with raises(kind=KeyboardInterrupt):
            {finish}(pipeline)
        os._exit(0)
        """)
    )
    process.stdout.readline()
    process.send_signal(signal.SIGINT)
    result = backend.finish(process)
    assert result.status == 0, result
    assert backend.frames_in("out.mp4") > 1


def test_a_hook_can_stop_its_pipeline_and_a_busy_one_is_interrupted(backend):
    backend.run("""
        def enough(frame):
            if frame.pts > 10**9:
                pipeline.stop()
        pipeline = Pipeline(f"{ENDLESS} ! $enough ! {TO_MP4}", enough=enough)
        pipeline.run()
        with raises("runs only once"):
            pipeline.run()

        spinning = threading.Event()
        def spin(frame):
            while frame.pts:
                spinning.set()
                time.sleep(0.01)
        for frame in Pipeline(ENDLESS + " ! $spin", spin=spin):
            assert spinning.wait(30)
            break
    """)
    assert backend.frames_in("out.mp4") >= 30


def test_a_forked_child_ends_without_its_parents_pipeline(backend):
    backend.run("""
        import sys, warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        with Pipeline(CLIP) as pipeline:
            next(pipeline)
            if not (child := os.fork()):
                sys.exit()
            assert os.waitpid(child, 0)[1] == 0
            assert len(list(pipeline)) == 49
    """)


def test_pipelines_that_are_left_by_break_leave_nothing_behind(backend):
    backend.run("""
        import gc, psutil, weakref

        class Model(pyml.Transform):
            def process(self, frame):
                pass

        def use(count):
            for _ in range(count):
                model = Model()
                for frame in Pipeline(CLIP + " ! $model ! $f", model=model, f=lambda frame: None):
                    break
            return weakref.ref(model)

        process = psutil.Process()
        use(5)
        threads, descriptors = process.num_threads(), process.num_fds()
        last = use(20)
        gc.collect()
        assert last() is None
        # GLib keeps a few idle threads.
        until(lambda: process.num_threads() <= threads + 2)
        assert process.num_fds() <= descriptors
    """)


@pytest.mark.parametrize("order", ["numpy pipeline torch", "torch pipeline"])
def test_an_exception_inside_torch_is_no_abort_in_any_order_of_imports(backend, order):
    steps = {"pipeline": "list(pyml.Pipeline('videotestsrc num-buffers=1', backend=%r))"}
    lines = [steps[s] % backend.backend if s in steps else f"import {s}" for s in order.split()]
    program = "\n".join(["import pyml", *lines]) + (
        "\ntry: torch.zeros(2) @ torch.zeros(3)\nexcept RuntimeError: print('caught')"
    )
    command = [*backend.command("")[:1], "-c", program]
    assert backend.execute(command).stdout == "caught\n"


def test_a_hooks_exception_leaves_a_playable_file_and_an_early_stop_is_no_error(backend):
    backend.run("""
        for _ in range(5):
            with Pipeline(f"{CLIP} ! {TO_MP4}"):
                pass
        def fussy(frame):
            if number(frame) == 20:
                raise KeyError
        with raises(kind=KeyError):
            Pipeline(f"{CLIP} ! $fussy ! {TO_MP4}", fussy=fussy).run()
        os.rename("out.mp4", "behind.mp4")
        with raises(kind=KeyError):
            line = f"{CLIP} ! queue ! tee name=t ! queue ! {TO_MP4} t. ! queue ! $fussy"
            Pipeline(line, fussy=fussy).run()
    """)
    assert backend.frames_in("behind.mp4") == 20 and backend.frames_in("out.mp4") >= 20


@pytest.mark.parametrize(
    "chains",
    [
        "{CLIP} ! $fussy name=e ! {TO_MP4} e.text_src ! fakesink",
        "$joiner name=e ! {TO_MP4} {CLIP} ! e.sink_0 {CLIP} ! e.sink_1",
    ],
    ids=["two outputs", "two inputs"],
)
def test_a_class_with_more_pads_leaves_all_of_its_frames_in_the_file(backend, chains):
    backend.run(f"""
        def fussy(frame):
            if number(frame) == 20:
                raise KeyError

        class Joiner(pyml.Aggregator):
            def process_batch(self, frames):
                fussy(frames[0])

        line = f{chains!r}
        bound = dict(fussy=fussy) if "$fussy" in line else dict(joiner=Joiner())
        with raises(kind=KeyError):
            Pipeline(line, **bound).run()
    """)
    assert backend.frames_in("out.mp4") == 20


def test_a_generators_exception_leaves_all_of_its_frames_in_the_file(backend):
    backend.run("""
        import numpy as np

        def images():
            yield from np.zeros((20, 48, 64, 3), np.uint8)
            raise KeyError

        with raises(kind=KeyError):
            Pipeline(f"$images ! {TO_MP4}", images=images()).run()
    """)
    assert backend.frames_in("out.mp4") == 20


def test_a_stop_finishes_the_file_while_a_generator_blocks(backend):
    backend.run("""
        import threading
        import numpy as np

        waits = threading.Event()

        def images():
            yield from np.zeros((20, 48, 64, 3), np.uint8)
            waits.set()
            threading.Event().wait()

        with Pipeline("$images ! x264enc ! mp4mux ! filesink location=out.mp4", images=images()):
            assert waits.wait(30)
    """)
    assert backend.frames_in("out.mp4") == 20


def test_a_generator_is_no_longer_running_after_a_stop(backend):
    backend.run("""
        import numpy as np

        def images():
            while True:
                time.sleep(0.2)
                yield np.zeros((48, 64, 3), np.uint8)

        for frame in Pipeline("$images", images=(generator := images())):
            time.sleep(0.05)
            break
        generator.close()
        assert "pyml-iterable" not in [thread.name for thread in threading.enumerate()]
    """)


def test_a_stop_that_interrupts_a_drain_says_so(backend):
    backend.run("""
        import warnings

        class Slow(pyml.Transform):
            def process(self, frame):
                seen.set()

            def drain(self):
                while True:
                    time.sleep(0.01)

        seen = threading.Event()
        with warnings.catch_warnings(record=True, action="always") as caught:
            with Pipeline(f"{CAMERA} ! $slow ! fakesink", slow=Slow):
                assert seen.wait(30)
        assert any("Slow was interrupted" in str(it.message) for it in caught), caught
    """)
