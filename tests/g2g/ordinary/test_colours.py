"""Files whose colours need their tags, and JPEG images that are made of them."""

import av
import numpy as np
import pytest

from tests.g2g.ordinary import media, results
from tests.harness import subject

KEEP = f"videoconvert ! pysink module={media.CLASSES} class=Video"
UNSPECIFIED = 2
# FFmpeg's numbers for the matrix, the range, and both primaries and transfer. Then the size.
TAGS = {
    "small BT.601": (5, 1, 1, (320, 240)),
    "small BT.709": (1, 1, 1, (320, 240)),
    "full-range HD BT.601": (5, 2, 1, (1280, 720)),
    "range alone": (UNSPECIFIED, 2, UNSPECIFIED, (320, 240)),
    "range and matrix": (1, 2, UNSPECIFIED, (320, 240)),
}
OPTIONS = {"libx265": {"x265-params": "log-level=none"}, "libvpx-vp9": {"deadline": "realtime"}}


def write(path, encoder, tags):
    """Returns the image that it holds."""
    matrix, levels, primaries, size = tags
    image = media.image(0, *size)
    frame = av.VideoFrame.from_ndarray(image, format="rgb24")
    options = {"movflags": "write_colr"} if path.suffix in (".mp4", ".mov") else {}
    with av.open(path, "w", options=options) as file:
        stream = file.add_stream(encoder, rate=25, options=OPTIONS.get(encoder))
        codec = stream.cctx
        codec.width, codec.height, codec.pix_fmt = *size, "yuv420p"
        codec.colorspace, codec.color_range = matrix, levels
        codec.color_primaries = codec.color_trc = primaries
        usual = 1 if size[1] > 576 else 5
        used = usual if matrix == UNSPECIFIED else matrix
        frame = frame.reformat(format="yuv420p", dst_colorspace=used, dst_color_range=levels)
        frame.colorspace = matrix
        file.mux([*stream.encode(frame), *stream.encode()])
    return image


FILES = [
    ("in.mp4", "libx264", "decodebin"),
    ("in.mov", "libx264", "qtdemux ! avdec_h264"),
    ("in.mp4", "libx265", "decodebin"),
    ("in.mov", "libx265", "qtdemux ! avdec_h265"),
    ("in.mkv", "libx264", "decodebin"),
    ("in.mkv", "libx265", "matroskademux ! avdec_h265"),
    ("in.webm", "libvpx-vp9", "decodebin"),
    ("in.mp4", "libvpx-vp9", "decodebin"),
]
CASES = [(*file, tags) for file in FILES for tags in TAGS]


@pytest.mark.parametrize(("name", "encoder", "decoder", "tags"), CASES)
def test_a_class_gets_the_colours_that_a_file_is_tagged_with(backend, name, encoder, decoder, tags):
    image = write(backend.folder / name, encoder, TAGS[tags])
    backend.run(f"filesrc location={name} ! {decoder} ! {KEEP}")
    assert results.difference(results.kept(backend.folder).arrays[0], image) < results.LEVELS


@pytest.mark.parametrize(("name", "encoder"), [("in.mp4", "libx264"), ("in.webm", "libvpx-vp9")])
@pytest.mark.parametrize(
    ("size", "mover", "move"),
    [
        ((1280, 720), "videocrop bottom=200", lambda image: image[:520]),
        ((640, 480), "videoflip video-direction=90l", np.rot90),
        ((1280, 720), "pyelement module=top.py", lambda image: image[:520]),
    ],
    ids=["crop", "rotation", "class"],
)
@pytest.mark.parametrize("levels", [0, 1], ids=["no range", "limited range"])
def test_untagged_video_keeps_its_colours_at_another_height(
    backend, name, encoder, size, mover, move, levels
):
    top = "y, u, v = frame.planes; return y[:520].copy(), u[:260].copy(), v[:260].copy()"
    backend.write("top.py", subject("pyml", top, format="I420"))
    image = write(backend.folder / name, encoder, (UNSPECIFIED, levels, UNSPECIFIED, size))
    backend.run(f"filesrc location={name} ! decodebin ! {mover} ! {KEEP}")
    assert results.difference(results.kept(backend.folder).arrays[0], move(image)) < results.LEVELS


@pytest.mark.parametrize("mover", ["", "! videocrop"])
def test_a_caps_filter_can_give_untagged_video_its_tags(gst, mover):
    write(gst.folder / "in.mp4", "libx264", (UNSPECIFIED, 0, UNSPECIFIED, (320, 240)))
    line = f"filesrc location=in.mp4 ! decodebin {mover} ! video/x-raw,colorimetry=bt709 ! {KEEP}"
    gst.run(line)
    with av.open(gst.folder / "in.mp4") as file:
        frame = next(file.decode(video=0)).reformat(format="rgb24", src_colorspace=1)
    assert (
        results.difference(results.kept(gst.folder).arrays[0], frame.to_ndarray()) < results.LEVELS
    )


@pytest.mark.parametrize("tags", TAGS)
@pytest.mark.parametrize("format", ["I420", "NV12", "YUY2"])
def test_a_jpeg_has_the_colours_of_its_frame(backend, tags, format):
    image = write(backend.folder / "in.mp4", "libx264", TAGS[tags])
    backend.run(
        "filesrc location=in.mp4 ! decodebin ! pyml_overlay ! videoconvert "
        f"! video/x-raw,format={format} ! jpegenc ! filesink location=out.jpg"
    )
    written = results.decoded(backend.folder / "out.jpg", "video").arrays[0]
    assert results.difference(written, image) < results.LEVELS
