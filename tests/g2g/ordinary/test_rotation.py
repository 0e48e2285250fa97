"""The rotation of a phone's clip reaches the decoded frames, and the files that are made of them."""

import itertools

import av
import numpy as np
import pytest

from tests.g2g.ordinary import media, results
from tests.harness import Runner

KEEP = f"pysink module={media.CLASSES} class=Video"


@pytest.mark.parametrize("degrees", [90, 180, -90])
def test_a_rotation_tag_is_applied_or_kept(backend, degrees):
    media.write(backend.folder / "in.mp4", "libx264", rotation=degrees, frames=2)
    backend.run(
        "filesrc location=in.mp4 ! qtdemux ! h264parse ! tee name=stored "
        "stored. ! queue ! mp4mux ! filesink location=remuxed.mp4 async=false "
        "stored. ! queue ! avdec_h264 ! videoscale ! video/x-raw,width=160,height=120 ! tee name=t "
        "t. ! queue ! x264enc tune=zerolatency ! mp4mux ! filesink location=encoded.mp4 "
        f"t. ! queue ! videoflip video-direction=auto ! videoconvert ! {KEEP}"
    )
    upright = np.rot90(media.image(0, 160, 120), degrees // 90)
    assert results.difference(results.kept(backend.folder).arrays[0], upright) < results.LEVELS
    # GStreamer 1.22's muxer writes no rotation.
    for name in ("remuxed.mp4", "encoded.mp4") if backend.backend == "g2g" else ():
        with av.open(backend.folder / name) as file:
            assert (next(file.decode(video=0)).rotation - degrees) % 360 == 0


def test_frames_that_were_made_upright_are_written_with_no_rotation(tmp_path, environment):
    g2g = Runner("g2g", tmp_path, environment)
    media.write(tmp_path / "in.mp4", "libx264", rotation=-90, frames=2)
    result = g2g.run(
        "filesrc location=in.mp4 ! decodebin ! videoflip method=automatic ! x264enc ! mp4mux "
        "! filesink location=out.mp4"
    )
    written = results.decoded(tmp_path / "out.mp4", "video")
    assert (written.format, written.arrays[0].shape) == ((0, "h264"), (320, 240, 3)), result


@pytest.mark.parametrize(
    ("name", "degrees", "is_mirrored"),
    list(itertools.product(["in.mov", "in.mkv"], [0, 90, 180, -90], [False, True])),
)
def test_a_clip_reaches_a_class_upright(backend, source_of, name, degrees, is_mirrored):
    media.write(backend.folder / name, "libx264", rotation=degrees, hflip=is_mirrored, frames=2)
    backend.run(f"{source_of(name)} ! decodebin ! videoconvert ! {KEEP}")
    upright = np.rot90(media.image(0, 320, 240), degrees // 90)[:, :: -1 if is_mirrored else 1]
    assert results.difference(results.kept(backend.folder).arrays[0], upright) < results.LEVELS
