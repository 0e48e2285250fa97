"""Files whose frames are not evenly spaced, or whose headers say otherwise than their times."""

import re
from fractions import Fraction

import av
import numpy as np
import pytest

from tests.harness.classes import subject

ENCODE = "videoconvert ! video/x-raw,format=I420 ! x264enc ! mp4mux ! filesink location=out.mp4"


def write(path, ticks, rate):
    """The times are in 600ths of a second. `rate` is what the H.264 header says."""
    with av.open(path, "w") as file:
        stream = file.add_stream("libx264", rate=rate)
        stream.cctx.width, stream.cctx.height, stream.cctx.time_base = 64, 48, Fraction(1, 600)
        for tick in ticks:
            frame = av.VideoFrame.from_ndarray(
                np.full((48, 64, 3), tick % 256, "u1"), format="rgb24"
            )
            frame.pts, frame.time_base = tick, Fraction(1, 600)
            file.mux(stream.encode(frame))
        file.mux(stream.encode())


def test_a_variable_frame_rate_keeps_its_times_in_an_mp4_file(backend):
    ticks = [0, 20, 40, 100, 120, 1200, 1220, 1240, 1260]
    write(backend.folder / "in.mp4", ticks, 30)
    backend.run(f"filesrc location=in.mp4 ! decodebin ! {ENCODE}")
    with av.open(backend.folder / "out.mp4") as file:
        times = np.array([frame.time for frame in file.decode(video=0)])
    assert (times - times[0]) * 600 == pytest.approx(ticks, abs=1)


# GStreamer's demuxer gives no rate for the slow file, and its encoders go by timestamps.
@pytest.mark.parametrize(
    ("backend", "ticks"),
    [("gst", range(0, 480, 24)), ("g2g", range(0, 480, 24)), ("g2g", range(0, 1500, 300))],
    indirect=["backend"],
)
def test_a_time_base_in_the_header_is_not_the_frame_rate(backend, ticks):
    write(backend.folder / "in.mp4", ticks, 600)
    backend.write("subject.py", subject("pyml", "say(frame.caps)"))
    line = "filesrc location=in.mp4 ! decodebin ! videoconvert ! pyelement module=subject.py ! fakesink"
    rate = re.search(r"framerate=(\d+/\d+)", backend.run(line).said[0])[1]
    assert float(Fraction(rate)) == pytest.approx(600 / ticks.step, rel=0.1)


@pytest.mark.parametrize(
    ("skipped", "flags", "padding"), [(12, "0", 0), (35, "0", 5 << 20), (35, "faststart", 0)]
)
def test_a_file_that_was_cut_between_key_frames_is_whole(
    backend, source_of, skipped, flags, padding
):
    """FFmpeg's muxer hides the frames before time 0 with an edit list."""
    with av.open(backend.folder / "in.mp4", "w", options={"movflags": flags}) as file:
        stream = file.add_stream(
            "libx264", rate=10, options={"g": "40", "bf": "0", "sc_threshold": "0"}
        )
        stream.cctx.width, stream.cctx.height = 64, 48
        for number in range(50):
            frame = av.VideoFrame.from_ndarray(np.zeros((48, 64, 3), "u1"), format="rgb24")
            frame.pts = number - skipped
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
    # From a server, the demuxer seeks to a header at the end only if the file is over 4 MiB.
    with (backend.folder / "in.mp4").open("ab") as file:
        file.write((8 + padding).to_bytes(4) + b"free" + bytes(padding))
    backend.write("subject.py", subject("pyml", "say(frame.stream_time / 1e8)"))
    line = (
        f"{source_of('in.mp4')} ! decodebin ! videoconvert ! pyelement module=subject.py ! fakesink"
    )
    assert backend.run(line).said == pytest.approx(range(50 - skipped))


@pytest.mark.parametrize("frames", [range(-80, 10), range(90)], ids=["cut", "uncut"])
@pytest.mark.parametrize(
    "source", ["filesrc location=in.mp4", "filesrc location=in.mp4 blocksize=99 ! queue"]
)
def test_a_cut_file_with_short_audio_is_whole(gst, source, frames):
    with av.open(gst.folder / "in.mp4", "w", options={"movflags": "faststart"}) as file:
        video = file.add_stream("libx264", rate=10, options={"bf": "0"})
        video.cctx.width, video.cctx.height = 64, 48
        audio = file.add_stream("aac", rate=8000, layout="mono")
        for number in frames:
            frame = av.VideoFrame.from_ndarray(np.zeros((48, 64, 3), "u1"), format="rgb24")
            frame.pts = number
            file.mux(video.encode(frame))
        samples = av.AudioFrame.from_ndarray(
            np.zeros((1, 8000), "f4"), format="fltp", layout="mono"
        )
        samples.sample_rate, samples.pts = 8000, 0
        file.mux([*video.encode(), *audio.encode(samples), *audio.encode()])
    gst.run(
        f"{source} ! qtdemux name=d d.audio_0 ! queue ! filesink location=audio "
        "d.video_0 ! queue ! avdec_h264 ! pyml_metasink location=out.jsonl"
    )
    assert len((gst.folder / "out.jsonl").read_text().splitlines()) == frames.stop
    assert (gst.folder / "audio").stat().st_size > 0
