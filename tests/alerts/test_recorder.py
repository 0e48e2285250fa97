"""Clips, read back through a decoder. Each frame's brightness tells its number."""

import re

import av
import numpy as np
import pytest

from tests.alerts.scenes import CAT, HEIGHT, RATE, WIDTH, aloud, finder, scene, warnings_in

STEP = 3
ALERT = "mp_alert rules={} cooldown=0 draw-alert=false"
AROUND = "seconds-before=0.2 seconds-after=0.4"


def film(gst, count, alerts, box=CAT):
    planes = [(HEIGHT, WIDTH), *[(HEIGHT // 2, WIDTH // 2)] * 2]
    frames = [[np.full(shape, 16 + STEP * n, "u1") for shape in planes] for n in range(count)]
    boxes = finder(gst, f"[{box}] * (n in {alerts})", "I420")
    return f"{gst.video(frames, 'I420')} ! {boxes} ! {ALERT}"


def clips(gst, pattern="alert-*.webm"):
    """The numbers of each clip's frames. A clip starts at zero and keeps its rate."""
    gst.write(
        "read.py",
        f"""
        from kit import *
        class Read(pyml.Sink):
            INPUT_CAPS = "video/x-raw,format=I420"
            def process(self, frame):
                say(round((frame.planes[0].mean() - 16) / {STEP}), frame.pts)
        """,
    )
    for path in sorted(gst.folder.glob(pattern)):
        line = f"filesrc 'location={path}' ! decodebin ! videoconvert ! pysink module=read.py"
        numbers, times = zip(*gst.run(line).said, strict=True)
        assert list(times) == [n * 10**9 // RATE for n in range(len(times))]
        yield list(numbers)


def span(first, last):
    return list(range(first, last + 1))


@pytest.mark.parametrize(
    ("alerts", "expected"),
    [
        ([], []),
        ([20], [span(15, 30)]),
        ([2, 55], [span(0, 12), span(50, 59)]),
        ([10, 18, 26], [span(5, 36)]),
        ([10, 22, 34], [span(5, 20), span(17, 32), span(29, 44)]),
    ],
    ids=["none", "one", "at both ends", "overlapping", "in quick succession"],
)
def test_a_clip_has_the_seconds_around_its_alerts(backend, alerts, expected):
    backend.run(
        f"{film(backend, 60, alerts)} ! mp_alertrecorder {AROUND} ! filesink location=out.raw"
    )
    assert list(clips(backend)) == expected
    assert (backend.folder / "out.raw").read_bytes() == (backend.folder / "in.raw").read_bytes()


def test_only_the_location_names_a_file_and_none_is_overwritten(gst):
    earlier = gst.write("clips/a ! b 5%d.mp4", "earlier")
    source = film(gst, 40, [5, 30], ("../%s/../../x", *CAT[1:]))
    encoder = (
        "'encoder=videoscale ! video/x-raw,width=32 ! x264enc tune=zerolatency qp-max=5 ! mp4mux'"
    )
    line = f"{source} ! pyml_alertrecorder 'location={earlier}' {encoder} {AROUND} ! fakesink"
    messages = gst.execute(aloud(gst, line, "-m")).stdout

    names = sorted(path.name for path in earlier.parent.iterdir())
    assert names == ["a ! b 5%d.mp4", "a ! b 5%d_002.mp4", "a ! b 5%d_003.mp4"]
    assert earlier.read_text() == "earlier"
    assert list(clips(gst, "clips/*_00?.mp4")) == [span(0, 15), span(25, 39)]
    assert re.findall(r"pyml-clip, location=.*_(\d+)\.mp4", messages) == ["002", "003"]


def test_memory_for_the_seconds_before_is_bounded(backend):
    room = 4 * (WIDTH * HEIGHT * 3 // 2 + 1024)
    line = f"{film(backend, 30, [20])} ! mp_alertrecorder max-size-bytes={room} ! fakesink"
    result = backend.execute(aloud(backend, line))
    assert warnings_in(backend, result).count("do not fit in max-size-bytes") == 1
    assert list(clips(backend)) == [span(17, 29)]


@pytest.mark.parametrize(
    ("properties", "words"),
    [
        ("location=absent/%s.webm", "cannot write clips in absent/"),
        ("location=.", "must name a file"),
        ("encoder=vp8encc", 'no element "vp8encc"'),
        ("'encoder=vp8enc ! wavenc'", "cannot be used"),
        (
            "'encoder=video/x-raw,width=32 ! vp8enc ! webmmux'",
            "the encoder does not take",
        ),
        ("'encoder=identity error-after=3 ! vp8enc ! webmmux'", "cannot write the clip alert-"),
    ],
)
def test_a_clip_that_cannot_be_written_is_an_error(gst, properties, words):
    gst.fail(f"{film(gst, 60, [10])} ! mp_alertrecorder {properties} ! fakesink", words)


# Pushes frames by hand from a pool of two. It would hang if the recorder held them.
FEEDER = """
    pipeline = play("appsrc name=in format=time ! {elements} ! fakesink sync=false "
                    "enable-last-sample=false")
    source = pipeline.get_by_name("in")
    def push(numbers, width=64, stamped=True):
        own = Gst.Caps.from_string(f"video/x-raw,format=I420,width={{width}},height=48,framerate=25/1")
        source.set_property("caps", own)
        pool, size = Gst.BufferPool(), width * 48 * 3 // 2
        config = pool.get_config()
        Gst.BufferPool.config_set_params(config, own, size, 2, 2)
        assert pool.set_config(config) and pool.set_active(True)
        for n in numbers:
            buffer = pool.acquire_buffer(None)[1]
            buffer.memset(0, 16 + 3 * n, size)
            if stamped:
                buffer.pts, buffer.duration = n * Gst.SECOND // 25, Gst.SECOND // 25
            source.emit("push-buffer", buffer)
            del buffer
        # Both are back, so every frame has been through.
        [pool.acquire_buffer(None) for _ in range(2)]
"""


def feed(gst, alerts, steps):
    elements = f"{finder(gst, f'[{CAT}] * (n in {alerts})', 'I420')} ! {ALERT}"
    elements += f" ! mp_alertrecorder {AROUND}"
    gst.application(FEEDER.format(elements=elements) + f"    {steps}\n")
    return list(clips(gst))


END = "source.emit('end-of-stream'); finish(pipeline)"


def test_a_small_pool_is_not_drained(gst):
    assert feed(gst, [20], f"push(range(40)); {END}") == [span(15, 30)]


def test_frames_with_no_times_are_counted(gst):
    assert feed(gst, [20], f"push(range(40), stamped=False); {END}") == [span(15, 30)]


def test_stopping_with_no_end_of_stream_leaves_a_whole_clip(gst):
    assert feed(gst, [20], "push(range(25)); pipeline.set_state(Gst.State.NULL)") == [span(15, 24)]


def test_a_change_of_size_goes_on_in_a_new_clip(gst):
    steps = f"push(range(25)); push(range(25, 40), width=32); {END}"
    assert feed(gst, [20], steps) == [span(15, 24), span(25, 30)]


def test_a_jump_in_time_ends_a_clip(gst):
    steps = f"push(range(20, 25)); push(range(5)); push(range(50, 55)); {END}"
    assert feed(gst, [2, 8], steps) == [span(20, 24), span(0, 4)]


@pytest.mark.parametrize(
    "early",
    ["47 * (n == 23)", "40 * (n == 23)", "200 * (n >= 23)", "47 * (n == 18)"],
    ids=["once", "equal", "from then on", "before the alert"],
)
def test_frames_that_are_stamped_early_stay_in_their_clip(backend, early):
    source = f"""
        from kit import *
        class Jitter(pyml.Source):
            OUTPUT_CAPS = "video/x-raw,format=I420,width=64,height=48,framerate=25/1"
            def frames(self):
                for n in range(40):
                    shapes = (48, 64), (24, 32), (24, 32)
                    planes = tuple(np.full(shape, 16 + {STEP} * n, "u1") for shape in shapes)
                    yield pyml.Output(planes, pts=(n * 40 - {early}) * 10**6)
    """
    backend.write("jitter.py", source)
    boxes = finder(backend, f"[{CAT}] * (n == 20)", "I420")
    backend.run(
        f"pysrc module=jitter.py ! {boxes} ! {ALERT} ! mp_alertrecorder {AROUND} ! fakesink"
    )
    assert list(clips(backend)) == [span(15, 30)]


@pytest.mark.parametrize("format", ["RGB", "I420"])
def test_a_clip_can_have_odd_sides(backend, format):
    caps = f"video/x-raw,format={format},width=63,height=47"
    boxes = scene(backend, "[('cat', 8, 8, 16, 16)]", 5)
    backend.run(
        f"{boxes} ! videoconvert ! videoscale ! {caps} ! mp_alert rules={{}} ! mp_alertrecorder ! fakesink"
    )
    [clip] = backend.folder.glob("alert-*.webm")
    with av.open(clip) as file:
        assert len(list(file.decode(video=0))) == 5
