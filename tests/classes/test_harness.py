"""`pyml.testing`."""

import enum
import gc
import subprocess
import sys
import traceback
import weakref
from pathlib import Path

import numpy as np
import pytest

import pyml
from pyml.testing import Harness

SECOND = 10**9


def picture(level=0, width=8, height=6, channels=3):
    return np.full((height, width, channels), level, np.uint8)


def boxes(frame):
    return [(box.label, box.x, box.y, box.w, box.h, box.track_id) for box in frame.detections]


class Mode(enum.Enum):
    ADD = 1
    TAKE_AWAY = -1


class Shift(pyml.Transform):
    amount = pyml.Property(1, maximum=100)
    mode = pyml.Property(Mode.ADD)
    note = pyml.Property("")

    def start(self):
        self.calls = ["start"]

    def process(self, frame):
        frame.array = (frame.array.astype(int) + self.amount * self.mode.value).astype("u1")
        frame.add_detection("new", 1, 2, 3, 4, track_id=7)
        frame.blobs["count"] = str(len(frame.detections)).encode()
        self.post("shifted", by=self.amount, more={"list": [1.5, b"\0", None]})

    def drain(self):
        self.calls.append("drain")

    def flush(self):
        self.calls.append("flush")

    def stop(self):
        self.calls.append("stop")


class G2gShift:
    INPUT_CAPS = "video/x-raw,format=RGB"
    amount = 1

    def g2g_properties(self):
        return ["amount"]

    def g2g_process(self, buf, width, height, format, meta):
        np.frombuffer(buf, "u1")[:] += self.amount
        meta.set_class_names(["new"])
        meta.relate(meta.add_object(0, 1, 2, 3, 4, 1.0), meta.add_tracking(7))
        meta.add_blob("count", str(len(meta.objects()) + 1).encode())


@pytest.mark.parametrize("element", [Shift, G2gShift])
def test_pixels_results_and_times_come_back(element):
    source = picture(10)
    with Harness(element, amount=5) as harness:
        marked = harness.frame(source)
        marked.add_detection("old", 0, 0, 2, 2)
        first, second = harness.push(source, marked)
        harness.set(amount=7)
        [third] = harness.push(harness.frame(source, pts=SECOND))
        [fourth] = harness.push(third.array)

    assert [frame.array.max() for frame in (first, second, third, fourth)] == [15, 15, 17, 24]
    assert source.max() == marked.array.max() == 10 and len(marked.detections) == 1
    assert boxes(second) == [("old", 0, 0, 2, 2, None), ("new", 1, 2, 3, 4, 7)]
    assert (first.blobs, second.blobs) == ({"count": b"1"}, {"count": b"2"})
    assert (first.pts, second.pts, fourth.pts) == (0, 33_333_333, SECOND + 33_333_333)
    assert (first.width, first.height, first.format) == (8, 6, "RGB")


def test_hooks_messages_and_the_instance_can_be_seen():
    with Harness(Shift, mode=Mode.TAKE_AWAY, note=Path("a/b"), amount=np.int64(2)) as harness:
        with pytest.raises(RuntimeError, match="no instance yet"):
            _ = harness.instance
        assert harness.push(picture(9))[0].array.max() == 7
        harness.flush()
        harness.set(mode="add")
        [again] = harness.push(picture(9))
        assert (again.array.max(), again.pts, harness.drain()) == (11, 0, [])
    assert harness.instance.calls == ["start", "flush", "drain", "stop"]
    assert harness.instance.note == "a/b"
    assert harness.messages == [("shifted", {"by": 2, "more": {"list": [1.5, b"\0", None]}})] * 2
    with pytest.raises(RuntimeError, match="Shift has been closed"):
        harness.push(picture())


class Trouble(Exception):
    pass


@pytest.mark.parametrize("hook", ["__init__", "start", "process", "drain", "flush", "stop"])
@pytest.mark.parametrize("max_batch", [1, 2])
def test_a_hook_s_own_exception_reaches_the_test(hook, max_batch):
    trouble = Trouble()

    def break_down(*_):
        raise trouble

    hooks = {"process_batch": lambda *_: None, hook.replace("process", "process_batch"): break_down}
    broken = type("Broken", (pyml.Transform,), hooks)
    with pytest.raises(Trouble) as caught, Harness(broken, max_batch=max_batch) as harness:
        harness.push(picture())
        harness.flush()
        harness.drain()
    assert caught.value is trouble
    assert traceback.extract_tb(caught.tb)[-1].name == "break_down"


def test_a_failed_class_is_not_called_again():
    class Fails:
        def g2g_process(self, buf, width, height, format, meta):
            assert width == 0

    with Harness(Fails) as harness:
        with pytest.raises(AssertionError, match="8 == 0"):
            harness.push(picture(channels=4))
        with pytest.raises(RuntimeError, match="Fails has failed"):
            harness.push(picture(channels=4))


def test_a_result_is_checked_as_in_a_pipeline():
    class Floats(pyml.Transform):
        def process(self, frame):
            return frame.array / 255

    with pytest.raises(ValueError, match=r"(?s)expected a uint8 array.*Floats\.process failed"):
        Harness(Floats).push(picture())


def test_access_is_as_in_a_pipeline():
    class Scribbles(pyml.Sink):
        def process(self, frame):
            frame.array[...] = 0

    with pytest.raises(ValueError, match="read-only"):
        Harness(Scribbles).push(picture())


def test_a_kept_frame_and_the_output_are_apart():
    class Keeps(pyml.Transform):
        def process(self, frame):
            self.kept = frame.array

    with Harness(Keeps) as harness:
        [frame] = harness.push(picture(3))
    frame.array[...] = 0
    assert harness.instance.kept.min() == 3


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: Harness(Shift()), "expected an element's class"),
        (lambda: Harness(int), "int is not an element"),
        (lambda: Harness(Shift, amont=1), 'no property "amont".*amount'),
        (lambda: Harness(Shift, amount=101), "at most 100"),
        (lambda: Harness(Shift, amount=b"1"), "can be a bool, a number"),
        (lambda: Harness(Shift, "RGB video"), "is not caps text"),
        (lambda: Harness(Shift).push(picture(channels=4)), r"shape \(height, width, 3\)"),
        (lambda: Harness(Shift).push("words"), "but got str"),
        (lambda: Harness(Shift, "video/x-raw,format=BGR").push(picture()), "Shift takes.*RGB"),
        (lambda: Harness(Shift, "video/x-raw,width=9").push(picture()), "width=9.*8"),
        (lambda: Harness(Shift, input_caps="video/x-raw,width=[16,99]").push(picture()), "takes"),
        (lambda: Harness(Shift).pull(), "use push"),
    ],
)
def test_misuse_is_explained(make, words):
    with pytest.raises((TypeError, ValueError), match=words):
        make()


def test_the_format_follows_the_data_where_the_class_has_a_choice():
    class Open(pyml.Transform):
        INPUT_CAPS = "video/x-raw,format={BGR,RGBA,NV12}"

        def process(self, frame):
            pass

    planes = np.zeros((6, 8), "u1"), np.zeros((3, 4, 2), "u1")
    frames = Harness(Open).push(picture(), picture(channels=4), planes)
    assert [frame.format for frame in frames] == ["BGR", "RGBA", "NV12"]
    caps = "video/x-raw,format=NV12,width=8,height=6,framerate=5/1"
    [frame] = Harness(Open, caps).push(bytes(72))
    assert (frame.planes[1].shape, frame.duration) == ((3, 4, 2), SECOND // 5)


def test_outputs_drops_and_captions_arrive():
    class Shrinks(pyml.Transform):
        OUTPUT_CAPS = "video/x-raw,format=GRAY8"

        def process(self, frame):
            if not frame.array.any():
                return pyml.DROP
            frame.add_detection("box", 2, 2, 4, 4)
            return [frame.array[::2, ::2, 0], pyml.Output("bright", pad="text_src")]

    with Harness(Shrinks) as harness:
        [frame] = harness.push(picture(0), picture(1))
    assert (frame.format, frame.array.shape, frame.pts) == ("GRAY8", (3, 4, 1), 33_333_333)
    assert boxes(frame) == [("box", 1, 1, 2, 2, None)]
    assert [(text.text, text.pts) for text in harness.texts] == [("bright", 33_333_333)]


@pytest.mark.parametrize(
    ("caps", "data", "field", "gives"),
    [
        ("video/x-raw,format=RGB,colorimetry=sRGB", picture(), "colorimetry", "format=BGR"),
        (
            "audio/x-raw,format=S16LE,channels=2,channel-mask=0x3",
            np.zeros((8, 2), "i2"),
            "channel-mask",
            "channels=1",
        ),
    ],
)
def test_a_field_is_inherited_only_with_the_one_it_describes(caps, data, field, gives):
    media = caps.split(",")[0]

    class Converts(pyml.Transform):
        INPUT_CAPS = media

        def process(self, frame):
            return frame.array.tobytes() if frame.array.ndim == 2 else frame.array.copy()

    for output, is_inherited in (media, True), (f"{media},{gives}", False):
        with Harness(Converts, caps, output_caps=output) as harness:
            [frame] = harness.push(data)
        assert (field in frame.caps) == is_inherited


def test_only_on_keeps_frames_from_the_class():
    with Harness(Shift, only_on="detections") as harness:
        marked = harness.frame(picture())
        marked.add_detection("cat", 0, 0, 1, 1)
        assert [frame.array.max() for frame in harness.push(picture(), marked)] == [0, 1]


def test_audio_is_stamped_by_its_samples():
    class Seconds(pyml.Transform):
        INPUT_CAPS = OUTPUT_CAPS = "audio/x-raw,format={F32LE,S16LE},rate=[8000,16000]"
        held = np.zeros((0, 2), "i2")

        def process(self, frame):
            self.held = np.concatenate([self.held, frame.array])
            while len(self.held) >= 8000:
                yield self.held[:8000]
                self.held = self.held[8000:]

        def drain(self):
            return self.held

    sound = np.arange(40000).astype("i2").reshape(-1, 2)
    with Harness(Seconds) as harness:
        frames = harness.push(*np.array_split(sound, 7)) + harness.drain()
    assert [(frame.pts / SECOND, frame.duration / SECOND) for frame in frames] == [
        (0, 1),
        (1, 1),
        (2, 0.5),
    ]
    np.testing.assert_array_equal(np.concatenate([frame.array for frame in frames]), sound)


class Shout(pyml.Transform):
    INPUT_CAPS = OUTPUT_CAPS = "text/x-raw"

    def process(self, frame):
        return frame.text.upper()


class G2gShout:
    INPUT_CAPS = OUTPUT_CAPS = "text/x-raw,format=utf8"

    def g2g_process_payload(self, buffers, caps, meta):
        meta.emit(bytes(buffers[0]).decode().upper())


@pytest.mark.parametrize("element", [Shout, G2gShout])
def test_text_goes_in_and_out(element):
    with Harness(element) as harness:
        frames = harness.push(harness.frame("größe", pts=5, duration=10), "b")
    assert [(frame.text, frame.pts) for frame in frames] == [("GRÖSSE", 5), ("B", 15)]


class Endless(pyml.Source):
    def frames(self):
        for level in range(10**9):
            yield picture(level, 4, 2)


class G2gEndless:
    OUTPUT_CAPS = "video/x-raw,format=RGB"
    level = -1

    def g2g_produce(self, buf, width, height, format, meta):
        self.level += 1
        np.frombuffer(buf, "u1")[:] = self.level
        return True


@pytest.mark.parametrize("element", [Endless, G2gEndless])
def test_a_source_is_pulled_from(element):
    with Harness(element, "video/x-raw,width=4,height=2,framerate=2/1") as source:
        frames = source.pull(2) + source.pull()
        with pytest.raises(TypeError, match="use pull"):
            source.push(picture())
    assert [(frame.array.max(), frame.pts) for frame in frames] == [
        (level, level * SECOND // 2) for level in range(3)
    ]
    assert frames[0].array.shape == (2, 4, 3)


def test_a_sink_gives_nothing():
    class Counts(pyml.Sink):
        total = 0

        def process(self, frame):
            self.total += int(frame.array.max())

    with Harness(Counts) as sink:
        assert sink.push(picture(2), picture(3)) == []
    assert sink.instance.total == 5


def test_an_aggregator_gets_one_frame_from_each_input():
    class Sum(pyml.Aggregator):
        def process_batch(self, frames):
            self.post("round", streams=[frame.stream for frame in frames])
            return sum(frame.array for frame in frames)

    with Harness(Sum) as harness:
        frames = harness.push(picture(1), picture(2), picture(4))
        frames += harness.push(None, picture(8), picture(16))
        assert harness.push(None, None) == []
    assert [(frame.array.max(), frame.pts) for frame in frames] == [(7, 0), (24, 33_333_333)]
    assert [fields["streams"] for _, fields in harness.messages] == [[0, 1, 2], [1, 2]]


def test_a_g2g_class_can_be_an_aggregator():
    class Counts:
        def g2g_process_batch(self, buffers, width, height, format, meta):
            meta.add_blob("inputs", bytes(bytes(buffer)[0] for buffer in buffers))

    with Harness(Counts, aggregate=True) as harness:
        [frame] = harness.push(picture(1, channels=4), picture(2, channels=4))
    assert frame.blobs == {"inputs": b"\1\2"}


def test_frames_are_batched_up_to_the_end_of_a_push():
    class Batches(pyml.Transform):
        def process_batch(self, frames):
            return [frame.array + len(frames) for frame in frames]

    with Harness(Batches, max_batch=3) as harness:
        for _ in range(20):
            frames = harness.push(*(picture(10 * index) for index in range(5)))
            assert [frame.array.max() for frame in frames] == [3, 13, 23, 32, 42]


def test_a_harness_that_is_forgotten_stops_and_frees_its_instance():
    harness = Harness(Shift)
    harness.push(picture())
    calls, instance = harness.instance.calls, weakref.ref(harness.instance)
    del harness
    gc.collect()
    assert calls == ["start", "stop"] and instance() is None


@pytest.mark.parametrize("max_batch", [1, 2])
def test_python_exits_cleanly_with_a_harness_open(max_batch):
    program = f"""if True:
        import numpy, pyml.testing
        class Idle(pyml.Transform):
            def process_batch(self, frames): pass
        harness = pyml.testing.Harness(Idle, max_batch={max_batch})
        print(len(harness.push(numpy.zeros((2, 2, 3), "u1"))))
    """
    ended = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=60)
    assert (ended.returncode, ended.stdout, ended.stderr) == (0, b"1\n", b"")


def test_a_test_and_a_tensor_pass_the_type_checker(tmp_path):
    program = """if True:
        import numpy, pyml
        from pyml.testing import Harness
        class Counts(pyml.Transform):
            count = 0
            def process(self, frame: pyml.Frame) -> None:
                frame.tensor((8, 8), mean=(0.5, 0.5, 0.5), letterbox=True)
                frame.add_detections("cat", frame.boxes_from_tensor([[1, 2, 3, 4]], "xyxy"))
        with Harness(Counts, only_on="x") as harness:
            [frame] = harness.push(numpy.zeros((2, 2, 3), "u1"))
        reveal_type((harness.instance.count, frame.detections[0].label))
    """
    command = [sys.executable, "-m", "mypy", "--strict", "--cache-dir=/dev/null", "-c", program]
    said = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    assert "Success" in said and "tuple[int, str]" in said.replace("builtins.", ""), said
