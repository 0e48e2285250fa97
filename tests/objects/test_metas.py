"""Attributes and parents in GStreamer's standard metas, as DL Streamer has them."""

import textwrap

import pytest

from tests.harness import subject
from tests.objects.test_attributes import CASCADE, PROBE, SOURCE, VALUES

OURS = "pyelement module=cascade.py"
# What DL Streamer makes of a car with a colour and a plate, in both metas where there are two.
DL_STREAMER = """
    def find(buffer):
        boxes = {"plate": (140, 130, 40, 20), "car": (100, 80, 120, 80)}
        add_region(buffer, "plate", *boxes["plate"])
        color = "classification_layer, attribute_name=color, label=red, confidence=0.75"
        add_region(buffer, "car", *boxes["car"], params=[color, "make, label=vw", "own, n=3"])
        plate, car = regions(buffer)
        (plate.id, plate.parent_id), (car.id, car.parent_id) = (0, 1), (1, -1)
        if Gst.version() >= (1, 24):
            plate, car = (add_box(buffer, name, *box, 1.0) for name, box in boxes.items())
            red = relations(buffer).add_one_cls_mtd(0.75, GLib.quark_from_string("red"))[1]
            relations(buffer).set_relation(GstAnalytics.RelTypes.CONTAIN, car.id, red.id)
            relations(buffer).set_relation(GstAnalytics.RelTypes.IS_PART_OF, plate.id, car.id)
"""


def run(gst, *sources):
    return gst.application(
        "\n".join(["from metakit import *", *map(textwrap.dedent, sources)])
    ).said


@pytest.mark.parametrize("between", ["queue", "videoscale ! video/x-raw,width=160,height=120"])
def test_another_element_reads_them_from_regions_and_they_come_back_from_those_alone(gst, between):
    gst.write("cascade.py", subject("pyml", CASCADE))
    source = f"""
        def look(buffer):
            sign, car, plate = regions(buffer)
            assert (sign.parent_id, car.parent_id, plate.parent_id) == (-1, -1, car.id)
            assert car.field("ok", "label") == "false" and car.field("n", "confidence") == 1
            api = address(GObject.type_from_name("GstPymlAnalyticsMetaAPI"))
            core.gst_buffer_remove_meta(address(buffer), c_void_p(core.gst_buffer_get_meta(address(buffer), api)))
        run("{SOURCE} ! {OURS} ! {between} ! identity name=look ! {PROBE}", look=look)
    """
    boxes = [["sign", None, {}, None], ["car", 4, VALUES, None], ["plate", None, {}, 1]]
    assert run(gst, source) == [[0, boxes]] * 2


def test_a_class_reads_theirs_and_its_edits_reach_them(gst):
    body = """
        plate, car = frame.detections
        say(car.attributes, plate.parent is car)
        del car.attributes["make"]
        plate.attributes["the text"] = "AB 12"
        plate.parent = None
        frame.detections.insert(0, pyml.Detection("wheel", 100, 140, 20, 20, parent=car))
    """
    gst.write("cascade.py", subject("pyml", body))
    source = f"""
        def look(buffer):
            found = {{GLib.quark_to_string(one.quark): one for one in regions(buffer)}}
            wheel, plate, car = found["wheel"], found["plate"], found["car"]
            assert (wheel.parent_id, plate.parent_id) == (car.id, -1)
            assert len({{wheel.id, plate.id, car.id}}) == 3
            assert car.field("classification_layer", "confidence") == 0.75
            assert car.field("own", "n") == 3 and not car.param("make")
            assert plate.field("attribute", "attribute_name") == "the text"
        run("{SOURCE} ! identity name=find ! {OURS} ! identity name=look ! {PROBE}", find=find, look=look)
    """
    edited = [["plate", None, {"the text": "AB 12"}, None], ["car", None, {"color": "red"}, None]]
    assert run(gst, DL_STREAMER, source)[:2] == [
        [{"color": "red", "make": "vw"}, True],
        [0, [["wheel", None, {}, 2], *edited]],
    ]


def test_regions_whose_ids_nobody_set_have_no_parent_until_a_class_gives_one(gst):
    body = "a, b, c = frame.detections\nsay(a.parent, b.parent, c.parent)\na.parent = c"
    gst.write("cascade.py", subject("pyml", body))
    source = f"""
        def find(buffer):
            for label in "abc":
                add_region(buffer, label, 5, 5, 9, 9)
        def look(buffer):
            a, b, c = regions(buffer)
            assert a.parent_id == c.id and c.id not in (a.id, b.id)
        run("{SOURCE} ! identity name=find ! {OURS} ! identity name=look ! {PROBE}", find=find, look=look)
    """
    boxes = [["a", None, {}, 2], ["b", None, {}, None], ["c", None, {}, None]]
    assert run(gst, source)[:2] == [[None] * 3, [0, boxes]]


@pytest.mark.new_gstreamer
@pytest.mark.parametrize(
    ("body", "contained"),
    [
        ("return 255 - frame.array", ["red"]),
        ("frame.detections[1].x += 9", ["red"]),
        ("frame.detections[1].attributes['make'] = 'bmw'", ["red", "bmw"]),
    ],
)
def test_text_that_a_classifier_put_only_in_a_region_stays_only_there(gst, body, contained):
    gst.write("edit.py", subject("pyml", body))
    source = f"""
        def look(buffer):
            assert regions(buffer)[1].param("make")
            say([GLib.quark_to_string(one.get_quark(0)) for one in entries(buffer, "cls")])
        line = "{SOURCE} ! identity name=find ! pyelement module=edit.py"
        run(f"{{line}} ! identity name=look ! fakesink", find=find, look=look)
    """
    assert run(gst, DL_STREAMER, source)[0] == contained


@pytest.mark.new_gstreamer
def test_a_box_contains_its_text_and_is_part_of_its_parent(gst):
    gst.write("cascade.py", subject("pyml", CASCADE))
    body = "frame.detections[1].attributes['text'] = 'new'\nframe.detections[2].parent = frame.detections[0]"
    gst.write("edit.py", subject("pyml", body))
    source = f"""
        def look(buffer):
            related, kinds = relations(buffer).get_relation, GstAnalytics.RelTypes
            sign, car, plate = boxes = entries(buffer, "od")
            say(
                [GLib.quark_to_string(one.get_quark(0)) for one in entries(buffer, "cls")
                 if related(car.id, one.id) & kinds.CONTAIN],
                [bool(related(plate.id, one.id) & kinds.IS_PART_OF) for one in boxes],
            )
        def classify(buffer):
            look(buffer)
            add_class(buffer, "fast", 0.5, of=entries(buffer, "od")[0])
        line = "{SOURCE} ! {OURS} ! identity name=classify ! pyelement module=edit.py"
        run(f"{{line}} ! identity name=look ! {PROBE}", classify=classify, look=look)
    """
    before, after, (_, (sign, car, _)) = run(gst, source)[:3]
    assert before == [[VALUES["text"]], [False, True, False]]
    assert after == [["new"], [True, False, False]]
    assert (sign[2], car[2]) == ({"classification": "fast"}, VALUES | {"text": "new"})
