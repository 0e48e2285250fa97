"""g2g's own CUDA frames, from its real cudaupload, on the test driver."""

import zlib

import pytest

from tests.cuda.classes import device_subject
from tests.cuda.conftest import Driven
from tests.harness import PROBE, pictures, subject

HOST = "pyelement module=subject.py"
COPIES = ("uploads", "downloads", "device_copies")
INVERT = "for plane in planes:\n    from_dlpack(plane)[...] ^= 255"
FILL = """
    import numpy as np
    from cudakit import *
    class Fill:
        def g2g_produce_cuda(self, width, height, meta):
            shapes = (height, width), (height // 2, width // 2, 2)
            return tuple(OnDevice(np.full(shape, 7, "u1")) for shape in shapes)
"""
FILLER = "pysrc module=fill.py cuda-frames=true format=NV12 width=8 height=4 num-buffers=2"


class Program(Driven):
    def command(self, line, *flags):
        return ["pyml-g2g", "-q", "--threads", *flags, *line.split()]

    def video(self, frames, format):
        return super().video(frames, format).replace(" ! ", " bytestream-format=raw ! ")

    def play(self, frames, elements=HOST, start="cudaupload"):
        """g2g puts a download in where a file follows device memory."""
        source = self.video(frames, "NV12")
        return self.run(f"{source} ! {start} ! {elements} ! filesink location=out.raw").said

    def copies(self):
        return [self.counts[kind] for kind in COPIES]

    def assert_wrote(self, frames):
        height, width = frames[0][0].shape
        pictures.assert_equal(self.read_video("NV12", width, height), frames)


@pytest.fixture
def cuda(tmp_path, driver_environment):
    return Program("g2g", tmp_path, driver_environment)


@pytest.fixture
def frames():
    return pictures.random("NV12", 322, 48, count=12)


def inverse(frames):
    return [[~plane for plane in planes] for planes in frames]


@pytest.mark.parametrize("protocol", ["from_interface", "from_dlpack"])
def test_planes_are_edited_in_place_with_no_host_copy(cuda, frames, convention, protocol):
    """cudaupload has a context of its own, which this driver keeps from Python's."""
    cuda.play(frames, "cudadownload")
    bare = cuda.copies()
    body = f"""
        arrays = [{protocol}(plane) for plane in planes]
        assert driver.test_context_depth() == 0
        say(checksum(*arrays))
        for array in arrays:
            array[...] = ~array
    """
    cuda.write("subject.py", device_subject(convention, body))

    said = cuda.play(frames)

    assert said == [zlib.crc32(luma.tobytes() + chroma.tobytes()) for luma, chroma in frames]
    cuda.assert_wrote(inverse(frames))
    assert cuda.copies()[:2] == bare[:2]


def test_frames_of_the_primary_context_pass_through_classes_with_no_copy(cuda, convention):
    cuda.write("fill.py", FILL)
    cuda.write("subject.py", device_subject(convention, INVERT))
    cuda.run(f"{FILLER} ! filesink location=out.raw")
    bare = cuda.copies()
    assert (cuda.folder / "out.raw").read_bytes() == bytes([7]) * 96

    cuda.run(f"{FILLER} ! {HOST} ! {HOST} ! {HOST} ! filesink location=out.raw")

    assert (cuda.folder / "out.raw").read_bytes() == bytes([255 - 7]) * 96
    assert cuda.copies() == bare


def test_a_class_for_system_memory_gets_a_download_ahead_of_it(cuda, frames, convention):
    body = "for plane in planes():\n    plane ^= 255"
    cuda.write("subject.py", subject(convention, body, format="NV12"))
    cuda.play(frames)
    cuda.assert_wrote(inverse(frames))


def test_cuda_frames_gets_an_upload_ahead_of_it(cuda, frames, convention):
    silent = device_subject(convention, INVERT, members="ACCEPTS_DEVICE_FRAMES = False")
    cuda.write("subject.py", silent)
    cuda.play(frames, f"{HOST} cuda-frames=true", start="identity")
    cuda.assert_wrote(inverse(frames))


def test_a_class_that_names_rgb_takes_nv12_on_the_device_alone(cuda, frames):
    members = "def g2g_process(self, buf, width, height, fmt, meta): say(fmt)"
    cuda.write("subject.py", device_subject("g2g", INVERT, format="RGBA", members=members))
    assert cuda.play(frames) == []
    cuda.assert_wrote(inverse(frames))
    assert cuda.play(frames, start="videoconvert") == ["RGBA"] * len(frames)
    cuda.fail(f"{cuda.video(frames, 'NV12')} ! {HOST} ! fakesink", "put a converter ahead of it")


def test_a_kept_frame_keeps_its_pixels(cuda, frames, convention):
    body = """
        self.kept += (from_dlpack(planes[0]),)
        if self.count > 10:
            say(checksum(self.kept[-11]))
    """
    cuda.write("subject.py", device_subject(convention, body))
    cuda.write("invert.py", device_subject(convention, INVERT))
    said = cuda.play(frames, f"{HOST} ! pyelement module=invert.py")
    assert said == [zlib.crc32(luma.tobytes()) for luma, _ in frames[:2]]
    cuda.assert_wrote(inverse(frames))


def test_drawing_after_a_tee_leaves_the_other_branch_alone(cuda, frames, convention):
    cuda.write("subject.py", device_subject(convention, INVERT))
    cuda.play(frames, f"tee name=t ! {HOST} ! fakesink t. ! cudadownload")
    cuda.assert_wrote(frames)


def test_returned_device_arrays_go_on_as_device_memory(cuda, frames, convention):
    body = "return tuple(OnDevice(from_dlpack(plane)[::-1]) for plane in planes)"
    cuda.write("subject.py", device_subject(convention, body))
    cuda.write("invert.py", device_subject(convention, INVERT))
    cuda.play(frames, f"{HOST} ! pyelement module=invert.py")
    cuda.assert_wrote([[~luma[::-1], ~chroma[::-1]] for luma, chroma in frames])


def test_analytics_reach_a_class_that_never_maps_the_frame(cuda, frames, convention):
    cuda.write("subject.py", device_subject(convention, "add_box('cat', 1, 2, 3, 4)"))
    said = cuda.run(f"{cuda.video(frames, 'NV12')} ! cudaupload ! {HOST} ! {PROBE}").said
    assert [frame["boxes"] for frame in said] == [[["cat", 1, 2, 3, 4, 1, None]]] * len(frames)
    assert cuda.counts["downloads"] == 0


def test_a_decoders_stream_is_waited_for_before_its_frame_is_read(cuda, frames):
    """cudaupload stands in for nvdec, which also has a context of its own."""
    cuda.write("subject.py", device_subject("pyml", "say(driver.test_count(b'foreign_waits'))"))
    assert cuda.play(frames) == list(range(1, len(frames) + 1))


@pytest.mark.parametrize(("settings", "copies"), [("", 0), ("max-batch=8", 2)])
def test_workers_hold_copies_and_not_a_decoders_surfaces(cuda, frames, settings, copies):
    members = "READS_PIXELS = False\ndef process_batch(self, frames): pass"
    cuda.write("subject.py", subject("pyml", format="NV12", members=members))
    cuda.play(frames, f"{HOST} {settings}")
    assert cuda.counts["device_copies"] == copies * len(frames)
    cuda.assert_wrote(frames)


@pytest.mark.parametrize("code", [36, 12345])
def test_any_error_code_is_reported_in_the_drivers_words(cuda, code):
    doctor = cuda.finish(cuda.start(["pyml-launch", "--doctor"], TEST_DRIVER_ERROR=code))
    assert "cuInit failed with test driver error" in doctor.stdout, doctor
