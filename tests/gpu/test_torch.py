"""torch and CuPy on a real GPU, where work takes time and can race."""

import json

import pytest

from tests.cuda.classes import (
    PAINT_RED,
    check_painted,
    device_subject,
    run_in_another_context,
    through_device,
)
from tests.harness import PROBE, pictures, subject

HOST = "pyelement module=subject.py"
CUDA = "'video/x-raw(memory:CUDAMemory)'"
TORCH = "import torch\nside = torch.cuda.Stream()"

# Each edit waits behind a kernel that takes about half a millisecond.
LATE_EDITS = {
    "dlpack": """
        with torch.cuda.stream(side):
            torch.cuda._sleep(1_000_000)
            for plane in planes:
                torch.from_dlpack(plane).bitwise_not_()
    """,
    "default stream": """
        torch.cuda._sleep(1_000_000)
        for plane in planes:
            torch.from_dlpack(plane).bitwise_not_()
    """,
    "array interface": """
        tensors = [torch.as_tensor(plane, device="cuda") for plane in planes]
        with torch.cuda.stream(side):
            torch.cuda._sleep(1_000_000)
            for tensor in tensors:
                tensor.bitwise_not_()
    """,
    "returned": """
        with torch.cuda.stream(side):
            torch.cuda._sleep(1_000_000)
            return tuple(~torch.from_dlpack(plane) for plane in planes)
    """,
    "kept": """
        with torch.cuda.stream(side):
            torch.cuda._sleep(1_000_000)
            self.kept = [torch.from_dlpack(plane).bitwise_not_() for plane in planes]
    """,
}


def check_inverts(gst, count, elements=HOST):
    frames = pictures.random("NV12", 162, 122, count)
    gst.run(through_device(gst.video(frames, "NV12"), elements, "NV12"))
    pictures.assert_equal(gst.read_video("NV12", 162, 122), [[~y, ~uv] for y, uv in frames])


@pytest.mark.parametrize("way", LATE_EDITS)
def test_a_thousand_late_edits_all_arrive(gst, convention, way):
    gst.write("subject.py", device_subject(convention, LATE_EDITS[way], top=TORCH))
    check_inverts(gst, 1000)


def test_memory_of_another_context_is_edited_too(gst, convention):
    frames = pictures.random("NV12", 162, 122, 200)
    gst.write("subject.py", device_subject(convention, LATE_EDITS["dlpack"], top=TORCH))
    run_in_another_context(gst, gst.video(frames, "NV12"), HOST)
    pictures.assert_equal(gst.read_video("NV12", 162, 122), [[~y, ~uv] for y, uv in frames])


def test_each_class_in_a_chain_sees_the_last_one_s_late_edit(gst):
    for name, way in enumerate(["dlpack", "dlpack", "array interface"]):
        gst.write(f"step{name}.py", device_subject("pyml", LATE_EDITS[way], top=TORCH))
    check_inverts(gst, 500, " ! queue ! ".join(f"pyelement module=step{n}.py" for n in range(3)))


@pytest.mark.parametrize(
    ("top", "first"),
    [("import torch\ntorch.zeros(1, device='cuda')", ""), ("", "import torch")],
    ids=["before", "after"],
)
def test_torch_may_start_before_the_pipeline_or_after(gst, top, first):
    body = f"{first}\nfor plane in planes:\n    torch.from_dlpack(plane).bitwise_not_()"
    gst.write("subject.py", device_subject("pyml", body, top=top))
    check_inverts(gst, 20)


@pytest.mark.parametrize(
    "body",
    [
        "with cupy.cuda.Stream(non_blocking=True):\n"
        "    for plane in planes: cupy.from_dlpack(plane)[...] ^= 255",
        "return tuple((~cupy.asarray(plane))[::-1].copy()[::-1] for plane in planes)",
    ],
    ids=["passing stream", "returned view"],
)
def test_cupy_edits_arrive(gst, body):
    pytest.importorskip("cupy")
    gst.write("subject.py", device_subject("pyml", body, top="import cupy"))
    check_inverts(gst, 200)


@pytest.mark.parametrize(("format", "width", "height"), [("RGBA", 67, 35), ("BGRx", 720, 576)])
def test_the_kernels_match_a_reference(gst, format, width, height):
    [[picture]] = frames = pictures.random(format, width, height, count=1)
    top = (
        "import torch\nto_array = torch.from_dlpack\nto_host = lambda p: to_array(p).cpu().numpy()"
    )
    gst.write("subject.py", device_subject("g2g", PAINT_RED, format=format, top=top))
    gst.run(through_device(gst.video(frames, format), HOST, format))
    [[painted]] = gst.read_video(format, width, height)
    check_painted(gst.folder, picture, painted, format)


def test_the_decoder_s_own_frames_reach_torch(backend, convention, clips):
    body = """
        tensors = [torch.from_dlpack(plane) for plane in planes]
        # A copy of ours would have no padding.
        say(checksum(*(tensor.cpu().numpy() for tensor in tensors)), tensors[0].stride(0) > 322)
    """
    source = device_subject(convention, body, top=TORCH, members="WRITES_PIXELS = False")
    backend.write("subject.py", source)
    line = f"filesrc location={clips}/small.h264 ! h264parse ! nvh264dec ! {HOST} ! fakesink"
    expected = json.loads((clips / "small.json").read_text())
    assert backend.run(line).said == [[total, True] for total in expected]


@pytest.mark.parametrize("way", LATE_EDITS)
def test_late_edits_of_decoded_frames_reach_a_class_in_system_memory(backend, clips, way):
    backend.write("subject.py", device_subject("pyml", LATE_EDITS[way], top=TORCH))
    body = "say(checksum(*(~plane for plane in planes())))"
    backend.write("check.py", subject("pyml", body, format="NV12"))
    said = backend.run(
        f"filesrc location={clips}/small.h264 ! h264parse ! nvh264dec ! {HOST} cuda-frames=true "
        "format=NV12 ! cudadownload ! pysink module=check.py"
    ).said
    assert said == json.loads((clips / "small.json").read_text())


def test_results_follow_scaling_on_the_device(gst, convention):
    body = "add_box('cat', 40, 40, 80, 80, 0.75, 7); add_blob('note', b'hi')"
    gst.write("subject.py", subject(convention, body, format="NV12"))
    [frame] = gst.run(
        f"{gst.video(pictures.random('NV12', 320, 240, count=1), 'NV12')} ! {HOST} ! cudaupload "
        "! cudaconvertscale ! 'video/x-raw(memory:CUDAMemory),format=RGBA,width=160,height=120' "
        f"! cudadownload ! video/x-raw ! {PROBE}"
    ).said
    assert (frame["boxes"], frame["blobs"]) == ([["cat", 20, 20, 40, 40, 0.75, 7]], {"note": "hi"})


def test_modelpipe_draws_on_rgba_in_cuda_memory(gst, clips):
    line = (
        f"filesrc location={clips}/small.h264 ! h264parse ! nvh264dec ! cudaconvert "
        "! 'video/x-raw(memory:CUDAMemory),format=RGBA' ! {} "
        f"! {CUDA} ! cudadownload ! video/x-raw ! filesink location=out.raw"
    )
    gst.run(line.format("identity"))
    [plain] = gst.read_video("RGBA", 322, 242)[-1]
    gst.run(line.format("mp_overlay_counter"))
    [drawn] = gst.read_video("RGBA", 322, 242)[-1]
    changed = (abs(drawn.astype(int) - plain) > 100).any(-1).mean()
    assert 0.001 < changed < 0.2
