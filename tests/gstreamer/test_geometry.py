"""The ways in which only GStreamer moves an image, and what other people's elements see of that."""

import pytest

from tests.harness import PROBE, subject
from tests.harness.patches import CHECK, FRAMES, PAINT, RGBA, SOURCE, assert_boxes_follow

SCALE = "videoscale method=nearest-neighbour ! video/x-raw,pixel-aspect-ratio=1/1"
# It makes a new buffer without the standard metas, and changes nothing else.
EFFECT = f"alpha ! {RGBA} ! videoconvert"
MIRROR = "videoflip video-direction=horiz"
TAGS = [f"{flip}rotate-{angle}" for flip in ("", "flip-") for angle in (0, 90, 180, 270)]


def test_boxes_follow_every_spelling_of_a_move(gst):
    auto = "taginject tags=image-orientation={} ! videoflip video-direction=auto".format
    chains = [
        *map(auto, TAGS),
        "videoflip method=clockwise",
        "videoflip ! videocrop ! videobox",
        "videocrop left=-1 right=-1 top=-1 bottom=30 ! video/x-raw,width=201,height=150",
        "videobox autocrop=true ! video/x-raw,width=401,height=141",
        f"{SCALE},width=160,height=160",
        f"{SCALE},width=400,height=120",
        "videoscale method=nearest-neighbour ! video/x-raw,width=160,height=240",
        f"( {MIRROR} ! queue )",
        f"{EFFECT} ! {SCALE},width=160,height=120 ! {MIRROR} ! {EFFECT}",
        f"{EFFECT} ! {MIRROR} ! pyml_metareplay location=/dev/null ! {MIRROR}",
    ]
    assert_boxes_follow(gst, [f"{chain} ! videoconvert" for chain in chains])


def test_a_move_ahead_of_the_boxes_does_not_move_them(gst):
    line = f"{SOURCE} ! {MIRROR} ! rotate angle=1 ! {PAINT} ! {EFFECT} ! {CHECK}"
    assert len(gst.run(line).said) == FRAMES


def test_each_frame_follows_the_properties_that_it_met(gst):
    line = (
        f"{SOURCE} ! {PAINT} ! identity name=change ! videoflip name=flip ! videocrop name=crop "
        f"! queue min-threshold-buffers={FRAMES} ! {CHECK}"
    )
    source = f"""
        from metakit import *
        pipeline = Gst.parse_launch({line!r})
        steps = iter([("horiz", 0), ("vert", 110), ("90r", 20), ("identity", 0)])
        def change(buffer):
            direction, left = next(steps)
            Gst.util_set_object_arg(pipeline.get_by_name("flip"), "video-direction", direction)
            pipeline.get_by_name("crop").set_property("left", left)
        run(pipeline, change=change)
    """
    assert len(gst.application(source).said) == FRAMES


def test_boxes_follow_a_mover_that_is_linked_later(gst):
    line = f"{SOURCE} ! {PAINT} ! identity name=grow ! tee name=t allow-not-linked=true ! fakesink"
    source = f"""
        from metakit import *
        pipeline = Gst.parse_launch({line!r})
        late = [Gst.parse_bin_from_description("{MIRROR} ! {CHECK} async=false", True)]
        def grow(buffer):
            if buffer.pts and late:
                pipeline.add(late[0])
                late[0].sync_state_with_parent()
                pipeline.get_by_name("t").link(late.pop())
        run(pipeline, grow=grow)
    """
    assert len(gst.application(source).said) == FRAMES - 1


def test_the_boxes_of_others_follow_too(gst):
    line = f"{SOURCE} ! identity name=detect ! {MIRROR} ! videocrop left=100 ! queue ! {PROBE}"
    source = f"""
        from metakit import *
        run({line!r}, detect=lambda buffer: add_region(buffer, "face", 20, 30, 40, 50))
    """
    boxes = [frame["boxes"] for frame in gst.application(source).said]
    assert boxes == [[["face", 160, 30, 40, 50, 1, None]]] * FRAMES


def test_others_are_given_the_moved_boxes(gst):
    moves = f"{MIRROR} ! {SCALE},width=160,height=160"
    line = f"{SOURCE} ! {PAINT} ! {moves} ! identity name=look ! fakesink"
    source = f"from metakit import *\nrun({line!r}, look=lambda it: say(standard_boxes(it)))"
    moved = [[["cat", 72 - 4 * index, 62, 40, 20, 0.75, 7]] for index in range(FRAMES)]
    assert gst.application(source).said == moved


def test_a_crop_by_meta_is_followed(gst):
    body = "say([[b.x, b.y] for b in frame.detections])"
    gst.write("read.py", subject("pyml", body, members="READS_PIXELS = False", format=None))
    crops = "videocrop left=20 top=30 right=20 ! videocrop left=6"
    line = f"{SOURCE} ! {PAINT} ! {crops} ! pyelement module=read.py ! fakevideosink"
    assert gst.run(line).said == [[[70 + 8 * index, 54]] for index in range(FRAMES)]


@pytest.mark.parametrize(
    ("mover", "name"),
    [
        (f"rotate angle=1 ! {MIRROR}", "rotate0"),
        (f"{EFFECT} ! perspective name=tilt", "tilt (perspective)"),
        ("capssetter caps=video/x-raw,width=240,height=320", "capssetter0"),
    ],
)
def test_an_element_that_boxes_cannot_follow_is_named(gst, mover, name):
    gst.fail(f"{SOURCE} ! {PAINT} ! {mover} ! queue ! {PROBE}", f"through {name}.")


@pytest.mark.new_gstreamer
def test_a_mixer_gathers_the_boxes_of_its_inputs(gst):
    said = gst.run(
        "compositor name=mix sink_1::xpos=320 sink_1::width=160 sink_1::height=120 "
        f"! videoconvert ! video/x-raw,format=I420 ! {PROBE} "
        f"{SOURCE} ! {PAINT} ! mix. {SOURCE} ! {PAINT} ! {EFFECT} ! mix."
    ).said
    assert [[box[1:5] for box in frame["boxes"]] for frame in said] == [
        [[96 + 8 * index, 84, 80, 40], [368 + 4 * index, 42, 40, 20]] for index in range(FRAMES)
    ]
