"""Boxes follow a picture that other elements move, or are dropped. They are never wrong."""

import pytest

from tests.harness import PROBE, installation, subject

SOURCE = "videotestsrc num-buffers=2 pattern=black ! video/x-raw,format=RGBx,width=320,height=240"
# Paints what it reports: the box in red, the mask in green and the keypoint in blue.
PAINTER = """
    mask = np.array([[1, 1, 0, 0], [1, 0, 0, 0]], bool)
    for label, x, y in ("cat", 40, 40), ("edge", 240, 200):
        frame.add_detection(label, x, y, 80, 40, 0.75, 7, keypoints=[[x + 60, y + 12]], mask=mask)
        box = frame.array[y : y + 40, x : x + 80]
        box[..., 0] = 255 if label == "cat" else 128
        box[..., 1] = 255 * mask.repeat(20, 0).repeat(20, 1)
        box[8:16, 56:64, 2] = 255
    frame.blobs["note"] = b"hi"
"""
CHECKER = """
    for found in frame.detections:
        rows, columns = np.nonzero(frame.array[..., 0] == (255 if found.label == "cat" else 128))
        painted = columns.min(), rows.min(), np.ptp(columns) + 1, np.ptp(rows) + 1
        assert (found.x, found.y, found.w, found.h) == painted, (found, painted)
        [[x, y, _]] = found.keypoints.astype(int)
        assert frame.array[y - 1 : y + 1, x - 1 : x + 1, 2].all()
        green = frame.array[found.y : found.y + found.h, found.x : found.x + found.w, 1]
        down, across = np.array(green.shape) // found.mask.shape
        assert (green == found.mask.repeat(down, 0).repeat(across, 1)).all(), found.mask
        assert (found.score, found.track_id) == (0.75, 7)
    say([found.label for found in frame.detections], list(frame.blobs))
"""
PAINT, CHECK = "pyelement module=paint.py", "pyelement module=check.py"
SCALE = "videoscale method=nearest-neighbour ! video/x-raw,pixel-aspect-ratio=1/1"
# It makes a new buffer without the standard metas, and changes nothing else.
EFFECT = "alpha ! video/x-raw,format=RGBA ! videoconvert"
BOTH = ["cat", "edge"]
TURNS = ["horiz", "vert", "90r", "90l", "180", "ul-lr", "ur-ll"]
MOVES = {
    **{f"videoflip video-direction={turn}": BOTH for turn in TURNS},
    "videocrop left=60 bottom=60 right=20": ["cat"],
    "videobox left=-20 right=-20 top=-15 bottom=-15": BOTH,
    f"{SCALE},width=160,height=160": BOTH,
    f"videocrop left=20 ! queue ! videoflip method=clockwise ! {SCALE},width=120,height=150": BOTH,
    "( videoflip video-direction=horiz ! queue )": BOTH,
}


@pytest.fixture
def play(gst):
    gst.write("paint.py", subject("pyml", PAINTER, format="RGBx"))
    gst.write("check.py", subject("pyml", CHECKER, format="RGBx"))

    def run(*elements):
        result = gst.run(" ! ".join([SOURCE, *elements, CHECK, "fakesink"]))
        [labels, blobs], second = result.said
        assert second == [labels, blobs] and blobs == ["note"]
        return labels

    return run


@pytest.mark.parametrize("move", MOVES)
def test_boxes_follow_where_the_change_is_reported_and_are_dropped_elsewhere(play, move):
    assert play(PAINT, move) == (MOVES[move] if installation.IS_NEW else [])


@pytest.mark.parametrize(
    "elements",
    [
        ["videoflip video-direction=horiz", PAINT, EFFECT],
        [PAINT, "videoflip", "videocrop", EFFECT],
        [PAINT, EFFECT, f"{SCALE},width=160,height=120"],
    ],
)
def test_an_effect_that_moves_nothing_loses_nothing(play, elements):
    assert play(*elements) == BOTH


@pytest.mark.parametrize(
    "move",
    [
        f"{EFFECT} ! videoflip video-direction=horiz",
        f"{EFFECT} ! videoflip video-direction=horiz ! pyml_metareplay location=/dev/null",
        "rotate angle=1",
    ],
)
def test_a_change_that_goes_unreported_drops_the_boxes(play, move):
    assert play(PAINT, move) == []


def test_the_loss_is_reported_once(gst, play):
    line = f"{SOURCE} ! {PAINT} ! rotate angle=1 ! {CHECK} ! {PROBE}"
    [warning] = gst.application(f"import metakit\nsay(metakit.run({line!r}))").said[-1]
    assert "dropping detections" in warning


def test_others_are_given_no_stale_boxes_either(gst, play):
    line = f"{SOURCE} ! {PAINT} ! {SCALE},width=160,height=160 ! identity name=look ! fakesink"
    source = (
        f"from metakit import *\nrun({line!r}, look=lambda buffer: say(standard_boxes(buffer)))"
    )
    moved = [["cat", 20, 40, 40, 20, 0.75, 7], ["edge", 120, 120, 40, 20, 0.75, 7]]
    assert gst.application(source).said == [moved if installation.IS_NEW else []] * 2


def test_a_crop_by_meta_is_followed(gst, play):
    gst.write(
        "read.py",
        subject(
            "pyml",
            "say([[b.x, b.y] for b in frame.detections])",
            members="READS_PIXELS = False",
            format=None,
        ),
    )
    line = f"{SOURCE} ! {PAINT} ! videocrop left=20 top=30 right=20 ! pyelement module=read.py ! fakevideosink"
    assert gst.run(line).said == [[[20, 10], [220, 170]]] * 2


@pytest.mark.new_gstreamer
def test_a_reported_change_holds_through_a_later_effect(play):
    assert play(PAINT, "videoflip video-direction=horiz", EFFECT) == BOTH


@pytest.mark.new_gstreamer
def test_a_mixer_gathers_the_boxes_of_its_inputs(gst, play):
    said = gst.run(
        "compositor name=mix sink_1::xpos=320 sink_1::width=160 sink_1::height=120 "
        f"! videoconvert ! video/x-raw,format=I420 ! {PROBE} "
        f"{SOURCE} ! {PAINT} ! mix. {SOURCE} ! {PAINT} ! mix."
    ).said
    places = [[40, 40, 80, 40], [240, 200, 80, 40], [340, 20, 40, 20], [440, 100, 40, 20]]
    assert [[box[1:] for box in frame["boxes"]] for frame in said] == [
        [[*place, 0.75, 7] for place in places]
    ] * 2
