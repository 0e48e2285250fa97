"""pyml_motion, on scenes that are made here."""

import json

import numpy as np
import pytest
from skimage import data

from tests.harness import BACKENDS, Runner, pictures, subject

WIDTH, HEIGHT = 320, 240
# What follows it says the numbers of the frames that it is called for.
COUNTER = """
    from kit import pyml, say

    class Counter(pyml.Transform):
        READS_PIXELS = False

        def process(self, frame):
            say(round(frame.pts / 40_000_000))
"""
COUNTED = "pyelement module=counter.py only-on=motion"


def scene(width=WIDTH, height=HEIGHT):
    """A grey photograph, with room for flicker at both ends of its range."""
    return np.tile(data.camera(), (3, 4))[:height, :width] * 0.8 + 25


def with_square(image, x, y=20, side=12, level=20):
    image = image.copy()
    image[y : y + side, x : x + side] = level
    return image


def source(runner, images, name="in.raw"):
    grey = [np.clip(image, 0, 255).round().astype("u1") for image in images]
    chroma = np.full(pictures.shapes("I420", *grey[0].shape[::-1])[1], 128, "u1")
    return runner.video([[luma, chroma, chroma] for luma in grey], "I420", name)


def marked(runner, start, settings="hold=0"):
    runner.write("counter.py", COUNTER)
    return runner.run(f"{start} ! pyml_motion {settings} ! {COUNTED} ! fakesink").said


def records(runner, name):
    return [json.loads(line) for line in (runner.folder / name).read_text().splitlines()]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ("hold=0", [0, 30]),
        ("hold=0.1", [0, 1, 2, 30, 31, 32]),
        ("", [*range(13), *range(30, 43)]),
        ("hold=0 threshold=0.01", [0]),
    ],
)
def test_the_first_frame_and_a_change_are_marked_and_held(backend, settings, expected):
    images = [scene()] * 30 + [with_square(scene(), 280)] * 30
    assert marked(backend, source(backend, images), settings) == expected


@pytest.mark.parametrize("deviation", [2, 10])
def test_noise_and_flicker_are_ignored_and_an_object_amid_them_is_not(backend, deviation):
    random = np.random.default_rng(0)
    images = [scene()] * 40 + [with_square(scene(), 280)] * 10
    noisy = [
        image + random.normal(6 * (n % 10 == 5), deviation, image.shape)
        for n, image in enumerate(images)
    ]
    assert marked(backend, source(backend, noisy)) == [0, 40]


def test_key_frames_of_a_noisy_camera_are_ignored(gst):
    random = np.random.default_rng(0)
    still = scene(640, 360)
    start = source(gst, [still + random.normal(0, 4, still.shape) for _ in range(40)])
    encoder = "x264enc key-int-max=10 bitrate=400 speed-preset=veryfast threads=1"
    assert len(marked(gst, f"{start} ! {encoder} ! avdec_h264")) == 1


def test_movement_too_slow_to_show_between_two_frames_adds_up(backend):
    here, there = (with_square(scene(), x) for x in (280, 284))
    found = marked(backend, source(backend, [here + (there - here) * n / 60 for n in range(60)]))
    assert 3 < len(found) < 30 and max(np.diff([*found, 60])) <= 20


def test_a_distant_person_is_noticed_anywhere_in_full_hd(backend):
    still = np.full((1080, 1920), 120)
    images = [still]
    for x, y in [(0, 0), (1912, 1060), (956, 530), (701, 303)]:
        image = still.copy()
        image[y : y + 20, x : x + 8] = 50
        images += [image, still]
    assert marked(backend, source(backend, images)) == list(range(9))


@pytest.mark.parametrize(
    "format",
    [
        *("RGB", "BGRx", "ARGB", "I420", "NV12", "Y444", "YUY2", "UYVY"),
        *("GRAY8", "GRAY16_BE", "P010_10LE", "I420_10LE", "Y444_12LE"),
    ],
)
def test_each_format_with_padded_rows_shows_a_change_of_colour(gst, format):
    """Except in grey, the new colour is as light as the old."""
    red = np.full((90, 161, 3), (200, 50, 50), "u1")
    patched = with_square(red, 149, 78, level=(50, 127, 50) if "GRAY" not in format else 200)
    start = gst.video([[red], [red], [patched], [patched]], "RGB")
    assert marked(gst, f"{start} ! videoconvert ! video/x-raw,format={format}") == [0, 2]


def test_the_unused_byte_of_a_pixel_is_ignored(gst):
    frames = pictures.random("BGRx", WIDTH, HEIGHT)
    for [plane] in frames:
        plane[..., :3] = 90
        plane[..., 3] = plane[0, 0, 3]
    assert marked(gst, gst.video(frames, "BGRx")) == [0]


@pytest.mark.parametrize("format", ["RGB", "BGRA", "NV12", "I420", "GRAY8"])
def test_records_are_equal_on_both_backends(tmp_path, environment, format):
    first, other = pictures.random(format, 322, 242, 2)
    mixed = [
        np.concatenate([new[:40] // 4, old[40:]]) for old, new in zip(first, other, strict=True)
    ]
    found = []
    for name in BACKENDS:
        runner = Runner(name, tmp_path, environment)
        start = runner.video([first, first, mixed, mixed], format)
        runner.run(f"{start} ! pyml_motion hold=0 ! pyml_metasink location={name}.jsonl")
        found.append([record.get("motion") for record in records(runner, f"{name}.jsonl")])
    assert found[0] == found[1]
    assert found[0][0] == {"changed": 1} and found[0][1::2] == [None, None]
    assert 0.1 < found[0][2]["changed"] < 0.4


def test_each_stream_of_a_muxer_has_its_own_state(backend):
    moving = source(backend, [scene()] * 3 + [with_square(scene(), 280)] * 3, "a.raw")
    still = source(backend, [255 - scene()] * 6, "b.raw")
    backend.run(
        f"{moving} ! m.sink_0 {still} ! m.sink_1 pyml_streammux name=m "
        "! pyml_motion hold=0.05 ! pyml_metasink location=out.jsonl"
    )
    found = [[], []]
    for record in records(backend, "out.jsonl"):
        found[record["pyml-stream"]].append(int("motion" in record))
    assert found == [[1, 1, 0, 1, 1, 0], [1, 1, 0, 0, 0, 0]]


def test_boxes_stay_and_an_earlier_mark_does_not(backend):
    body = 'add_box("cat", 1, 2, 3, 4, 0.5); add_blob("motion", b"{}")'
    backend.write("subject.py", subject("pyml", body, format="I420"))
    backend.run(
        f"{source(backend, [scene()] * 2)} ! pyelement module=subject.py "
        "! pyml_motion hold=0 ! pyml_metasink location=out.jsonl"
    )
    found = [(len(it["detections"]), it.get("motion")) for it in records(backend, "out.jsonl")]
    assert found == [(1, {"changed": 1}), (1, None)]


def test_a_seek_and_a_new_size_start_anew(gst):
    gst.write("counter.py", COUNTER)
    said = gst.application(f"""
        still = "videotestsrc pattern=black num-buffers=6 ! video/x-raw,framerate=25/1"
        rest = "pyml_motion hold=0 ! {COUNTED} ! fakesink"
        pipeline = play(f"{{still}} ! {{rest}}", Gst.State.PAUSED)
        for _ in range(2):
            seek(pipeline, 2)
            pipeline.get_state(30 * Gst.SECOND)
        finish(pipeline)

        pipeline = play(f"appsrc name=source format=time ! {{rest}}")
        source = pipeline.get_by_name("source")
        for number, width in enumerate([8, 8, 16, 16]):
            buffer = Gst.Buffer.new_wrapped(bytes(width * 8))
            buffer.pts = number * 40 * Gst.MSECOND
            caps = Gst.Caps.from_string(f"video/x-raw,format=GRAY8,width={{width}},height=8")
            source.emit("push-sample", Gst.Sample.new(buffer, caps))
        source.emit("end-of-stream")
        finish(pipeline)
    """).said
    assert said == [0, 50, 50, 0, 2]
