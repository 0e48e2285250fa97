"""Frames that a tee shares, and frames that a class keeps."""

import zlib

import pytest

from tests.harness import PROBE, pictures, subject

# The address of a frame's pixels shows whether they were copied.
WHERE = "say(self.__module__, planes()[0].ctypes.data)"


def test_drawing_after_a_tee_leaves_the_other_branch_alone(backend, convention):
    frames = pictures.random("RGB", 322, 20, count=20)
    backend.write("draw.py", subject(convention, "planes()[0][...] = 7"))

    backend.run(
        f"{backend.video(frames, 'RGB')} ! tee name=t "
        "t. ! queue ! pyelement module=draw.py ! filesink location=out.raw "
        "t. ! queue ! filesink location=other.raw"
    )

    assert (backend.folder / "other.raw").read_bytes() == (backend.folder / "in.raw").read_bytes()
    pictures.assert_equal(backend.read_video("RGB", 322, 20), [[p * 0 + 7] for [p] in frames])


@pytest.mark.parametrize("constant", ["WRITES_PIXELS", "READS_PIXELS"])
def test_a_class_that_does_not_draw_causes_no_copy(backend, convention, constant):
    modest = subject(convention, "add_box('cat', 1, 1, 2, 2)", members=f"{constant} = False")
    backend.write("modest.py", modest)
    for name in ("left", "right"):
        backend.write(f"{name}.py", subject(convention, WHERE, members="WRITES_PIXELS = False"))

    said = backend.run(
        f"{backend.video(pictures.random('RGB', 64, 8, count=10), 'RGB')} ! tee name=t "
        "t. ! queue ! pyelement module=modest.py ! pyelement module=left.py ! fakesink "
        "t. ! queue ! pyelement module=right.py ! fakesink"
    ).said

    left, right = ([where for name, where in said if name == side] for side in ("left", "right"))
    assert left == right and len(left) == 10


def test_writing_to_a_read_only_frame_is_an_error(backend, convention):
    source = subject(convention, "planes()[0][...] = 0", members="WRITES_PIXELS = False")
    backend.write("cheat.py", source)
    line = "videotestsrc num-buffers=1 ! videoconvert ! pyelement module=cheat.py ! fakesink"
    backend.fail(line, "read-only")


def test_boxes_added_after_a_tee_stay_on_their_branch(backend, convention):
    for name in ("first", "second"):
        body = f"add_box('{name}', 1, 2, 3, 4)"
        backend.write(f"{name}.py", subject(convention, body, members="READS_PIXELS = False"))

    said = backend.run(
        f"{backend.video(pictures.random('RGB', 16, 16), 'RGB')} ! pyelement module=first.py "
        f"! tee name=t t. ! queue ! pyelement module=second.py ! {PROBE} py::tag=with "
        f"t. ! queue ! {PROBE} py::tag=without"
    ).said

    labels = sorted((frame["tag"], [box[0] for box in frame["boxes"]]) for frame in said)
    assert labels == [("with", ["first", "second"])] * 3 + [("without", ["first"])] * 3


KEEPERS = [
    ("pyml", "frame", "kept.array"),
    ("pyml", "frame.array", "kept"),
    ("pyml", "frame.array[::-1][::-1]", "kept"),
    ("pyml", "memoryview(frame.array)", "np.asarray(kept)"),
    ("g2g", "buf", "np.frombuffer(kept, 'u1')"),
    ("g2g", "memoryview(buf)", "np.frombuffer(kept, 'u1')"),
    ("g2g", "planes()[0]", "kept"),
]


@pytest.mark.parametrize("width", [320, 322])
@pytest.mark.parametrize(("convention", "kept", "pixels"), KEEPERS)
def test_a_kept_frame_keeps_its_pixels(backend, convention, kept, pixels, width):
    frames = pictures.random("RGB", width, 24, count=25)
    body = f"""
        planes()[0][0] = self.count
        self.kept.append({kept})
        if len(self.kept) > 10:
            kept = self.kept.pop(0)
            say(checksum({pixels}))
    """
    backend.write("keep.py", subject(convention, body, start="self.kept = []"))
    backend.write("invert.py", subject(convention, "planes()[0][...] ^= 255"))

    result = backend.run(
        f"{backend.video(frames, 'RGB')} ! pyelement module=keep.py ! pyelement module=invert.py "
        "! filesink location=out.raw"
    )

    for count, [picture] in enumerate(frames, 1):
        picture[0] = count
    assert result.said == [zlib.crc32(picture.tobytes()) for [picture] in frames[:15]]
    pictures.assert_equal(backend.read_video("RGB", width, 24), [[~p] for [p] in frames])


def test_a_kept_meta_sink_keeps_no_pixels(backend):
    backend.write("keep.py", subject("g2g", f"self.meta = meta\n{WHERE}"))
    backend.write("after.py", subject("g2g", WHERE))
    source = backend.video(pictures.random("RGB", 64, 8, count=5), "RGB")

    said = backend.run(
        f"{source} ! pyelement module=keep.py ! pyelement module=after.py ! fakesink"
    ).said

    lent, passed = ([where for name, where in said if name == side] for side in ("keep", "after"))
    assert lent == passed and len(lent) == 5
