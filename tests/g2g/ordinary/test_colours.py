"""Files whose colours need their tags, and JPEG images that are made of them."""

import av
import pytest

from tests.g2g.ordinary import media, results
from tests.harness import installation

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
    matrix, levels, primaries, size = TAGS[tags]
    image = media.image(0, *size)
    frame = av.VideoFrame.from_ndarray(image, format="rgb24")
    options = {"movflags": "write_colr"} if path.suffix in (".mp4", ".mov") else {}
    with av.open(path, "w", options=options) as file:
        stream = file.add_stream(encoder, rate=25, options=OPTIONS.get(encoder))
        codec = stream.cctx
        codec.width, codec.height, codec.pix_fmt = *size, "yuv420p"
        codec.colorspace, codec.color_range = matrix, levels
        codec.color_primaries = codec.color_trc = primaries
        used = 5 if matrix == UNSPECIFIED else matrix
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
]
CASES = [(*file, tags) for file in FILES for tags in TAGS]
# GStreamer 1.22 reads no range from VP9 in MP4 that has no other tag.
CASES += [("in.mp4", "libvpx-vp9", "decodebin", tags) for tags in TAGS if tags != "range alone"]


@pytest.mark.parametrize(("name", "encoder", "decoder", "tags"), CASES)
def test_a_class_gets_the_colours_that_a_file_is_tagged_with(backend, name, encoder, decoder, tags):
    image = write(backend.folder / name, encoder, tags)
    backend.run(f"filesrc location={name} ! {decoder} ! {KEEP}")
    assert results.difference(results.kept(backend.folder).arrays[0], image) < results.LEVELS


@pytest.mark.parametrize("backend", ["gst" if installation.IS_NEW else "g2g"], indirect=True)
def test_vp9_in_mp4_keeps_a_range_that_is_its_only_tag(backend):
    image = write(backend.folder / "in.mp4", "libvpx-vp9", "range alone")
    backend.run(f"filesrc location=in.mp4 ! decodebin ! {KEEP}")
    assert results.difference(results.kept(backend.folder).arrays[0], image) < results.LEVELS


@pytest.mark.parametrize("tags", TAGS)
@pytest.mark.parametrize("format", ["I420", "NV12", "YUY2"])
def test_a_jpeg_has_the_colours_of_its_frame(backend, tags, format):
    image = write(backend.folder / "in.mp4", "libx264", tags)
    backend.run(
        "filesrc location=in.mp4 ! decodebin ! pyml_overlay ! videoconvert "
        f"! video/x-raw,format={format} ! jpegenc ! filesink location=out.jpg"
    )
    written = results.decoded(backend.folder / "out.jpg", "video").arrays[0]
    assert results.difference(written, image) < results.LEVELS
