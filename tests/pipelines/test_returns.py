"""What a hook returns, and what downstream gets for it."""

import numpy as np
import pytest

from tests.harness import PROBE, pictures, subject

pytestmark = pytest.mark.application

FRAME = 40_000_000


def play(backend, body, frames, format="RGB", sink="filesink location=out.raw", **parts):
    backend.write("subject.py", subject("pyml", body, format=format, **parts))
    return backend.run(f"{backend.video(frames, format)} ! pyelement module=subject.py ! {sink}")


@pytest.mark.parametrize("width", [32, 33])
@pytest.mark.parametrize(
    "expression",
    [
        "pixels[::-1]",
        "pixels[:, ::-1]",
        "pixels[..., ::-1]",
        "pixels[::2, ::2]",
        "pixels.transpose(1, 0, 2)",
        "np.asfortranarray(pixels)",
        "np.broadcast_to(pixels[:1], pixels.shape)",
        "~pixels",
    ],
)
def test_any_view_comes_out_right(backend, expression, width):
    frames = pictures.random("RGB", width, 10)
    play(backend, f"pixels = frame.array\nreturn {expression}", frames)
    expected = [[eval(expression, {"np": np, "pixels": pixels})] for [pixels] in frames]
    height, width, _ = expected[0][0].shape
    pictures.assert_equal(backend.read_video("RGB", width, height), expected)


@pytest.mark.parametrize("format", ["RGB", "I420", "NV12"])
@pytest.mark.parametrize(
    "expression",
    ["tuple(~plane for plane in frame.planes)", "b''.join((~p).tobytes() for p in frame.planes)"],
)
def test_planes_or_bytes_replace_an_image(backend, format, expression):
    frames = pictures.random(format, 33, 11)
    play(backend, f"return {expression}", frames, format)
    expected = [[~plane for plane in planes] for planes in frames]
    pictures.assert_equal(backend.read_video(format, 33, 11), expected)


def test_a_reused_array_does_not_change_earlier_outputs(backend):
    frames = pictures.random("RGB", 32, 8, count=30)
    body = "self.out[...] = frame.array\nreturn self.out"
    start = "self.out = np.empty((8, 32, 3), 'u1')"
    play(backend, body, frames, sink="queue ! filesink location=out.raw", start=start)
    pictures.assert_equal(backend.read_video("RGB", 32, 8), frames)


def test_an_image_of_another_size_keeps_its_times_and_scales_its_boxes(backend):
    body = "add_box('cat', 192, 108, 384, 216, 0.5)\n"
    body += "return pyml.Output(np.zeros((640, 640, 3), 'u1'), scale_boxes=True)"
    said = play(backend, body, pictures.random("RGB", 768, 432), sink=PROBE).said
    assert [(f["size"], f["pts"], f["duration"], f["boxes"]) for f in said] == [
        ([640, 640], index * FRAME, FRAME, [["cat", 160, 160, 320, 320, 0.5, None]])
        for index in range(3)
    ]


def test_the_size_may_change_with_every_frame(backend):
    body = "return None if self.count == 3 else np.zeros((self.count * 4, 8, 3), 'u1')"
    said = play(backend, body, pictures.random("RGB", 16, 16, count=4), sink=PROBE).said
    assert [frame["size"] for frame in said] == [[8, 4], [8, 8], [16, 16], [8, 16]]


def test_output_caps_change_the_format(backend):
    frames = pictures.random("RGBA", 33, 10)
    members = "OUTPUT_CAPS = 'video/x-raw,format=RGB'"
    body = "return None if self.count == 2 else frame.array[..., :3]"
    play(backend, body, frames, "RGBA", members=members)
    expected = [[pixels[..., :3]] for [pixels] in frames[::2]]
    pictures.assert_equal(backend.read_video("RGB", 33, 10), expected)


@pytest.mark.parametrize(
    ("expression", "found"),
    [
        ("frame.array.astype('float32')", "a float32 array of shape (8, 16, 3)"),
        ("frame.array.ravel()[:-1]", "a uint8 array of shape (383,)"),
        ("frame.array[..., :2]", "a uint8 array of shape (8, 16, 2)"),
        ("frame.array[:0]", "a uint8 array of shape (0, 16, 3)"),
        ("b'abc'", "3 bytes"),
        ("'text'", "str"),
    ],
)
def test_a_wrong_image_is_an_error_that_says_what_was_expected(backend, expression, found):
    backend.write("wrong.py", subject("pyml", f"return {expression}"))
    source = backend.video(pictures.random("RGB", 16, 8), "RGB")
    backend.fail(
        f"{source} ! pyelement module=wrong.py ! fakesink",
        "expected a uint8 array of shape (height, width, 3) for RGB video",
        f"but got {found}",
    )


def test_emitting_a_short_image_is_an_error_at_the_call(backend):
    backend.write("short.py", subject("g2g", "meta.emit(b'abc')"))
    source = backend.video(pictures.random("RGB", 16, 8), "RGB")
    line = f"{source} ! pyelement module=short.py ! fakesink"
    backend.fail(line, "its 384 bytes, but got 3 bytes", "short.py, line")


def test_an_emitted_image_replaces_the_frame(backend):
    frames = pictures.random("RGB", 33, 8)
    backend.write("flip.py", subject("g2g", "meta.emit(planes()[0][::-1])"))
    source = backend.video(frames, "RGB")
    backend.run(f"{source} ! pyelement module=flip.py ! filesink location=out.raw")
    pictures.assert_equal(backend.read_video("RGB", 33, 8), [[p[::-1]] for [p] in frames])


def test_dropping_every_frame_still_prerolls_and_ends(backend):
    play(backend, "return pyml.DROP", pictures.random("RGB", 16, 8), sink="queue ! fakesink")
    play(backend, "return pyml.DROP", pictures.random("RGB", 16, 8))
    assert (backend.folder / "out.raw").read_bytes() == b""


@pytest.mark.parametrize(
    "body",
    [
        "return [None, pyml.Output(~frame.array, pts=frame.pts + 20_000_000, duration=5)]",
        "yield frame\nframe.array ^= 255\nyield pyml.Output(frame, frame.pts + 20_000_000, 5)",
    ],
    ids=["list", "generator"],
)
def test_several_results_leave_in_turn(backend, body):
    frames = pictures.random("RGB", 33, 8, count=2)
    sink = f"tee name=t t. ! queue ! filesink location=out.raw t. ! queue ! {PROBE}"
    said = play(backend, body, frames, sink=sink).said
    assert [(frame["pts"], frame["duration"]) for frame in said] == [
        (0, FRAME),
        (FRAME // 2, 5),
        (FRAME, FRAME),
        (FRAME * 3 // 2, 5),
    ]
    expected = [planes for [pixels] in frames for planes in ([pixels], [~pixels])]
    pictures.assert_equal(backend.read_video("RGB", 33, 8), expected)


def test_a_generator_streams_as_it_yields(backend):
    backend.write("meeting.py", "import threading\narrived = threading.Semaphore(0)")
    top = "from meeting import arrived"
    backend.write("sink.py", subject("pyml", "arrived.release()", top=top))
    body = "for _ in range(3):\n    yield frame.array\n    say(arrived.acquire(timeout=20))"
    frames = pictures.random("RGB", 8, 8, count=1)
    assert play(backend, body, frames, sink="pysink module=sink.py", top=top).said == [True] * 3


def test_a_kept_frame_can_leave_later_and_drain_starts_where_the_input_ended(backend):
    body = "last, self.last = self.last, frame\nreturn last or pyml.DROP"
    end = "return [self.last, self.last.array, self.last.array]"
    frames = pictures.random("RGB", 8, 8)
    said = play(backend, body, frames, sink=PROBE, start="self.last = None", end=end).said
    assert [(f["pts"], f["duration"]) for f in said] == [(n * FRAME, FRAME) for n in range(5)]


def test_a_batch_hook_alone_serves_one_stream(backend, convention):
    sources = {
        "pyml": """
            import pyml
            class Batch(pyml.Transform):
                def process_batch(self, frames):
                    return [~frame.array for frame in frames]
        """,
        "g2g": """
            import numpy as np
            class Batch:
                INPUT_CAPS = "video/x-raw,format=RGB"
                def g2g_process_batch(self, buffers, width, height, fmt, meta):
                    np.frombuffer(buffers[0], "u1")[...] ^= 255
        """,
    }
    backend.write("batch.py", sources[convention])
    frames = pictures.random("RGB", 33, 8)
    source = backend.video(frames, "RGB")
    backend.run(f"{source} ! pyelement module=batch.py ! filesink location=out.raw")
    pictures.assert_equal(backend.read_video("RGB", 33, 8), [[~pixels] for [pixels] in frames])


def test_untagged_hd_video_looks_the_same_at_half_its_size(backend):
    green = [np.full(shape, level, "u1") for shape, level in [((720, 16), 149), ((360, 8), 77)]]
    source = backend.video([[*green, np.full((360, 8), 59, "u1")]], "I420")
    halve = "return tuple(plane[::2, ::2] for plane in frame.planes)"
    backend.write("half.py", subject("pyml", halve, format="I420"))
    backend.write("show.py", subject("pyml", "say(frame.array[4, 4].tolist())"))
    line = f"{source} ! pyelement module=half.py ! videoconvert ! pysink module=show.py"
    assert backend.run(line).said[0] == pytest.approx([30, 200, 44], abs=6)
