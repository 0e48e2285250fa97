"""Boxes, keypoints and masks follow the image, or reading them is an error."""

import random

import numpy as np
import pytest

import pyml
from pyml.testing import Harness
from tests.harness import PROBE, Runner, installation, subject
from tests.harness.patches import CHECK, FRAMES, PAINT, RGBA, SOURCE, assert_boxes_follow

# Each `method` of videoflip with its `video-direction`, and whether it swaps the sides.
FLIPS = [
    ("horizontal-flip", "horiz", False),
    ("vertical-flip", "vert", False),
    ("rotate-180", "180", False),
    ("clockwise", "90r", True),
    ("counterclockwise", "90l", True),
    ("upper-left-diagonal", "ul-lr", True),
    ("upper-right-diagonal", "ur-ll", True),
]
# On GStreamer, it makes a new buffer without the standard metas.
EFFECTS = {"gst": f"gaussianblur sigma=0 ! videoconvert ! {RGBA}", "g2g": "gamma gamma=1.1"}
VIEWS = """
from kit import *
class View(pyml.Transform):
    INPUT_CAPS = "video/x-raw,format=RGBA"
    code = pyml.Property("")
    def process(self, frame):
        return eval(self.code, {"np": np, "a": frame.array})
"""


def flip(backend, method, direction):
    """GStreamer 1.22.0 ignores `method` on a line."""
    return "videoflip " + (
        f"method={method}" if backend.backend == "g2g" else f"video-direction={direction}"
    )


def view(code):
    return f"pyelement module=views.py py::code={code}"


def random_chain(backend, seed):
    choose, steps, (width, height) = random.Random(seed), [], (320, 240)
    is_gst = backend.backend == "gst"
    kinds = ["flip", "flip", "crop", "box", "aspect", "scale", "effect", "queue", "view"]
    for kind in choose.sample(kinds, 5):
        if kind == "flip":
            method, direction, swaps = choose.choice(FLIPS)
            steps.append(flip(backend, method, direction))
            width, height = (height, width) if swaps else (width, height)
        elif kind in ("crop", "box"):
            left, right, top, bottom = (
                choose.randint(0 if kind == "crop" else -30, side // 3)
                for side in (width, width // 2, height, height // 2)
            )
            steps.append(f"video{kind} {left=} {right=} {top=} {bottom=} ! {RGBA}")
            width, height = width - left - right, height - top - bottom
        elif kind == "aspect":
            steps.append("aspectratiocrop aspect-ratio=1/1")
            width = height = min(width, height)
        elif kind == "scale":
            width, height = (
                choose.randint(side * 3 // 4, side * 5 // 4) for side in (width, height)
            )
            scaler = choose.choice(["videoscale", "videoconvertscale"])
            scaler += f" add-borders={choose.choice(['true', 'false'])}" * is_gst
            steps.append(f"{scaler} ! {RGBA},{width=},{height=}".replace(", ", ","))
            steps[-1] += ",pixel-aspect-ratio=1/1" * is_gst
        elif kind == "view":
            steps.append(view(choose.choice(["a[:,::-1]", "a[::-1,::-1]", "a[::-1]"])))
        elif kind == "effect":
            steps.append("videoconvert ! " * is_gst + EFFECTS[backend.backend])
        else:
            steps.append("queue")
    return " ! ".join(steps)


@pytest.mark.parametrize("seed", range(3))
def test_boxes_follow_a_random_chain(backend, seed):
    backend.write("views.py", VIEWS)
    chains = [random_chain(backend, 100 * seed + index) for index in range(12)]
    assert_boxes_follow(backend, chains, "py::slack=2")


def test_boxes_follow_each_flip_crop_and_border_exactly(backend):
    crops = [
        "videocrop left=130 top=90 right=20",
        "videocrop left=300",
        "videobox left=-20 right=170 top=95 bottom=-15",
        "aspectratiocrop aspect-ratio=1/3",
    ]
    assert_boxes_follow(backend, [flip(backend, *names[:2]) for names in FLIPS] + crops)


def test_boxes_stay_on_their_own_frame_through_other_filters(backend):
    # Each of these holds a frame back.
    method = "yadif" if backend.backend == "g2g" else "greedyh"
    filters = [
        "videorate ! video/x-raw,framerate=20/1",
        "videorate ! video/x-raw,framerate=70/1",
        "videobalance contrast=1.1",
        "gamma gamma=1.2",
        "timeoverlay",
        "clockoverlay",
        "textoverlay",
        "deinterlace mode=interlaced method=linear fields=all",
        f"videoconvert ! video/x-raw,format=Y444 ! deinterlace mode=interlaced method={method} "
        "! videoconvert",
    ]
    assert_boxes_follow(backend, filters, "py::slack=2 py::top=70", least=2)


def test_boxes_follow_moves_before_a_muxer_and_after_a_demuxer(backend):
    mirror = flip(backend, *FLIPS[0][:2])
    said = backend.run(
        f"{SOURCE} ! {PAINT} ! {mirror} ! mp_streammux name=mux ! mp_streamdemux name=demux "
        f"{SOURCE} ! {PAINT} ! videocrop top=90 ! mux. "
        f"demux.src_0 ! queue ! videocrop left=150 ! {CHECK} py::tag=0 "
        f"demux.src_1 ! queue ! {mirror} ! {CHECK} py::tag=1"
    ).said
    assert sorted(said) == [0] * FRAMES + [1] * FRAMES


@pytest.mark.parametrize("host", ["", "executor=thread", "executor=process", "max-batch=2"])
def test_boxes_follow_a_returned_view(backend, host):
    backend.write("views.py", VIEWS)
    codes = ["a[90:,130:300]", "np.rot90(a[::-1,10:])"]
    codes += (
        [] if host else ["a[::2,::2]", "a[:,::-1]", "np.rot90(a,3)", "a.swapaxes(0,1)", "a[:9]"]
    )
    assert_boxes_follow(backend, [f"{view(code)} {host}" for code in codes])


@pytest.fixture
def mixed(backend):
    """The start of a pipeline whose boxes are lost, and the name of the element that lost them."""
    if backend.backend == "gst" and installation.IS_NEW:
        return f"{SOURCE} ! {PAINT} ! rotate angle=1", "rotate0"
    inputs = f"{SOURCE} ! mix. {SOURCE} ! {PAINT} ! mix."
    return f"{inputs} compositor name=mix ! videoconvert ! {RGBA}", "mix (compositor)"


def test_reading_lost_boxes_is_an_error_that_names_the_element(backend, convention, mixed):
    start, name = mixed
    body = "frame.detections" if convention == "pyml" else "meta.objects()"
    backend.write("read.py", subject(convention, f"say(len({body}))", format="RGBA"))
    backend.write("add.py", subject(convention, "add_box('dog', 1, 1, 5, 5)", format="RGBA"))
    line = f"{start} ! pyelement module=add.py ! gamma ! pyelement module=read.py"
    assert backend.fail(f"{line} ! fakesink", f"through {name}", "on-lost-boxes=drop").said == []

    dropped = backend.run(f"{line} on-lost-boxes=drop ! fakesink")
    assert dropped.said == [1] * FRAMES
    assert dropped.stderr.count("dropping boxes") == 1


def test_only_on_reads_the_boxes_and_a_class_that_replaces_them_does_not(backend, mixed):
    start, name = mixed
    backend.write("own.py", subject("pyml", "frame.detections = []", format="RGBA"))
    backend.fail(f"{start} ! pyelement module=own.py only-on=detections ! fakesink", name)
    said = backend.run(f"{start} ! pyelement module=own.py ! {PROBE}").said
    assert [frame["boxes"] for frame in said] == [[]] * FRAMES


@pytest.mark.parametrize("backend", ["g2g"], indirect=True)
def test_boxes_that_end_at_an_encoder_of_g2g_are_missed_after_the_decoder(backend):
    line = f"{SOURCE} ! {PAINT} ! mjpegenc name=pack ! mjpegdec ! videoconvert ! {CHECK}"
    backend.fail(line, "could not follow the image through pack")


def returned(result, hook=lambda frame: None):
    """The boxes of what a class returns for a frame of 32x24 with a box at 8, 4, 12, 6."""

    class Returns(pyml.Transform):
        def process(self, frame):
            hook(frame)
            return result(frame)

    with Harness(Returns) as harness:
        frame = harness.frame(np.zeros((24, 32, 3), "u1"))
        frame.add_detection("cat", 8, 4, 12, 6)
        outputs = harness.push(frame)
    return [[box.x, box.y, box.w, box.h] for output in outputs for box in output.detections]


def blank(width, height):
    return np.zeros((height, width, 3), "u1")


def shift(frame):
    frame.detections[0].x -= 6


def replace(frame):
    frame.detections.clear()
    frame.add_detection("cat", 2, 4, 12, 6)


def test_a_new_image_of_the_same_shape_scales_the_boxes():
    assert returned(lambda _: blank(16, 12)) == [[4, 2, 6, 3]]


def test_a_new_image_of_another_shape_must_say_where_the_boxes_go():
    with pytest.raises(ValueError, match=r"32x24.*16x24.*scale_boxes=True.*detections="):
        returned(lambda frame: frame.array[:, 16:].copy())
    assert returned(lambda _: pyml.Output(blank(16, 24), scale_boxes=True)) == [[4, 4, 6, 6]]
    assert returned(lambda _: pyml.Output(blank(16, 24), detections=[])) == []
    assert returned(lambda _: blank(16, 24), lambda frame: frame.detections.clear()) == []


@pytest.mark.parametrize("hook", [shift, replace])
def test_a_view_from_a_hook_that_moved_boxes_must_say_so(hook):
    with pytest.raises(ValueError, match=r"moved boxes.*detections="):
        returned(lambda frame: frame.array[:, 6:], hook)
    given = returned(lambda it: pyml.Output(it.array[:, 6:], detections=it.detections), hook)
    assert given == returned(lambda frame: frame.array[...], hook) == [[2, 4, 12, 6]]


def test_boxes_that_a_hook_adds_or_renames_follow_its_view():
    def hook(frame):
        frame.detections[0].label = "lion"
        frame.add_detection("dog", 20, 0, 4, 4)

    assert returned(lambda frame: frame.array[:, 6:], hook) == [[2, 4, 12, 6], [14, 0, 4, 4]]


def test_given_boxes_are_in_the_pixels_of_their_own_output():
    def enlarge(frame):
        [box] = frame.detections
        box.x, box.y = box.x * 4, box.y * 4
        box.w, box.h = box.w * 4, box.h * 4
        first = pyml.Output(blank(128, 128), detections=[box])
        box.x = 0
        return [first, pyml.Output(blank(9, 9), detections=[pyml.Detection("dog", 5, 5, 9, 2)])]

    assert returned(enlarge) == [[32, 16, 48, 24], [5, 5, 4, 2]]


def test_wrong_arguments_of_an_output_are_refused():
    with pytest.raises(ValueError, match="cannot go with scale_boxes"):
        pyml.Output(b"", detections=[], scale_boxes=True)
    with pytest.raises(TypeError, match=r"takes pyml\.Detection objects"):
        pyml.Output(b"", detections=[(1, 2, 3, 4)])


@pytest.mark.parametrize("crop", ["videocrop left=-1", "videobox autocrop=true"])
def test_a_crop_that_g2g_lacks_is_refused_with_the_cure(tmp_path, environment, crop):
    Runner("g2g", tmp_path, environment).fail(
        f"{SOURCE} ! {crop} ! fakesink", "each side in pixels"
    )
