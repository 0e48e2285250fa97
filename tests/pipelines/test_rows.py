"""Every row and plane is read and written in its place."""

import zlib

import pytest

from tests.harness import BACKENDS, pictures, subject

SIZES = [(format, 322, 7) for format in pictures.PACKED]
SIZES += [(format, 321, 241) for format in ("I420", "NV12", "P010_10LE", "GRAY16_LE")]
SIZES += [("RGB", 320, 240), ("NV12", 320, 240), ("RGB", 1, 1)]

SHIFT = """
    say(checksum(*planes()), [plane.shape for plane in planes()])
    for plane in planes():
        plane[...] = np.roll(~plane, 1, axis=0)
"""

NOT_ON_G2G = {"ABGR", "RGBx", "xRGB", "xBGR", "GRAY16_LE"}
CASES = [
    (backend, *size)
    for backend in BACKENDS
    for size in SIZES
    if backend != "g2g" or size[0] not in NOT_ON_G2G
]


@pytest.mark.parametrize(("backend", "format", "width", "height"), CASES, indirect=["backend"])
def test_planes_match_a_reference(backend, convention, format, width, height):
    frames = pictures.random(format, width, height)
    backend.write("shift.py", subject(convention, SHIFT, format=format))

    result = backend.run(
        f"{backend.video(frames, format)} ! pyelement module=shift.py ! filesink location=out.raw"
    )

    shapes = [list(shape) for shape in pictures.shapes(format, width, height)]
    sums = [zlib.crc32(b"".join(plane.tobytes() for plane in planes)) for planes in frames]
    assert result.said == [[total, shapes] for total in sums]
    shifted = [[(~plane).take(range(-1, len(plane) - 1), 0) for plane in each] for each in frames]
    pictures.assert_equal(backend.read_video(format, width, height), shifted)


def test_a_converter_picks_a_format_that_the_class_takes(backend, convention):
    body = "say(planes()[0][0, 0].tolist())"
    backend.write("blue_first.py", subject(convention, body, format="BGRA"))
    [[picture]] = frames = pictures.random("RGB", 4, 4, count=1)

    result = backend.run(
        f"{backend.video(frames, 'RGB')} ! videoconvert ! pyelement module=blue_first.py ! fakesink"
    )

    assert result.said == [[*picture[0, 0, ::-1].tolist(), 255]]


def test_each_convention_has_its_default_format(backend, convention):
    backend.write("plain.py", subject(convention, "say(planes()[0].shape[2])", format=None))
    line = "videotestsrc num-buffers=1 ! videoconvert ! pyelement module=plain.py ! fakesink"
    assert backend.run(line).said == [{"pyml": 3, "g2g": 4}[convention]]


@pytest.mark.parametrize("setting", ["format=NV12", "input-caps=video/x-raw,format=NV12"])
def test_a_host_property_overrides_the_format(backend, convention, setting):
    backend.write("count.py", subject(convention, "say(len(planes()))"))
    line = f"videotestsrc num-buffers=1 ! videoconvert ! pyelement module=count.py {setting}"
    assert backend.run(f"{line} ! fakesink").said == [2]


def test_a_format_that_the_class_refuses_does_not_run(backend, convention):
    backend.write("rgb.py", subject(convention, "say('ran')"))
    source = backend.video(pictures.random("I420", 32, 32), "I420")
    assert backend.fail(f"{source} ! pyelement module=rgb.py ! fakesink").said == []


def test_a_sink_gets_read_only_pixels(backend, convention):
    sources = {
        "pyml": subject("pyml", "say(planes()[0].flags.writeable)").replace("Transform", "Sink"),
        "g2g": subject("g2g", "say(planes()[0].flags.writeable)"),
    }
    backend.write("look.py", sources[convention])
    source = backend.video(pictures.random("RGB", 322, 4, count=2), "RGB")
    assert backend.run(f"{source} ! pysink module=look.py").said == [False, False]
