"""The tensor kernel on a real GPU, and its order among torch's work."""

import numpy as np
import pytest

from tests.cuda.classes import (
    TENSOR_FORMATS,
    TENSOR_MAKER,
    check_tensors_match_the_processor_s,
    device_subject,
    through_device,
)
from tests.harness import subject

HOST = "pyelement module=subject.py"
TORCH = "import torch\nside = torch.cuda.Stream()"
COUNT = 300

# Each leaves a frame's brightest level in `seen`, behind a kernel of about half a millisecond.
LATE_WORK = {
    "read on a side stream": """
        with torch.cuda.stream(side):
            tensor = torch.from_dlpack(make())
            torch.cuda._sleep(1_000_000)
            seen = tensor.max()
    """,
    "read on the default stream": """
        tensor = torch.from_dlpack(make())
        torch.cuda._sleep(1_000_000)
        seen = tensor.max()
    """,
    "read by the array interface": """
        tensor = torch.as_tensor(make(), device="cuda")
        with torch.cuda.stream(side):
            torch.cuda._sleep(1_000_000)
            seen = tensor.max()
    """,
    "frame edited before and after": """
        with torch.cuda.stream(side):
            luma = torch.from_dlpack(planes[0])
            true = luma.clone()
            luma.zero_()
            torch.cuda._sleep(1_000_000)
            luma.copy_(true)
            tensor = make()
            luma.zero_()
            seen = torch.from_dlpack(tensor).max()
    """,
}


def test_the_kernel_matches_the_processor(gst):
    top = (
        "import torch\nEXPORTS = [lambda made: torch.from_dlpack(made).cpu().numpy(),\n"
        "    lambda made: torch.as_tensor(made, device='cuda').cpu().numpy()]"
    )
    check_tensors_match_the_processor_s(gst, [*TENSOR_FORMATS, "YUY2", "UYVY"], top)


@pytest.mark.parametrize("way", LATE_WORK)
def test_each_tensor_is_of_its_own_frame_however_late_the_work(gst, convention, way):
    chroma = np.full((24, 32, 2), 128, "u1")
    steps = [index * 7 % 220 for index in range(COUNT)]
    frames = [[np.full((48, 64), 16 + step, "u1"), chroma] for step in steps]
    body = f"""
        make = lambda: {TENSOR_MAKER[convention]}.tensor((32, 32), dtype="uint8")
        {LATE_WORK[way]}
        self.kept += (seen,)
        if self.count == {COUNT}:
            torch.cuda.synchronize()
            say([int(level) for level in self.kept])
    """
    gst.write("subject.py", device_subject(convention, body, top=TORCH))
    [seen] = gst.run(through_device(gst.video(frames, "NV12"), HOST, "NV12")).said
    np.testing.assert_allclose(seen, np.array(steps) * 255 / 219, atol=0.51)


def test_torch_takes_any_number_of_crops(gst):
    body = """
        for count in 0, 1, 97, 500:
            boxes = [[index % 50, 3, 9, 9] for index in range(count)]
            crops = torch.from_dlpack(frame.crops(boxes, (224, 224), dtype="uint8", antialias=True))
            say(list(crops.shape), crops.is_cuda, bool((crops == 255).all()))
    """
    gst.write("subject.py", device_subject("pyml", body, top="import torch"))
    white = [np.full((48, 64), 235, "u1"), np.full((24, 32, 2), 128, "u1")]
    said = gst.run(through_device(gst.video([white], "NV12"), HOST, "NV12")).said
    assert said == [[[count, 3, 224, 224], True, True] for count in (0, 1, 97, 500)]


def test_the_decoder_s_frames_give_the_same_tensors_as_their_downloads(gst, clips):
    make = "frame.tensor((640, 640), letterbox=True)"
    top = "import torch\nmade = []"
    body = f"made.append(torch.from_dlpack({make}).cpu().numpy())"
    gst.write("subject.py", device_subject("pyml", body, top=top))
    body = f"say(float(abs(made.pop(0) - {make}).max()))"
    gst.write("check.py", subject("pyml", body, format="NV12", top="from subject import made"))
    errors = gst.run(
        f"filesrc location={clips}/1080p.h264 ! h264parse ! nvh264dec "
        f"! 'video/x-raw(memory:CUDAMemory)' ! {HOST} ! cudadownload ! pysink module=check.py"
    ).said
    assert len(errors) == 120 and max(errors) < 2.5 / 255
