"""What `$name` can stand for."""

import pytest


def test_bound_text_stays_text(backend):
    backend.run(r"""
        from pathlib import Path

        names = ["a b.mp4", "a ! fakesink.mp4", "it's \"$x\".mp4", '"q".mp4', "b\\ \\\\é\n.mp4", "$path"]
        for name in names:
            os.symlink("clip.mp4", name)
            assert len(list(Pipeline("filesrc location=$path ! decodebin", path=name))) == 50, name
        for name in ['"out"', "NULL", "out\\", "x ! y", Path("a=b c")]:
            Pipeline("videotestsrc num-buffers=$n ! filesink location=$out", n=1, out=name).run()
            assert os.path.getsize(name)

        class Echo(pyml.Transform):
            text = pyml.Property("")
            zones = pyml.Property([0])
            def process(self, frame):
                self.post("echo", text=self.text, zones=self.zones)

        line = "videotestsrc num-buffers=1 ! $echo text=$text zones=$zones"
        [(_, fields)] = Pipeline(line, echo=Echo, text=" $echo ! '\\", zones=[{"a": 1}]).messages()
        assert fields == {"text": " $echo ! '\\", "zones": [{"a": 1}]}
        [(_, fields)] = Pipeline("videotestsrc num-buffers=1 ! $echo text=$5/$x", echo=Echo).messages()
        assert fields["text"] == "$5/$x"
    """)


def test_a_mistake_in_the_line_or_its_bindings_is_named(backend):
    backend.run("""
        with raises("$path is not bound", "pth"):
            Pipeline("filesrc location=$path", pth="a")
        with raises("folder is bound but not used"):
            Pipeline("filesrc location=$folder/a.mp4", folder="a")
        with raises("$format cannot be bound"):
            Pipeline("videotestsrc pattern=$format", format="RGB")
        with raises("$step stands for an element", "not str"):
            Pipeline("videotestsrc ! $step", step="fakesink")
        with raises("$path", "not <function"):
            Pipeline("filesrc location=$path", path=lambda: 1)
        with raises("$path", "NUL"):
            Pipeline("filesrc location=$path", path="a\\0b")
        with raises("videoconvrt"):
            Pipeline("videotestsrc ! videoconvrt")
        with raises("many"):
            Pipeline("videotestsrc num-buffers=$n", n="many")
        with raises("no pipeline"):
            Pipeline(" ")
        with raises("unknown backend"):
            Pipeline(CLIP, backend="ffmpeg")
        with raises("nothing.mp4"):
            list(Pipeline("filesrc location=nothing.mp4 ! decodebin"))
        Pipeline("audiotestsrc num-buffers=1 ! wavenc ! filesink location=a.wav").run()
        with raises("has no", "stream"):
            list(Pipeline("filesrc location=a.wav ! decodebin"))
        with raises("no/folder"):
            Pipeline("videotestsrc ! filesink location=no/folder").run()
    """)


def test_keywords_set_an_elements_properties(backend):
    backend.run("""
        class Plain(pyml.Transform):
            threshold = pyml.Property(0.1, maximum=1.0)

        class Own(Plain):
            def __init__(self, model=None):
                self.model = model

        assert Plain(threshold=1).threshold == 1.0 and Plain().threshold == 0.1
        assert vars(Own(model="m", threshold=0.5)) == {"model": "m", "threshold": 0.5}
        with raises("treshold", "threshold", kind=TypeError):
            Plain(treshold=1)
        with raises("threshold", "2", kind=ValueError):
            Own(threshold=2)
    """)


def test_an_iterable_is_a_source_and_a_function_a_filter(backend):
    backend.run("""
        images = [np.full((48, 64, 3), 5 * n, np.uint8) for n in range(20)]
        line = "$images ! $brighten"
        frames = Pipeline(line, images=iter(images), brighten=lambda frame: frame.array + 5)
        assert [number(frame) for frame in frames] == list(range(1, 21))
        for channels in (0, slice(1), [0, 1, 2, 0]):
            stack = np.stack(images)[..., channels]
            assert [number(frame) for frame in Pipeline("$stack", stack=stack)] == list(range(20))
        assert list(Pipeline("$nothing", nothing=[])) == []
        line = "$frames ! x264enc ! mp4mux ! filesink location=out.mp4"
        Pipeline(line, frames=Pipeline(CLIP)).run()
    """)
    assert backend.frames_in("out.mp4") == 50


def test_an_instance_is_shared_and_its_hooks_never_overlap(backend):
    backend.run("""
        class Model(pyml.Transform):
            def __init__(self):
                self.events, self.inside = [], False
            def start(self):
                self.events.append("start")
            def process(self, frame):
                assert not self.inside
                self.inside = True
                time.sleep(0.0005)
                self.post("called")
                self.inside = False
            def stop(self):
                self.events.append("stop")

        model = Model()
        one, other, last = (Pipeline(CLIP + " ! $model", model=model) for _ in range(3))
        assert model.events == []
        assert len(list(zip(one, other, strict=True))) == 50
        assert model.events == ["start"]
        assert (len(one.messages()), len(other.messages())) == (50, 50)
        last.run()
        assert model.events == ["start", "stop"]
        Pipeline(CLIP + " ! $model ! $model name=again", model=model).run()
        assert model.events == ["start", "stop"] * 2
    """)


def test_a_worker_process_gets_a_class_or_the_error_says_why_not(backend):
    backend.write(
        "elements.py",
        """
        import os, pyml

        class Where(pyml.Transform):
            fails = pyml.Property(False)
            def process(self, frame):
                if self.fails:
                    raise KeyError("far away")
                frame.add_classification(str(os.getpid()))
        """,
    )
    backend.run("""
        from elements import Where

        class Here(Where):
            pass

        line = CLIP + " ! $step executor=process"
        places = {frame.classifications[0].label for frame in Pipeline(line, step=Where)}
        assert len(places) == 1 and places != {str(os.getpid())}
        with raises("far away", kind=KeyError):
            Pipeline(line + " fails=true", step=Where).run()
        for step, why in [(Where(), "instance"), (Here, "__main__"), (print, "function")]:
            with raises("worker process", why):
                Pipeline(line, step=step).run()
        with raises("one instance", "workers"):
            Pipeline(CLIP + " ! $step workers=2", step=Where()).run()
    """)


@pytest.mark.parametrize("hook", ["start", "process", "drain", "stop"])
def test_a_hooks_exception_is_raised_as_itself(backend, hook):
    backend.run(f"""
        import traceback

        class Mine(Exception):
            pass

        error = Mine()
        def {hook}(self, *frame):
            raise error

        Failing = type("Failing", (pyml.Transform,), {{"process": lambda *_: None, "{hook}": {hook}}})
        for element in (Failing, Failing()):
            for finish in (list, pyml.Pipeline.run):
                try:
                    finish(Pipeline(CLIP + " ! $element", element=element))
                except Mine as raised:
                    assert raised is error
                    assert traceback.extract_tb(raised.__traceback__)[-1].name == "{hook}"
                else:
                    raise AssertionError
    """)


def test_the_frames_ahead_of_a_failure_arrive_and_a_dropped_one_warns(backend):
    backend.run("""
        import warnings

        def fussy(frame):
            if number(frame) == 7:
                raise ValueError("seven")

        seen = []
        with raises("seven", kind=ValueError):
            for frame in Pipeline(CLIP + " ! $fussy", fussy=fussy):
                seen.append(number(frame))
        assert seen == list(range(7)), seen
        with warnings.catch_warnings(record=True, action="always") as caught:
            assert len(list(Pipeline(CLIP + " ! $fussy on-error=drop", fussy=fussy))) == 49
        assert ["seven" in str(warning.message) for warning in caught] == [True]
        with raises("StopIteration"):
            list(Pipeline(CLIP + " ! $ends", ends=lambda frame: next(iter([]))))
        with raises("wrong", "str"):
            list(Pipeline(CLIP + " ! $wrong", wrong=lambda frame: "text"))
    """)
