"""The overlay on frames in CUDA memory."""

import pytest

from tests.companions.test_overlay import EVERYTHING, finder
from tests.cuda.classes import through_device
from tests.cuda.test_gstreamer import CUDA, checksums
from tests.harness import pictures


@pytest.mark.parametrize("format", ["NV12", "RGBA"])
def test_a_device_frame_is_drawn_like_any_other(cuda, format):
    frames = pictures.random(format, 322, 242)
    source, elements = cuda.video(frames, format), f"{finder(cuda, [EVERYTHING])} ! mp_overlay"
    cuda.run(f"{source} ! {elements} ! filesink location=host.raw")

    # This sees the device's memory, and not GStreamer's copy on the host.
    cuda.write(
        "reader.py",
        f"""
        from cudakit import from_dlpack
        from kit import checksum, pyml, say

        class Reader(pyml.Transform):
            INPUT_CAPS = "video/x-raw,format={format}"
            ACCEPTS_DEVICE_FRAMES = True

            def process(self, frame):
                say(checksum(*map(from_dlpack, frame.planes)))
        """,
    )
    result = cuda.run(through_device(source, f"{elements} ! pyelement module=reader.py", format))

    expected = cuda.read_video(format, 322, 242, "host.raw")
    assert (expected[0][0] != frames[0][0]).any()
    assert result.said == checksums(expected)
    pictures.assert_equal(cuda.read_video(format, 322, 242), expected)


def test_a_device_frame_with_nothing_to_draw_stays_there(cuda):
    source = cuda.video(pictures.random("NV12", 322, 242), "NV12")
    cuda.run(f"{source} ! cudaupload ! {CUDA} ! mp_overlay ! {CUDA} ! fakesink")
    assert cuda.counts["downloads"] == cuda.counts["device_copies"] == 0
