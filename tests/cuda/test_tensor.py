"""The tensor kernel and its memory, on the test driver."""

import numpy as np

from tests.cuda.classes import (
    TENSOR_FORMATS,
    TENSOR_MAKER,
    check_tensors_match_the_processor_s,
    device_subject,
    run_in_another_context,
    through_device,
)
from tests.harness import installation, pictures

HOST = "pyelement module=subject.py"


def greys(count):
    """Frames of NV12 whose luma is 16, 26, 36 and so on."""
    chroma = np.full((24, 32, 2), 128, "u1")
    return [[np.full((48, 64), 16 + 10 * index, "u1"), chroma] for index in range(count)]


def levels(count):
    return [round(10 * index * 255 / 219) for index in range(count)]


def test_the_kernel_matches_the_processor(cuda):
    top = "from cudakit import *\nEXPORTS = from_dlpack, from_interface"
    formats = TENSOR_FORMATS + ["YUY2", "UYVY"] * installation.IS_NEW
    check_tensors_match_the_processor_s(cuda, formats, top)


def test_a_tensor_is_one_kernel_into_memory_that_is_reused(cuda, convention):
    body = f"""
        tensor = {TENSOR_MAKER[convention]}.tensor((8, 8), dtype="uint8")
        say(int(from_dlpack(tensor).max()), tensor.cuda_context == primary_context())
    """
    cuda.write("subject.py", device_subject(convention, body))
    source = cuda.video(greys(12), "NV12")
    cuda.run(through_device(source, "identity", "NV12"))
    bare = cuda.counts

    said = cuda.run(through_device(source, HOST, "NV12")).said

    assert said == [[level, True] for level in levels(12)]
    assert cuda.counts["kernels"] == 12
    assert cuda.counts["allocations"] <= bare["allocations"] + 1
    for kind in ("uploads", "downloads", "device_copies", "device_waits"):
        assert cuda.counts[kind] == bare[kind]


def test_crops_are_one_kernel_and_their_number_may_change(cuda, convention):
    body = f"""
        boxes = [[x, 3, 9, 9] for x in range(self.count % 4)]
        crops = {TENSOR_MAKER[convention]}.crops(boxes, (8, 6), dtype="uint8")
        say(crops.shape, [int(crop.max()) for crop in from_dlpack(crops)] if boxes else [])
    """
    cuda.write("subject.py", device_subject(convention, body))
    source = cuda.video(greys(12), "NV12")
    cuda.run(through_device(source, "identity", "NV12"))
    bare = cuda.counts

    said = cuda.run(through_device(source, HOST, "NV12")).said

    counts = zip([1, 2, 3, 0] * 3, levels(12), strict=True)
    assert said == [[[count, 3, 6, 8], [level] * count] for count, level in counts]
    assert cuda.counts["kernels"] == 9
    assert cuda.counts["allocations"] <= bare["allocations"] + 3
    assert cuda.counts["downloads"] == bare["downloads"]


def test_kept_tensors_keep_their_values_and_no_frame(cuda, convention):
    body = f"""
        self.kept += (from_dlpack({TENSOR_MAKER[convention]}.tensor((8, 8), dtype="uint8")),)
        if self.count == 12:
            say([int(tensor.max()) for tensor in self.kept])
    """
    cuda.write("subject.py", device_subject(convention, body))
    assert cuda.run(through_device(cuda.video(greys(12), "NV12"), HOST, "NV12")).said == [
        levels(12)
    ]
    assert cuda.counts["device_copies"] == 0


def test_a_class_that_keeps_frames_still_reuses_tensor_memory(cuda, convention):
    body = f"""
        self.kept += (planes[0],)
        say(address({TENSOR_MAKER[convention]}.tensor((8, 8))))
    """
    cuda.write("subject.py", device_subject(convention, body))
    said = cuda.run(through_device(cuda.video(greys(6), "NV12"), HOST, "NV12")).said
    assert said == said[:1] * 6


def test_letting_go_of_device_memory_does_not_hold_up_python(cuda):
    body = """
        tensors = [frame.tensor((8, 8)) for _ in range(8)]
        assert len(set(map(address, tensors))) == 8
        names = b"device_waits", b"live", b"waits_with_gil"
        before = np.array([driver.test_count(name) for name in names])
        del tensors
        say(([driver.test_count(name) for name in names] - before).tolist())
    """
    cuda.write("subject.py", device_subject("pyml", body))
    [(waits, growth, with_gil)] = cuda.run(
        through_device(cuda.video(greys(1), "NV12"), HOST, "NV12")
    ).said
    assert (waits, with_gil) == (8, 0) and growth < 0


def test_memory_of_another_context_gives_tensors_too(cuda):
    body = "say(int(from_dlpack(frame.tensor(dtype='uint8')).max()))"
    cuda.write("subject.py", device_subject("pyml", body))
    assert run_in_another_context(cuda, cuda.video(greys(3), "NV12"), HOST).said == levels(3)


def test_rgb_that_a_cuda_hook_is_shown_as_nv12_keeps_its_colour(cuda):
    body = f"say(from_dlpack({TENSOR_MAKER['g2g']}.tensor((1, 1), dtype='uint8')).ravel().tolist())"
    cuda.write("subject.py", device_subject("g2g", body, format="BGRA"))
    frames = [[np.full((8, 8, 4), (30, 90, 200, 255), "u1")]]
    [colour] = cuda.run(through_device(cuda.video(frames, "BGRA"), HOST, "BGRA")).said
    np.testing.assert_allclose(colour, [200, 90, 30], atol=2)


def test_a_tensor_can_be_the_output(cuda):
    frames = pictures.random("RGB", 32, 16)
    body = "return frame.tensor(layout='HWC', dtype='uint8')"
    cuda.write("subject.py", device_subject("pyml", body, format="RGB"))
    cuda.run(through_device(cuda.video(frames, "RGB"), HOST, "RGB"))
    pictures.assert_equal(cuda.read_video("RGB", 32, 16), frames)
