"""What a run gave its sink or wrote, and whether two runs agree.

The backends have different decoders, encoders, scalers and fonts. So the counts, sizes and formats
must be equal, and the rest must be within these tolerances.
"""

import pickle
from dataclasses import dataclass, field

import av
import numpy as np
import pytest

# The mean difference of a frame's levels. The next frame differs by 7, the wrong matrix by 5.
LEVELS = 3.5
# Of a frame's time since the first, in seconds. Matroska counts in milliseconds.
TIME = 0.002
# The root mean square of the samples' difference, as a share of that of the samples.
NOISE = 0.05
# The same for AAC, whose encoder in GStreamer alone adds a tenth.
AAC_NOISE = 0.15
# Of the length and the start of audio, in seconds: an encoder's padding, which not all decoders trim.
PADDING = 0.06
# Of the middle of burnt-in text, as a share of the frame.
TEXT_PLACE = 0.1


@dataclass
class Stream:
    times: list = field(default_factory=list)
    arrays: list = field(default_factory=list)
    format: tuple = ()


def kept(folder):
    """What the sink has had so far. Its audio counts as 48 kHz, which is the most in use."""
    stream = Stream(format=(48000,))
    if (folder / "kept").exists():
        with (folder / "kept").open("rb") as file:
            while True:
                try:
                    time, array = pickle.load(file)
                except (EOFError, pickle.UnpicklingError):
                    break
                stream.times.append((time or 0) / 1e9)
                stream.arrays.append(array)
    return stream


def decoded(path, kind):
    stream = Stream()
    with av.open(path) as file:
        for track in getattr(file.streams, kind):
            for frame in file.decode(track):
                stream.times.append(frame.time or 0)
                if kind == "video":
                    stream.format = (frame.rotation, track.cctx.codec.name)
                    stream.arrays.append(frame.to_ndarray(format="rgb24"))
                else:
                    stream.format = (frame.rate, track.cctx.codec.name)
                    samples = frame.to_ndarray()
                    channels = len(frame.layout.channels)
                    is_planar = frame.format.is_planar
                    stream.arrays.append(samples.T if is_planar else samples.reshape(-1, channels))
    return stream


def streams(folder):
    found = {"kept": kept(folder)}
    for path in folder.glob("out*"):
        found |= {f"{kind} of {path.name}": decoded(path, kind) for kind in ("video", "audio")}
    return {name: stream for name, stream in found.items() if stream.arrays}


def difference(one, other):
    assert one.shape == other.shape
    return np.abs(one.astype(int) - other).mean()


def without_text(one, other):
    """Both frames less their white text, which must be in the same place."""
    boxes = []
    for frame in one, other:
        places = np.argwhere(frame.min(axis=2) > 130)
        assert len(places) > 10, "no text"
        boxes.append([places.min(axis=0), places.max(axis=0)])
    middles = np.mean(boxes, axis=1) / one.shape[:2]
    assert middles[1] == pytest.approx(middles[0], abs=TEXT_PLACE)
    (top, left), (bottom, right) = np.min(boxes, axis=(0, 1)), np.max(boxes, axis=(0, 1))
    outside = np.ones(one.shape[:2], bool)
    outside[max(top - 4, 0) : bottom + 4, max(left - 4, 0) : right + 4] = False
    return one[outside], other[outside]


def check_video(expected, got, has_text):
    assert len(got.arrays) == len(expected.arrays)
    times = [np.subtract(stream.times, stream.times[0]) for stream in (expected, got)]
    assert times[1] == pytest.approx(times[0], abs=TIME)
    for pair in zip(expected.arrays, got.arrays, strict=True):
        assert difference(*(without_text(*pair) if has_text else pair)) < LEVELS


def check_audio(expected, got):
    one, other = (np.concatenate(stream.arrays) for stream in (expected, got))
    assert (other.dtype, other.shape[1]) == (one.dtype, one.shape[1])
    one, other = one.astype(float), other.astype(float)
    assert abs(len(other) - len(one)) <= PADDING * expected.format[0]
    margin = len(one) // 4
    middle = one[margin:-margin]
    start = np.correlate(other[:, 0], middle[:, 0]).argmax()
    assert abs(start - margin) <= PADDING * expected.format[0]
    noise = other[start : start + len(middle)] - middle
    most = AAC_NOISE if "aac" in expected.format else NOISE
    assert np.sqrt((noise**2).mean() / (middle**2).mean()) < most


def check(expected, got, has_text=False):
    """Each is the folder of a run."""
    expected, got = streams(expected), streams(got)
    assert expected and sorted(got) == sorted(expected)
    for name, stream in expected.items():
        assert got[name].format == stream.format
        if stream.arrays[0].ndim == 3:
            check_video(stream, got[name], has_text)
        else:
            check_audio(stream, got[name])


def check_loop(expected, got, length):
    """Both runs joined a loop of `length` frames, each at its own time."""
    expected, got = (kept(folder).arrays for folder in (expected, got))
    differences = np.array([[difference(one, other) for one in expected] for other in got])
    assert differences.min(axis=1).max() < LEVELS
    assert len(set(differences.argmin(axis=1))) >= length
