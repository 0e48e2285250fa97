"""Our analytics and GStreamer's standard metas are one and the same to a pipeline."""

import textwrap

import pytest

from tests.harness import PROBE, subject

SOURCE = "videotestsrc num-buffers={} ! video/x-raw,format=RGB,width=320,height=240"
FINDER = """
    frame.add_detection("cat", 40, 40, 80, 80, 0.75, track_id=7, keypoints=[[50, 60]])
    frame.add_detection("猫", 200, 10, 120, 20, 0.5)
    frame.add_classification("zoo", 0.25)
    frame.blobs["note"] = b"hi"
"""
CAT, OTHER_CAT = ["cat", 40, 40, 80, 80, 0.75, 7], ["猫", 200, 10, 120, 20, 0.5, None]
FIND = "pyelement module=find.py"
EDIT = "pyelement module=edit.py"
LOOK = "identity name=look"
# The first branch keeps each buffer, so the second must copy it to write.
SHARED = "tee name=t ! queue ! appsink wait-on-eos=false t. ! queue"


@pytest.fixture
def play(gst):
    """Runs a line. `steps` defines the functions of its named `identity` elements, and `edit` a class."""
    gst.write("find.py", subject("pyml", FINDER))

    def run(*elements, steps="", edit="pass", count=1, **parts):
        gst.write("edit.py", subject("pyml", edit, **parts))
        line = " ! ".join([SOURCE.format(count), *elements])
        source = f"from metakit import *\ndef look(buffer): say(standard_boxes(buffer))\n{textwrap.dedent(steps)}"
        result = gst.application(f"{source}\nassert not run({line!r}, **globals())")
        assert "Traceback" not in result.stderr, result
        return result.said

    return run


def test_others_read_our_boxes(gst, play, convention):
    body = "add_box('cat', 40, 40, 80, 80, 0.75, track_id=7); add_box('big', -5, 1, 9, 2, 1, 2**40)"
    gst.write("find.py", subject(convention, body))
    assert play(FIND, LOOK, "fakesink") == [[CAT, ["big", 0, 1, 4, 2, 1, 2**40]]]


def test_a_new_image_carries_them_too(play):
    half = [["cat", 20, 20, 40, 40, 0.75, 7], ["猫", 100, 5, 60, 10, 0.5, None]]
    assert play(FIND, "queue", EDIT, LOOK, "fakesink", edit="return frame.array[::2, ::2]") == [
        half
    ]


@pytest.mark.parametrize(
    "passer",
    [
        EDIT,
        f"{EDIT} executor=thread",
        "pyml_overlay",
        "pyml_alert rules=[]",
        "pyml_alertrecorder",
        "pyml_metareplay location=/dev/null",
    ],
)
def test_the_last_of_ours_in_a_row_writes_them(gst, play, passer):
    line = f"{SOURCE.format(1)} ! {FIND} ! {passer} name=last ! {LOOK} ! fakesink"
    gst.write("edit.py", subject("pyml"))
    source = f"""
        from metakit import *
        pipeline = Gst.parse_launch({line!r})
        def spy(pad, info):
            say(regions(info.get_buffer()))
            return Gst.PadProbeReturn.OK
        pipeline.get_by_name("last").get_static_pad("sink").add_probe(Gst.PadProbeType.BUFFER, spy)
        run(pipeline, look=lambda buffer: say(standard_boxes(buffer)))
    """
    assert gst.application(source).said == [[], [CAT, OTHER_CAT]]


def test_a_source_writes_them(gst):
    gst.write(
        "source.py",
        """
        class Source:
            def g2g_produce(self, buf, width, height, fmt, meta):
                meta.set_class_names(["cat"])
                meta.add_object(0, 1, 2, 3, 4, 0.5)
                return True
        """,
    )
    line = f"pysrc module=source.py num-buffers=1 ! {LOOK} ! fakesink"
    source = f"from metakit import *\nrun({line!r}, look=lambda it: say(standard_boxes(it)))"
    assert gst.application(source).said == [[["cat", 1, 2, 3, 4, 0.5, None]]]


def test_they_come_and_go_through_a_batch(play):
    steps = "def detect(buffer): add_region(buffer, 'face', 1, 2, 3, 4)"
    edit = "frame.add_detection(frame.detections[0].label + '!', 5, 6, 7, 8)"
    line = "identity name=detect", "pyml_streammux", EDIT, "pyml_streamdemux", LOOK, "fakesink"
    [boxes] = play(*line, steps=steps, edit=edit)
    assert boxes == [["face", 1, 2, 3, 4, 1, None], ["face!", 5, 6, 7, 8, 1, None]]


def test_nothing_is_counted_twice(play):
    between = "queue", EDIT, "videoconvert ! video/x-raw,format=I420 ! videoconvert", EDIT, "queue"
    seen, frame = play(FIND, *between, LOOK, PROBE)
    assert seen == frame["boxes"] == [CAT, OTHER_CAT]
    assert (frame["classes"], frame["blobs"]) == ([["zoo", 0.25]], {"note": "hi"})


def test_scores_and_tracks_outlive_a_scaler_for_others_too(play):
    scale = "videoconvert ! videoscale ! video/x-raw,format=I420,width=160,height=120"
    [[cat, _]] = play(FIND, scale, LOOK, "fakesink")
    assert cat == ["cat", 20, 20, 40, 40, 0.75, 7]


def test_we_read_the_regions_of_others(play):
    steps = """
        def detect(buffer):
            params = ["detection, confidence=(float)0.5", "object_id, id=3"]
            add_region(buffer, "face", 1, 2, 3, 4, params=params)
            add_region(buffer, "bare", -10, 230, 30, 30)
            add_region(buffer, "outside", 400, 0, 9, 9)
            add_region(buffer, "odd", 5, 5, 5, 5, params=["detection, confidence=high"])
    """
    theirs = [
        ["face", 1, 2, 3, 4, 0.5, 3],
        ["bare", 0, 230, 20, 10, 1, None],
        ["odd", 5, 5, 5, 5, 1, None],
    ]
    [alone] = play("identity name=detect", PROBE, steps=steps)
    assert alone["boxes"] == theirs
    [after] = play(FIND, "identity name=detect", PROBE, steps=steps)
    assert after["boxes"] == [CAT, OTHER_CAT, *theirs]


# An effect that is no filter in place drops the standard metas, as an upload does.
@pytest.mark.parametrize("then", ["queue", "videoconvert ! edgetv ! videoconvert"])
def test_edits_and_removals_by_others_are_honoured(play, then):
    steps = """
        def change(buffer):
            cat, other = regions(buffer)
            cat.x, cat.w = 50, 60
            remove_region(buffer, other)
    """
    edit = "say([box.keypoints.tolist() for box in frame.detections])"
    points, seen, frame = play(
        FIND, "identity name=change", then, EDIT, LOOK, PROBE, steps=steps, edit=edit
    )
    assert seen == frame["boxes"] == [["cat", 50, 40, 60, 80, 0.75, 7]]
    assert points == [[[50, 60, 1]]]


def test_others_may_rename_or_remove_all(play):
    steps = """
        def rename(buffer): regions(buffer)[0].quark = GLib.quark_from_string("lion")
        def clear(buffer): [remove_region(buffer, region) for region in regions(buffer)]
    """
    line = FIND, "identity name=rename", EDIT, LOOK, "identity name=clear", PROBE
    seen, frame = play(*line, steps=steps)
    assert seen == [["lion", *CAT[1:]], OTHER_CAT]
    assert (frame["boxes"], frame["blobs"]) == ([], {"note": "hi"})


def test_a_class_edits_the_regions_of_others_and_their_parameters_stay(play):
    steps = """
        def detect(buffer):
            for x, name in enumerate(["kept", "moved", "gone"]):
                add_region(buffer, name, 50 * x, 0, 20, 20, params=[f"roi/va, delta-qp={x}"])
        def params(buffer): say([region.field("roi/va", "delta-qp") for region in regions(buffer)])
    """
    edit = "del frame.detections[2]\nframe.detections[1].x += 5\nframe.detections[1].track_id = 4"
    line = "identity name=detect", EDIT, LOOK, "identity name=params", "fakesink"
    seen, params = play(*line, steps=steps, edit=edit)
    assert seen == [["kept", 0, 0, 20, 20, 1, None], ["moved", 55, 0, 20, 20, 1, 4]]
    assert params == [0, 1]
    assert play(*line, steps=steps, edit="frame.detections.clear()") == [[], []]


def test_regions_on_encoded_video_are_left_alone(play):
    steps = "def detect(buffer): add_region(buffer, 'face', 1, 2, 3, 4)"
    line = "identity name=detect", "jpegenc", EDIT, "jpegdec", PROBE
    members = "INPUT_CAPS = 'image/jpeg'"
    [frame] = play(*line, steps=steps, edit="add_blob('seen', b'')", members=members)
    assert (frame["boxes"], frame["blobs"]) == ([["face", 1, 2, 3, 4, 1, None]], {"seen": ""})


def test_a_change_after_a_tee_stays_in_its_branch(play):
    steps = """
        def look(buffer): say("theirs", standard_boxes(buffer))
        def edited(buffer): say("edited", standard_boxes(buffer))
    """
    branches = f"tee name=t ! queue ! {EDIT} ! identity name=edited ! fakesink t. ! queue ! {LOOK}"
    said = play(FIND, branches, "fakesink", steps=steps, edit="del frame.detections[0]", count=5)
    assert sorted(said) == [["edited", [OTHER_CAT]]] * 5 + [["theirs", [CAT, OTHER_CAT]]] * 5


def test_each_frame_has_its_own_scores_and_nothing_of_the_last(gst, play):
    gst.write(
        "find.py",
        subject("pyml", "for x in range(3): add_box('a', x, 0, 1, 1, self.count + x / 4)"),
    )
    steps = """
        def look(buffer):
            say([region.param("detection") for region in regions(buffer)])
            regions(buffer)[0].add_param("note")
            regions(buffer)[1].set_field("detection", "label_id", 3)
    """
    said = play(FIND, LOOK, "fakesink", steps=steps, count=4)
    param = "detection, confidence=(double){:g};".format
    assert said == [[param(count + x / 4) for x in range(3)] for count in range(1, 5)]


def test_endless_new_labels_take_bounded_memory_and_still_reach_us(gst, play):
    gst.write("find.py", subject("pyml", "add_box(f'{self.count}'.ljust(2**16), 1, 1, 1, 1)"))
    steps = "def look(buffer): say(standard_boxes(buffer)[0][0].strip())"
    edit = "assert [box.label.strip() for box in frame.detections] == [str(self.count)]"
    said = play(FIND, LOOK, EDIT, "fakesink", steps=steps, edit=edit, count=140)
    assert (said[0], said[-1]) == ("1", "object")


def test_thousands_of_boxes_pass(gst, play):
    body = "frame.add_detections('dot', [[n % 300, n // 300, 1, 1] for n in range(5000)])"
    gst.write("find.py", subject("pyml", body))
    assert play(FIND, "queue", EDIT, "fakesink", edit="say(len(frame.detections))") == [5000]


@pytest.mark.new_gstreamer
@pytest.mark.parametrize("between", ["identity", SHARED])
def test_the_stock_tracker_tracks_our_boxes(gst, between):
    body = """
        boxes = [("cat", 40 + self.count, 40, 80, 80, 0.75), ("dog", 200, 9 + self.count, 50, 50, 0.5)]
        for box in boxes[:: 1 if self.count % 2 else -1]:
            add_box(*box)
    """
    gst.write("find.py", subject("pyml", body))
    said = gst.run(f"{SOURCE.format(6)} ! {FIND} ! {between} ! ioutracker ! {PROBE}").said
    tracks = [sorted((box[0], box[5], box[6]) for box in frame["boxes"]) for frame in said]
    assert tracks == [[("cat", 0.75, 0), ("dog", 0.5, 1)]] * 6


@pytest.mark.new_gstreamer
def test_classes_and_masks_are_in_the_relation_meta(gst, play):
    steps = """
        def look(buffer):
            [mask] = entries(buffer, "segmentation", of=entries(buffer, "od")[0])
            picture, *place = mask.get_mask()
            say(classes(buffer), place, list(picture.extract_dup(0, picture.get_size())))
    """
    edit = "frame.detections[0].mask = np.array([[0, 200, 9], [255, 0, 0]], 'u1')"
    read = "pyelement module=read.py"
    gst.write("read.py", subject("pyml", "say(frame.detections[0].mask.tolist())"))
    seen, mask = play(FIND, EDIT, LOOK, read, "fakesink", steps=steps, edit=edit)
    assert seen == [[["zoo", 0.25]], [40, 40, 80, 80], [0, 1, 0, 1, 0, 0]]
    assert mask == [[0, 200, 9], [255, 0, 0]]


@pytest.mark.new_gstreamer
@pytest.mark.parametrize("method", ["horizontal-flip", "clockwise"])
def test_a_turned_mask_is_not_leaked(gst, method):
    body = "frame.add_detection('cat', 4, 4, 8, 8, 0.5, mask=np.full((2, 3), 255, 'u1'))"
    gst.write("find.py", subject("pyml", body))
    line = f"{SOURCE.format(5)} ! {FIND} ! videoflip method={method} ! fakesink"
    log = gst.run(line, GST_TRACERS="leaks(filters=GstBuffer)", GST_DEBUG="GST_TRACER:7").stderr
    assert "object-alive.class" in log
    assert "object-alive, type-name=(string)GstBuffer" not in log


THEIR_RELATIONS = """
    def detect(buffer):
        car, bus = add_box(buffer, "car", 0, 0, 40, 20, 0.5), add_box(buffer, "bus", 99, 9, 9, 9, 1)
        add_region(buffer, "car", 0, 0, 40, 20)
        add_class(buffer, "red", 0.75, of=car)
        add_class(buffer, "blue", 0.75, of=bus)
        add_class(buffer, "street", 0.25)
        relate(buffer, car, relations(buffer).add_tracking_mtd(5, 0)[1])
        picture = Gst.Buffer.new_wrapped(bytes([3, 0, 0, 0, 0, 3, 0, 0]))
        GstVideo.buffer_add_video_meta(picture, 0, GstVideo.VideoFormat.GRAY8, 4, 2)
        relate(buffer, car, relations(buffer).add_segmentation_mtd(picture, 1, [0, 3], 0, 0, 80, 20)[1])
"""


@pytest.mark.new_gstreamer
def test_we_read_the_relation_meta_of_others(play):
    edit = "say(frame.detections[0].mask.tolist())"
    mask, frame = play("identity name=detect", EDIT, PROBE, steps=THEIR_RELATIONS, edit=edit)
    assert frame["boxes"] == [["car", 0, 0, 40, 20, 0.5, 5], ["bus", 99, 9, 9, 9, 1, None]]
    assert (frame["classes"], mask) == ([["street", 0.25]], [[255, 0], [0, 255]])


@pytest.mark.new_gstreamer
@pytest.mark.parametrize("between", ["identity", SHARED, f"{SHARED} ! pyml_overlay"])
def test_what_others_related_to_a_box_stays_with_it(play, between):
    steps = f"""{THEIR_RELATIONS}
    def look(buffer):
        [car] = entries(buffer, "od")
        say(standard_boxes(buffer), classes(buffer), classes(buffer, of=car))
        assert len(entries(buffer, "segmentation", of=car)) == 1
    """
    edit = (
        "car, bus = frame.detections\nframe.detections.remove(bus)\ncar.score, car.track_id = 1, 6"
    )
    line = "identity name=detect", between, EDIT, LOOK, "fakesink"
    [[boxes, classes, of_car]] = play(*line, steps=steps, edit=edit)
    assert boxes == [["car", 0, 0, 40, 20, 1, 6]]
    assert (classes, of_car) == ([["red", 0.75], ["street", 0.25]], [["red", 0.75]])


@pytest.mark.new_gstreamer
@pytest.mark.parametrize("then", ["queue", "videoconvert ! video/x-raw,format=I420"])
def test_a_filter_that_replaces_the_relation_meta_removes_boxes(play, then):
    steps = """
        def keep_one(buffer):
            remove_relations(buffer)
            add_box(buffer, "猫", 200, 10, 120, 20, 0.5)
    """
    [frame] = play(FIND, "identity name=keep_one", then, PROBE, steps=steps)
    assert (frame["boxes"], frame["classes"]) == ([OTHER_CAT], [])


# As DL Streamer leaves them: a region has its detection's id, and its box again in fractions.
JOINED = """
    def edges(x, y, w, h, width=320, height=240):
        return dict(x_min=x / width, y_min=y / height, x_max=(x + w) / width, y_max=(y + h) / height)
    def detect(buffer):
        for label, x in ("dog", 10), ("car", 100), ("plate", 200):
            fields = ", ".join(f"{name}={value}" for name, value in edges(x, 20, 40, 40).items())
            params = f"detection, confidence=0.75, {fields}", f"colour, label={label}-colour"
            add_region(buffer, label, x, 20, 40, 40, params=params)
            regions(buffer)[-1].id, regions(buffer)[-1].parent_id = x, -1
            if Gst.version() >= (1, 24):
                box = add_box(buffer, label, x, 20, 40, 40, 0.75)
                add_class(buffer, f"{label}-kind", 0.5, of=box)
                regions(buffer)[-1].id = box.id
        regions(buffer)[2].parent_id = regions(buffer)[1].id
    def look(buffer):
        by_id = {region.id: region for region in regions(buffer)}
        assert len(by_id) == len(standard_boxes(buffer))
        for box in entries(buffer, "od") if Gst.version() >= (1, 24) else []:
            assert by_id[box.id].quark == box.get_obj_type()
            assert classes(buffer, of=box) == [[f"{GLib.quark_to_string(box.get_obj_type())}-kind", 0.5]]
        for one in by_id.values():
            for name, value in edges(one.x, one.y, one.w, one.h, *SIZE).items():
                assert abs(one.field("detection", name) - value) < 1e-6
            parent = by_id[one.parent_id].field("colour", "label") if one.parent_id >= 0 else None
            say(one.field("colour", "label"), one.x, parent)
"""
ALL_THREE = [
    ["dog-colour", 10, None],
    ["car-colour", 100, None],
    ["plate-colour", 200, "car-colour"],
]


@pytest.mark.parametrize("between", ["identity", SHARED])
@pytest.mark.parametrize(
    ("edit", "size", "places"),
    [
        ("pass", (320, 240), [10, 100, 200]),
        ("return ~frame.array", (320, 240), [10, 100, 200]),
        ("for box in frame.detections: box.x = 210 - box.x", (320, 240), [200, 110, 10]),
        ("del frame.detections[0]", (320, 240), [None, 100, 200]),
        ("return frame.array[:, :59:-1]", (260, 240), [None, 180, 80]),
        ("return frame.array[::2, ::2].copy()", (160, 120), [5, 50, 100]),
    ],
)
def test_a_region_keeps_its_parameters_its_parent_and_its_detection(
    play, between, edit, size, places
):
    line = "identity name=detect", between, EDIT, LOOK, "fakesink"
    said = play(*line, steps=f"{JOINED}\n    SIZE = {size}", edit=edit)
    left = zip(ALL_THREE, places, strict=True)
    assert said == [[label, x, parent] for (label, _, parent), x in left if x is not None]


def test_a_region_keeps_its_parameters_through_a_scaler(play):
    scale = "videoscale ! video/x-raw,width=160,height=120"
    line = "identity name=detect", EDIT, scale, LOOK, "fakesink"
    said = play(*line, steps=f"{JOINED}\n    SIZE = 160, 120")
    assert said == [[label, x // 2, parent] for label, x, parent in ALL_THREE]
