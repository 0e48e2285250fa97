"""`pyml_zones`, and the shapes that it and classes give the overlay."""

import json

import numpy as np
import pytest

import pyml
from pyml.testing import Harness
from tests.harness.classes import subject
from tests.tracking.scenes import WALKER, detector, messages, records, run, source

DOOR = {"name": "door", "line": [200, 50, 200, 400]}
BAY = {"name": "bay", "polygon": [[100, 150], [300, 150], [300, 480], [100, 480]]}
IMAGE = np.zeros((480, 640, 3), "u1")


def element(*zones):
    return f"pyml_zones 'zones={json.dumps(zones)}'"


def walk(zones, *paths):
    """Each path has a label and a place for its feet on each frame, or `None`."""

    class Walkers(pyml.Transform):
        READS_PIXELS = False
        steps = zip(*paths, strict=True)

        def process(self, frame):
            for track, step in enumerate(next(self.steps)):
                if step:
                    label, x, y = step
                    frame.add_detection(label, x - 20, y - 100, 40, 100, track_id=track)

    with Harness(Walkers) as first, Harness("pyml_zones", zones=json.dumps(zones)) as second:
        frames = [out for _ in paths[0] for out in second.push(*first.push(IMAGE))]
        second.drain()
    return [json.loads(frame.blobs["zones"]) for frame in frames], messages(second, "pyml-zone")


def path(xs, ys=200, label="person"):
    return [(label, float(x), float(y)) for x, y in zip(*np.broadcast_arrays(xs, ys), strict=True)]


def test_tracks_are_counted_and_alert_rules_can_name_a_zone(backend):
    rules = """'rules=[{"zone": "bay"}, {"zone": "door"}]'"""
    after = f"pyml_track ! {element(DOOR, BAY)} ! pyml_alert {rules}"
    frames = run(backend, 100, settings="interval=3", after=after)
    assert frames[0]["zones"] == {"door": {"in": 0, "out": 0}, "bay": {"count": 0}}
    assert frames[30]["zones"] == {"door": {"in": 0, "out": 0}, "bay": {"count": 1}}
    assert frames[99]["zones"] == {"door": {"in": 1, "out": 0}, "bay": {"count": 0}}
    alerts = {
        frame["alert"][0]["rule"]["zone"]: n for n, frame in enumerate(frames) if "alert" in frame
    }
    assert alerts == pytest.approx({"bay": 15, "door": 43}, abs=1)


def test_each_stream_behind_a_muxer_has_its_own_zones_and_counts(backend):
    zones = element(DOOR, BAY | {"stream": 1})
    backend.run(
        f"pyml_streammux name=m ! {detector(backend)} ! pyml_track ! {zones} ! pyml_streamdemux name=d "
        f"{source(60)} ! m.sink_0 {source(30)} ! m.sink_1 "
        "d.src_0 ! pyml_metasink location=0.jsonl d.src_1 ! pyml_metasink location=1.jsonl"
    )
    assert records(backend, "0.jsonl")[-1]["zones"] == {"door": {"in": 1, "out": 0}}
    assert records(backend, "1.jsonl")[-1]["zones"] == {
        "door": {"in": 0, "out": 0},
        "bay": {"count": 1},
    }


def test_someone_who_stands_on_a_line_is_counted_once():
    sway = 200 + 8 * np.sin(np.arange(200))
    counts, posted = walk([DOOR], path([*range(100, 200, 5), *sway, *range(200, 300, 5)]))
    assert counts[-1] == {"door": {"in": 1, "out": 0}} and len(posted) == 1


def test_only_a_crossing_between_the_ends_counts_however_long_the_step():
    paths = [path([300, 100]), path([100, 300], 450), path([100, 300], [60, 390])]
    counts, posted = walk([DOOR], *paths)
    assert counts[-1] == {"door": {"in": 1, "out": 1}}
    assert [(it["zone"], it["event"], it["track_id"]) for it in posted] == [
        ("door", "out", 0),
        ("door", "in", 2),
    ]


def test_a_line_beside_the_edge_of_the_frame_can_be_crossed():
    counts, _ = walk([{"name": "exit", "line": [640, 472, 0, 472]}], path(300, range(440, 500, 4)))
    assert counts[-1] == {"exit": {"in": 1, "out": 0}}


def test_zones_scale_with_the_frame_and_a_seek_is_no_crossing():
    def counts(harness, x, scale):
        frame = harness.frame(np.zeros((480 * scale, 640 * scale, 3), "u1"))
        frame.detections = [pyml.Detection("cat", *np.array([x, 100, 40, 100]) * scale, 1, 1)]
        return json.loads(harness.push(frame)[0].blobs["zones"])["door"]

    with Harness("pyml_zones", zones=json.dumps([DOOR])) as harness:
        assert counts(harness, 100, 1) == counts(harness, 120, 2) == {"in": 0, "out": 0}
        assert counts(harness, 250, 2) == {"in": 1, "out": 0}
        harness.flush()
        assert counts(harness, 100, 2) == {"in": 1, "out": 0}


def test_a_stay_has_its_length_and_a_flickering_label_does_not_end_it():
    car = path(range(2, 402, 4), label="car")
    car[40] = ("truck", *car[40][1:])
    vanishing = path([200] * 10, 480, "car") + [None] * 90
    counts, posted = walk([BAY | {"class": "car"}], car, path(range(2, 402, 4)), vanishing)
    assert [counts[n]["bay"]["count"] for n in (5, 20, 40, 90)] == [1, 0, 1, 0]
    stays = [(it["track_id"], it["event"], round(it.get("dwell", -1) * 30)) for it in posted]
    assert stays == [(2, "enter", -30), (0, "enter", -30), (0, "exit", 50), (2, "exit", 9)]


def test_a_file_of_zones_may_be_saved_on_windows(backend):
    text = json.dumps([DOOR], indent=2).replace("\n", "\r\n")
    backend.write("my zones.json", "").write_text(f"\ufeff\r\n{text}\r\n", newline="")
    frames = run(backend, 60, after="pyml_track ! pyml_zones 'zones=my zones.json'")
    assert frames[-1]["zones"] == {"door": {"in": 1, "out": 0}}


@pytest.mark.parametrize(
    ("zones", "cause"),
    [
        ("[]", "is empty"),
        ("[{]", "not JSON"),
        ("missing.json", "cannot read the zones in missing.json"),
        ([DOOR, DOOR], 'two zones have the name "door"'),
        ([{"line": DOOR["line"]}], '"name" is needed'),
        ([{"name": "a"}], '"line" or a "polygon" is needed'),
        ([DOOR | BAY], "both"),
        ([DOOR | {"Class": "car"}], 'did you mean "class"'),
        ([DOOR | {"class": 3}], "takes a label"),
        ([DOOR | {"line": [1, 2, 3]}], r"takes \[x1, y1, x2, y2\]"),
        ([DOOR | {"line": [9, 9, 9, 9]}], "no length"),
        ([DOOR | {"line": [0.5, 0, 0.5, 1]}], "from 0 to 1"),
        ([BAY | {"polygon": [[0, 0], [9, 9], [0, 0]]}], "three different corners"),
        ([BAY | {"polygon": [[0, 0], [5, 5], [9, 9]]}], "no area"),
        ([BAY | {"polygon": [[0, 0], [9, 9], [9, 0], [0, 9]]}], "crosses itself"),
    ],
)
def test_a_bad_zone_is_refused_with_its_cause(zones, cause):
    with pytest.raises(Exception, match=cause):
        Harness("pyml_zones", zones=zones if isinstance(zones, str) else json.dumps(zones)).push(
            IMAGE
        )


def test_mistakes_that_would_count_nothing_are_reported(backend):
    backend.fail(f"{source(1)} ! pyml_zones ! fakesink", "set zones")
    zones = element(DOOR, {"name": "far", "line": [700, 0, 700, 90]})
    middle = f"""{detector(backend, WALKER)} ! {zones} ! pyml_alert 'rules={{"zone": "dor"}}'"""
    result = backend.run(f"{source(50)} ! {middle} ! fakesink")
    for words in ['"far" is outside the frame', "put pyml_track ahead", 'zone "dor" is not among']:
        assert words in result.stderr


def test_shapes_follow_the_image_and_are_drawn(backend):
    body = """
        frame.add_shape([(40, 40), (200, 40), (200, 200)], closed=True, color=(255, 0, 0))
        frame.add_shape(np.array([[400, 100], [400, 1e30]]), color="#00ff00")
        frame.add_shape((500, 300), text="here", color=[0, 0, 255])
    """
    backend.write("shapes.py", subject("pyml", body))
    half = "videoscale ! video/x-raw,format=RGB,width=320,height=240"
    line = f"pyelement module=shapes.py ! {element(BAY)} ! {half} ! pyml_overlay"
    backend.run(f"{source(1)} ! {line} ! filesink location=out.raw")
    [[image]] = backend.read_video("RGB", 320, 240)
    red, green, blue, zone = [255, 0, 0], [0, 255, 0], [0, 0, 255], [255, 230, 0]
    spots = [(60, 20), (100, 40), (30, 30), (200, 200), (250, 150), (150, 200), (80, 40)]
    assert [image[y, x].tolist() for x, y in spots] == [red, red, red, green, blue, zone, [0] * 3]
    assert image[130:145, 255:275].any()


@pytest.mark.parametrize(
    "arguments",
    [{"points": []}, {"points": [1, 2, 3]}, {"points": [[1, np.nan]]}, {"color": "red"}],
)
def test_a_bad_shape_is_refused(arguments):
    class Drawer(pyml.Transform):
        def process(self, frame):
            frame.add_shape(**{"points": [1, 2]} | arguments)

    with pytest.raises(ValueError, match=next(iter(arguments))):
        Harness(Drawer).push(IMAGE)
