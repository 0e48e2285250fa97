"""GStreamer's real cudaupload and cudadownload, on the test driver."""

import zlib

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
SOURCE = "videotestsrc num-buffers=3 ! video/x-raw,format=NV12,width=64,height=48"


def checksums(frames):
    return [zlib.crc32(b"".join(plane.tobytes() for plane in planes)) for planes in frames]


def play(cuda, frames, format="NV12", elements=HOST):
    result = cuda.run(through_device(cuda.video(frames, format), elements, format))
    return result.said


@pytest.mark.parametrize("protocol", ["from_interface", "from_dlpack"])
@pytest.mark.parametrize(
    ("convention", "format"),
    [("pyml", format) for format in ("NV12", "P010_10LE", "I420", "RGBA")]
    + [("g2g", "NV12"), ("g2g", "P010_10LE")],
)
def test_planes_are_edited_in_place_with_no_copy(cuda, convention, format, protocol):
    frames = pictures.random(format, 322, 242)
    play(cuda, frames, format, "identity")
    bare = cuda.counts
    body = f"""
        arrays = [{protocol}(plane) for plane in planes]
        assert arrays[0].strides[0] % 512 == 0 and driver.test_context_depth() == 0
        assert planes[0].cuda_context == primary_context()
        say(checksum(*arrays))
        for array in arrays:
            array[...] = ~array
    """
    cuda.write("subject.py", device_subject(convention, body, format=format))

    assert play(cuda, frames, format) == checksums(frames)

    inverted = [[~plane for plane in planes] for planes in frames]
    pictures.assert_equal(cuda.read_video(format, 322, 242), inverted)
    for kind in ("uploads", "downloads", "device_copies"):
        assert cuda.counts[kind] == bare[kind]
    # Only the array interface leaves the consumer's stream unknown.
    assert cuda.counts["device_waits"] - bare["device_waits"] == 3 * (protocol == "from_interface")


@pytest.mark.parametrize("kept", ["planes[0]", "from_dlpack(planes[0])"])
def test_a_kept_frame_keeps_its_pixels(cuda, convention, kept):
    frames = pictures.random("NV12", 64, 48, count=20)
    body = f"""
        from_dlpack(planes[0])[0] = self.count
        self.kept += ({kept},)
        if self.count > 10:
            old = self.kept[-11]
            say(checksum(old if isinstance(old, np.ndarray) else from_dlpack(old)))
    """
    cuda.write("subject.py", device_subject(convention, body))
    cuda.write("invert.py", device_subject(convention, "from_dlpack(planes[0])[...] ^= 255"))

    said = play(cuda, frames, elements=f"{HOST} ! pyelement module=invert.py")

    for count, (luma, _) in enumerate(frames, 1):
        luma[0] = count
    assert said == checksums([[luma] for luma, _ in frames[:10]])
    pictures.assert_equal(cuda.read_video("NV12", 64, 48), [[~y, uv] for y, uv in frames])


def test_drawing_after_a_tee_leaves_the_other_branch_alone(cuda, convention):
    frames = pictures.random("NV12", 64, 48, count=8)
    cuda.write("subject.py", device_subject(convention, "from_dlpack(planes[0])[...] = 0"))
    play(cuda, frames, elements=f"tee name=t ! queue ! {HOST} ! fakesink t. ! queue")
    pictures.assert_equal(cuda.read_video("NV12", 64, 48), frames)


def test_returned_device_arrays_go_on_as_device_memory(cuda, convention):
    frames = pictures.random("NV12", 64, 48)
    play(cuda, frames, elements="identity")
    bare = cuda.counts
    body = "return tuple(OnDevice(from_dlpack(plane)[::-1]) for plane in planes)"
    cuda.write("subject.py", device_subject(convention, body))

    play(cuda, frames)

    pictures.assert_equal(
        cuda.read_video("NV12", 64, 48), [[y[::-1], uv[::-1]] for y, uv in frames]
    )
    assert [cuda.counts[k] for k in ("uploads", "downloads")] == [
        bare["uploads"],
        bare["downloads"],
    ]


@pytest.mark.parametrize("result", ["OnDevice(smaller)", "smaller.copy()"])
def test_a_result_of_another_size_renegotiates_on_the_device(cuda, result):
    frames = pictures.random("RGBA", 64, 48)
    body = f"smaller = from_dlpack(frame.array)[:10, :30]\nreturn {result}"
    cuda.write("subject.py", device_subject("pyml", body, format="RGBA"))
    play(cuda, frames, "RGBA")
    pictures.assert_equal(cuda.read_video("RGBA", 30, 10), [[p[:10, :30]] for [p] in frames])


def test_a_device_array_is_downloaded_for_a_stream_in_system_memory(cuda):
    frames = pictures.random("RGB", 33, 9)
    cuda.write(
        "subject.py", subject("pyml", "return OnDevice(~frame.array)", top="from cudakit import *")
    )
    cuda.run(f"{cuda.video(frames, 'RGB')} ! {HOST} ! filesink location=out.raw")
    pictures.assert_equal(cuda.read_video("RGB", 33, 9), [[~pixels] for [pixels] in frames])


@pytest.mark.parametrize("ending", ["", "return OnDevice(luma), OnDevice(chroma)"])
@pytest.mark.parametrize("format", ["RGBA", "BGRx"])
def test_rgb_reaches_a_cuda_hook_as_nv12_and_only_edits_come_back(cuda, format, ending):
    [[picture]] = frames = pictures.random(format, 67, 35, count=1)
    top = "from cudakit import *\nto_host = to_array = from_dlpack"
    source = device_subject("g2g", f"{PAINT_RED}    {ending}", format=format, top=top)
    cuda.write("subject.py", source)
    play(cuda, frames, format)
    [[painted]] = cuda.read_video(format, 67, 35)
    check_painted(cuda.folder, picture, painted, format)


def test_grey_is_not_taken_for_rgb_and_converted_for_a_cuda_hook(cuda):
    cuda.write("subject.py", device_subject("g2g", "pass", format="GRAY16_BE"))
    caps = "'video/x-raw(memory:CUDAMemory),format=GRAY16_BE,width=64,height=48,framerate=1/1'"
    line = f"fakesrc num-buffers=1 ! {caps} ! {HOST} ! fakesink"
    cuda.fail(line, "can't handle caps", "GRAY16_BE")


def test_a_copy_that_fails_halfway_leaves_nothing_under_way(cuda):
    body = """
        luma, chroma = (OnDevice(from_dlpack(plane)) for plane in planes)
        chroma.__cuda_array_interface__["data"] = chroma.start.value + 2, False
        return luma, chroma
    """
    cuda.write("subject.py", device_subject("pyml", body))
    line, report = f"{SOURCE} ! cudaupload ! {CUDA} ! {HOST} ! fakesink", cuda.folder / "driver.txt"
    cuda.fail(line, "cuMemcpy2DAsync_v2 failed", TEST_DRIVER_REPORT=report)
    assert "unfinished 0" in report.read_text().splitlines()


def test_a_metadata_only_class_never_maps_and_its_results_survive_the_trip(cuda, convention):
    body = "add_box('cat', 40, 40, 80, 80, 0.75, 7); add_blob('note', b'hi')"
    cuda.write("subject.py", subject(convention, body, format=None, members="READS_PIXELS = False"))
    source = cuda.video(pictures.random("NV12", 320, 240, count=1), "NV12")

    [frame] = cuda.run(f"{source} ! {HOST} ! cudaupload ! {CUDA} ! {HOST} ! {PROBE}").said
    assert (
        len(frame["boxes"]) == 2 and cuda.counts["downloads"] == cuda.counts["device_copies"] == 0
    )

    [frame] = cuda.run(
        f"{source} ! {HOST} ! cudaupload ! {CUDA} ! cudadownload ! video/x-raw "
        f"! videoscale ! video/x-raw,width=160,height=120 ! {PROBE}"
    ).said
    assert (frame["boxes"], frame["blobs"]) == ([["cat", 20, 20, 40, 40, 0.75, 7]], {"note": "hi"})


@pytest.mark.parametrize(
    ("members", "expected"),
    [
        ("", "cpu"),
        ("ACCEPTS_DEVICE_FRAMES = True", "cuda:0"),
        ("DRAWS_ON_DEVICE_FRAMES = True", "cuda:0"),
    ],
)
def test_cuda_memory_is_offered_only_for_a_class_that_takes_it(cuda, members, expected):
    members += "\nELEMENT = 'where'"
    cuda.write(
        "elements/where.py", subject("pyml", "say(frame.device)", format="NV12", members=members)
    )
    variables = {"PYML_PATH": cuda.folder / "elements"}
    assert ("CUDAMemory" in cuda.inspect("where", **variables)) == (expected != "cpu")
    assert cuda.run(f"{SOURCE} ! where ! fakesink", **variables).said == ["cpu"] * 3
    for element in ("where", "pyelement module=where"):
        line = f"{SOURCE} ! cudaupload ! {CUDA} ! cudadownload ! {element} ! fakesink"
        assert cuda.run(line, **variables).said == [expected] * 3


def test_the_memory_may_change_while_playing(cuda):
    cuda.write("subject.py", device_subject("pyml", "say(frame.device)"))
    said = cuda.run(
        f"concat name=c ! {HOST} ! fakesink {SOURCE} ! c. "
        f"{SOURCE} ! cudaupload ! {CUDA} ! c. {SOURCE} ! c."
    ).said
    assert said == ["cpu"] * 3 + ["cuda:0"] * 3 + ["cpu"] * 3


def test_each_device_gets_its_own_primary_context(cuda):
    body = "say(frame.device, planes[0].cuda_context == primary_context(int(frame.device[5:])))"
    cuda.write("subject.py", device_subject("pyml", body))
    chains = [
        f"{SOURCE} ! cudaupload cuda-device-id={ordinal} ! {CUDA} ! queue ! {HOST} ! fakesink"
        for ordinal in (0, 1)
    ]
    assert (
        sorted(cuda.run(" ".join(chains)).said) == [["cuda:0", True]] * 3 + [["cuda:1", True]] * 3
    )
    assert cuda.counts["device_copies"] == 0


def test_memory_of_another_context_is_copied_on_the_device(cuda, convention):
    frames = pictures.random("NV12", 64, 48)
    body = "say(planes[0].cuda_context == primary_context())\nfrom_dlpack(planes[0])[...] ^= 255"
    cuda.write("subject.py", device_subject(convention, body))
    said = run_in_another_context(cuda, cuda.video(frames, "NV12"), HOST).said
    assert said == [True] * 3 and cuda.counts["device_copies"] > 0
    pictures.assert_equal(cuda.read_video("NV12", 64, 48), [[~y, uv] for y, uv in frames])


def test_several_device_inputs_reach_the_cuda_batch_hook(cuda):
    source = """
        from kit import *
        from cudakit import *
        class Pair:
            ACCEPTS_DEVICE_FRAMES = True
            def g2g_process_cuda_batch(self, pairs, width, height, meta):
                say(width, [[from_dlpack(plane).shape for plane in pair] for pair in pairs])
    """
    cuda.write("pair.py", source)
    chain = f"{SOURCE} ! cudaupload ! {CUDA} ! m."
    said = cuda.run(f"pyaggregator name=m module=pair.py ! fakesink {chain} {chain}").said
    assert said == [[64, [[[48, 64], [24, 32, 2]]] * 2]] * 3


def test_a_source_produces_device_frames(cuda):
    source = """
        from kit import *
        from cudakit import *
        class Grey:
            level = 0
            def g2g_produce_cuda(self, width, height, meta):
                self.level += 1
                shapes = (height, width), (height // 2, width // 2, 2)
                if self.level < 3:
                    return tuple(OnDevice(np.full(shape, self.level, "u1")) for shape in shapes)
    """
    cuda.write("grey.py", source)
    cuda.run(
        f"pysrc module=grey.py format=NV12 cuda-frames=true ! {CUDA} ! cudadownload "
        "! video/x-raw ! filesink location=out.raw"
    )
    size = 320 * 240 * 3 // 2
    assert (cuda.folder / "out.raw").read_bytes() == b"\1" * size + b"\2" * size
    assert cuda.counts["uploads"] == 0


def test_numpy_says_why_it_cannot_read_a_device_frame(cuda):
    cuda.write("subject.py", device_subject("pyml", "np.asarray(planes[0])"))
    cuda.fail(f"{SOURCE} ! cudaupload ! {CUDA} ! {HOST} ! fakesink", "torch.from_dlpack")


def test_with_no_gpu_system_memory_works_and_cuda_caps_say_why_not(gst):
    gst.write("subject.py", device_subject("pyml", "say(frame.device)", top=""))
    hidden = {"CUDA_VISIBLE_DEVICES": ""}
    assert gst.run(f"{SOURCE} ! {HOST} ! fakesink", **hidden).said == ["cpu"] * 3
    forced = "'video/x-raw(memory:CUDAMemory),format=NV12,width=64,height=48,framerate=1/1'"
    line = f"fakesrc num-buffers=1 ! {forced} ! {HOST} ! fakesink"
    gst.fail(line, "CUDA memory needs", "NVIDIA driver", **hidden)


def test_a_rotation_tag_on_a_device_is_an_error_that_names_the_cure(cuda):
    cuda.write("subject.py", device_subject("pyml", "pass", format="NV12"))
    tagged = f"{SOURCE} ! taginject tags=image-orientation=rotate-90"
    line = through_device(tagged, HOST, "NV12")
    cuda.fail(line, "cannot rotate a frame in CUDA memory", "cudadownload", "auto-rotate=false")
    cuda.run(through_device(tagged, f"{HOST} auto-rotate=false", "NV12"))


def test_a_kept_frame_returns_to_its_pool_only_after_all_work(cuda):
    body = """
        if self.count == 1:
            self.kept = from_dlpack(planes[0])
        elif self.count == 2:
            before = driver.test_count(b"device_waits")
            self.kept = None
            say(driver.test_count(b"device_waits") - before)
    """
    cuda.write("subject.py", device_subject("pyml", body))
    assert play(cuda, pictures.random("NV12", 64, 48)) == [1]
