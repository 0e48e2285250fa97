"""Video with a rotation tag is upright at every pyml element."""

import json

import av
import numpy as np
import pytest

from tests.g2g.ordinary import media, results

CLASSES = """
from kit import *
import numpy as np

def box_of_block(array):
    rows, columns = np.nonzero((array[..., 2] > 130) & (array[..., 0] < 60) & (array[..., 1] < 60))
    return columns.min(), rows.min(), np.ptp(columns) + 1, np.ptp(rows) + 1

def xywh(found):
    return found.x, found.y, found.w, found.h

class Keep(pyml.Transform):
    def process(self, frame):
        assert frame.array.shape[:2] == (frame.height, frame.width)
        np.save(f"seen{frame.stream}.npy", frame.array)

class Sized(Keep):
    INPUT_CAPS = "video/x-raw,format=RGB,width=120,height=160"

class KeepLast(pyml.Sink):
    process = Keep.process

class Find(pyml.Transform):
    def process(self, frame):
        frame.add_detection("block", *box_of_block(frame.array))

class Blind(pyml.Transform):
    READS_PIXELS = False
    def process(self, frame):
        say(frame.width, frame.height, [[round(it) for it in xywh(one)] for one in frame.detections])

class Check(pyml.Transform):
    def process(self, frame):
        (found,) = frame.detections
        say(bool(np.abs(np.subtract(xywh(found), box_of_block(frame.array))).max() <= 2))
"""
PLAY = "filesrc location=in.mp4 ! decodebin ! videoconvert"


def element(name):
    return f"pyelement module=c.py class={name}"


@pytest.fixture
def phone(backend):
    """Writes a clip, and returns its first frame as a player shows it."""
    backend.write("c.py", CLASSES)

    def write(degrees=-90, frames=1, **more):
        media.write(backend.folder / "in.mp4", "libx264", rotation=degrees, frames=frames, **more)
        return np.rot90(media.image(0), degrees // 90)

    return write


def assert_seen(backend, expected, stream=0):
    seen = np.load(backend.folder / f"seen{stream}.npy")
    assert seen.shape == expected.shape
    assert results.difference(seen, expected) < results.LEVELS


@pytest.mark.parametrize("degrees", [90, 180, -90])
def test_two_classes_see_it_upright(backend, phone, degrees):
    upright = phone(degrees)
    backend.run(f"{PLAY} ! {element('Find')} ! queue ! pysink module=c.py class=KeepLast")
    assert_seen(backend, upright)


@pytest.mark.parametrize(
    "line",
    [
        "pysink module=c.py class=KeepLast",
        f"{element('Keep')} workers=2 ! fakesink",
        f"videobalance ! videorate ! videocrop ! videoconvert ! {element('Keep')} ! fakesink",
        f"videoflip video-direction=auto ! videoconvert ! {element('Keep')} ! fakesink",
        f"videoflip video-direction=90r ! videoconvert ! {element('Keep')} ! fakesink",
        f"{element('Find')} ! videoflip video-direction=auto ! {element('Keep')} ! fakesink",
        f"{element('Find')} ! videoconvert ! videoflip video-direction=90r ! videoconvert "
        f"! {element('Keep')} ! fakesink",
    ],
    ids=["sink", "workers", "filters", "auto flip", "flip", "later auto flip", "later flip"],
)
def test_it_is_rotated_once(backend, phone, line):
    upright = phone()
    backend.run(f"{PLAY} ! {line}")
    assert_seen(backend, upright)


def test_auto_rotate_can_be_turned_off(backend, phone):
    phone()
    backend.run(f"{PLAY} ! {element('Keep')} auto-rotate=false ! fakesink")
    assert_seen(backend, media.image(0))


@pytest.mark.parametrize(
    "line",
    [
        element("Sized"),
        f"{element('Find')} ! {element('Sized')}",
        f"{element('Keep')} ! video/x-raw,width=120,height=160",
    ],
    ids=["its own", "the next class's", "a filter's"],
)
def test_the_size_that_is_asked_for_is_upright(backend, phone, line):
    phone(frames=media.FRAMES, audio="aac")
    backend.run(f"{PLAY} ! videoscale ! {line} ! fakesink")
    assert_seen(backend, np.rot90(media.image(media.FRAMES - 1, 160, 120), -1))


def test_each_muxed_stream_has_its_own_rotation(backend, phone):
    upright = phone()
    media.write(backend.folder / "level.mp4", "libx264", frames=1)
    rgb = "video/x-raw,format=RGB"
    backend.run(
        f"pyml_streammux name=m ! {element('Keep')} ! pyml_streamdemux name=d "
        f"{PLAY} ! {rgb} ! m.sink_0 {PLAY.replace('in.mp4', 'level.mp4')} ! {rgb} ! m.sink_1 "
        "d.src_0 ! queue ! fakesink d.src_1 ! queue ! fakesink"
    )
    assert_seen(backend, upright)
    assert_seen(backend, media.image(0), stream=1)


def test_a_written_file_is_upright_and_keeps_its_audio(backend, phone):
    upright = phone(frames=media.FRAMES, audio="aac")
    backend.run(
        "filesrc location=in.mp4 ! decodebin name=d mp4mux name=m ! filesink location=out.mp4 "
        f"d. ! queue ! videoconvert ! {element('Find')} ! videoconvert "
        "! video/x-raw,format=I420 ! x264enc tune=zerolatency ! m. "
        "d. ! queue ! audioconvert ! avenc_aac ! m."
    )
    with av.open(backend.folder / "out.mp4") as file:
        frame = next(file.decode(video=0))
        assert frame.rotation == 0
        assert results.difference(frame.to_ndarray(format="rgb24"), upright) < 2 * results.LEVELS
    with av.open(backend.folder / "out.mp4") as file:
        assert sum(frame.samples for frame in file.decode(audio=0)) >= 48000 * 0.4


def test_records_replay_onto_the_upright_image(backend, phone):
    phone()
    backend.run(f"{PLAY} ! {element('Find')} ! pyml_metasink location=r.jsonl")
    (written,) = json.loads((backend.folder / "r.jsonl").read_text())["detections"]
    box = [written[key] for key in "xywh"]
    replay = f"{PLAY} ! pyml_metareplay location=r.jsonl"
    said = backend.run(f"{replay} ! {element('Blind')} ! {element('Check')} ! fakesink").said
    assert said == [[240, 320, [box]], True]
    # No element of this one touches the pixels.
    backend.run(f"{replay} ! pyml_metasink location=again.jsonl")
    assert (backend.folder / "again.jsonl").read_text() == (backend.folder / "r.jsonl").read_text()


@pytest.mark.parametrize("first", ["identity", element("Keep")], ids=["sideways", "upright"])
def test_a_record_of_format_1_is_of_the_stored_image(backend, phone, first):
    phone()
    box = {"label": "block", "x": 0, "y": 80, "w": 32, "h": 80, "score": 1.0}
    backend.write("r.jsonl", json.dumps({"pts": 0.0, "detections": [box]}))
    line = f"{PLAY} ! {first} ! pyml_metareplay location=r.jsonl ! {element('Check')} ! fakesink"
    assert backend.run(line).said == [True]


def test_a_format_that_cannot_be_rotated_names_the_cure(backend, phone):
    phone()
    backend.write(
        "packed.py",
        """
        import pyml
        class Packed(pyml.Transform):
            INPUT_CAPS = "video/x-raw,format=YUY2"
            def process(self, frame): pass
        """,
    )
    backend.fail(f"{PLAY} ! pyelement module=packed.py ! fakesink", "cannot rotate YUY2", "I420")
