"""Tiny clips, images and audio files, in the formats that users have."""

from fractions import Fraction
from pathlib import Path

import av
import numpy as np

FRAMES, FRAME_RATE = 10, 25
CLASSES = Path(__file__).with_name("classes.py")


def image(number, width=320, height=240):
    """Gradients with no white in them, and a block whose place tells the frame's number."""
    rows, columns = np.mgrid[0 : 1 : height * 1j, 0 : 1 : width * 1j]
    pixels = np.dstack([30 + 170 * columns, 200 - 150 * rows, 40 + 60 * rows]).astype(np.uint8)
    left = width * number // FRAMES
    pixels[height // 3 : height * 2 // 3, left : left + width // FRAMES] = (20, 20, 160)
    return pixels


def tones(rate, channels):
    """A rising tone of its own in each channel, as long as a clip."""
    time = np.arange(rate * FRAMES // FRAME_RATE) / rate
    pitches = 150 + 70 * np.arange(channels)[:, None] + 200 * time
    return (0.4 * np.sin(2 * np.pi * pitches * time)).astype(np.float32)


def write(path, video=None, audio=None, *, size=(320, 240), pixels="yuv420p", **more):
    """`video` and `audio` name encoders."""
    rate, layout = more.get("rate", 48000), more.get("layout", "stereo")
    with av.open(path, "w", format=more.get("container")) as file:
        if video:
            images = file.add_stream(video, rate=FRAME_RATE, options=more.get("options"))
            images.cctx.width, images.cctx.height, images.cctx.pix_fmt = *size, pixels
            if "rotation" in more:
                images.set_display_rotation(more["rotation"], hflip=more.get("hflip", False))
        if audio:
            samples = file.add_stream(audio, rate=rate, layout=layout)
        if video:
            for number in range(more.get("frames", FRAMES)):
                frame = av.VideoFrame.from_ndarray(image(number, *size), format="rgb24")
                file.mux(images.encode(frame))
            file.mux(images.encode())
        if audio:
            planes = tones(rate, len(samples.cctx.layout.channels))
            frame = av.AudioFrame.from_ndarray(planes, format="fltp", layout=layout)
            frame.rate, frame.pts, frame.time_base = rate, 0, Fraction(1, rate)
            file.mux([*samples.encode(frame), *samples.encode()])


def make_all(gst):
    """Fills the folder of `gst`, which is a `Runner`."""
    folder = gst.folder
    quiet = {"x265-params": "log-level=none"}
    write(folder / "clip.mp4", "libx264", "aac")
    write(folder / "phone.mov", "libx264", "aac", rotation=-90, rate=44100, layout="mono")
    write(folder / "hd.mp4", "libx264", size=(1280, 720), frames=3)
    write(folder / "clip.mkv", "libx265", "libopus", options=quiet)
    write(folder / "clip.webm", "libvpx-vp9", "libopus", options={"deadline": "realtime"})
    write(folder / "clip.avi", "mpeg4", "libmp3lame", rate=44100)
    write(folder / "clip.ts", "libx264", "aac")
    write(folder / "frame%03d.jpg", "mjpeg", pixels="yuvj420p")
    write(folder / "photo.jpg", "mjpeg", pixels="yuvj420p", frames=1, container="image2pipe")
    write(folder / "photo.png", "png", pixels="rgb24", frames=1, container="image2pipe")
    write(folder / "mono.wav", audio="pcm_s16le", rate=44100, layout="mono")
    write(folder / "song.mp3", audio="libmp3lame", rate=44100)
    write(folder / "surround.flac", audio="flac", layout="5.1")
    write(folder / "deep.mp4", "libx265", pixels="yuv420p10le", options=quiet)
    write(folder / "webcam.avi", "mjpeg", "pcm_s16le", pixels="yuvj422p")
    write(folder / "studio.wav", audio="pcm_s24le", rate=96000)
    write(folder / "voice.m4a", audio="aac", rate=22050, layout="mono")
    write(folder / "frame%03d.png", "png", pixels="rgb24")
    (folder / "words.srt").write_text("1\n00:00:00,000 --> 00:00:05,000\nHello there\n\n")
    gst.run(
        "filesrc location=clip.mp4 ! decodebin ! videoconvert ! theoraenc ! oggmux "
        "! filesink location=clip.ogv"
    )
