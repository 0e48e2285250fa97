"""Which frames raise an alert, and what they then carry."""

import json
import re
import shlex

import numpy as np
import pytest

from tests.alerts.scenes import CAT, HEIGHT, WIDTH, finder, scene
from tests.harness import PROBE, pictures


def alert(rules, *properties):
    return " ".join(["mp_alert", shlex.quote(f"rules={json.dumps(rules)}"), *properties])


def raised(frames):
    return [json.loads(frame["blobs"].get("alert", "[]")) for frame in frames]


def labels(frames):
    return [[one["detection"]["label"] for one in alerts] for alerts in raised(frames)]


def test_a_box_must_match_the_class_the_score_and_the_zone(backend):
    boxes = [
        [("dog", 8, 8, 16, 16, 0.9)],
        [("cat", 8, 8, 16, 16, 0.4)],
        [("cat", 25, 8, 16, 16, 0.9)],
        [("dog", 8, 8, 16, 16, 0.9), ("wildcat", *CAT[1:]), ("cat_id_3", 24, 16, 16, 16, 0.7), CAT],
        [],
    ]
    rule = {"class": "cat", "min_score": 0.7, "zone": [0, 0, 32, 24]}
    line = f"{scene(backend, f'{boxes}[n]', 5)} ! {alert(rule, 'cooldown=0')} ! {PROBE}"
    assert labels(backend.run(line).said) == [[], [], [], ["cat_id_3"], []]


def test_each_rule_cools_down_in_the_time_of_the_stream(backend):
    source = scene(backend, f"[{CAT}] + [('dog', 0, 0, 4, 4)] * (n >= 10)", 65)
    rules = [{"class": "cat"}, {"class": "dog"}]
    said = backend.run(f"{source} ! {alert(rules, 'cooldown=1')} ! {PROBE}").said
    fired = {n: found for n, found in enumerate(labels(said)) if found}
    assert fired == {0: ["cat"], 10: ["dog"], 25: ["cat"], 35: ["dog"], 50: ["cat"], 60: ["dog"]}


def test_blobs_records_and_pixels_are_the_same_on_both_backends(backend):
    frames = pictures.random("RGBA", WIDTH, HEIGHT, 2)
    boxes = "[('chat \"é\"', 8.4, 8.6, 16, 16, 0.9, 7)] * n"
    rule = {"min_score": 0.5, "class": "chat*", "name": "door"}
    said = backend.run(
        f"{backend.video(frames, 'RGBA')} ! {finder(backend, boxes)} ! {alert(rule)} ! tee name=t "
        f"t. ! queue ! {PROBE} t. ! queue ! filesink location=out.raw "
        "t. ! queue ! mp_metasink location=out.jsonl"
    ).said

    blob = said[1]["blobs"]["alert"].encode("latin-1").decode()
    assert re.sub(r'(?<="timestamp":)\d{10}(\.\d+)?', "NOW", blob) == (
        '[{"detection":{"h":16,"label":"chat \\"é\\"","score":0.9,"w":16,"x":8,'
        '"y":9},"rule":{"class":"chat*","min_score":0.5,"name":"door"},"timestamp":NOW}]'
    )
    [recorded] = json.loads((backend.folder / "out.jsonl").read_text().splitlines()[-1])["alert"]
    [carried] = json.loads(blob)
    assert recorded == carried | {"timestamp": pytest.approx(carried["timestamp"], abs=1e-3)}

    bordered = np.full_like(frames[1][0], (255, 0, 0, 255))
    bordered[2:-2, 2:-2] = frames[1][0][2:-2, 2:-2]
    pictures.assert_equal(backend.read_video("RGBA", WIDTH, HEIGHT), [frames[0], [bordered]])


@pytest.mark.parametrize(("score", "alerts"), [(0.06, 0), (0.75, 6)])
def test_a_weak_detection_does_not_pass_by_way_of_the_tracker(backend, score, alerts):
    source = scene(backend, f"[('cat', 8, 8, 16, 16, {score})] * (n < 4)", 6)
    rule = {"class": "cat", "min_score": 0.5}
    tracker = "mp_tracker min-hits=1 new-track-confidence=0"
    line = f"{source} ! {tracker} ! {alert(rule, 'cooldown=0')} ! {PROBE}"
    said = backend.run(line).said
    assert all(frame["boxes"][-1][0] == "cat_id_0" for frame in said)
    assert sum(map(len, raised(said))) == alerts


@pytest.mark.parametrize(
    ("rules", "words"),
    [
        ("{class:cat}", "not JSON"),
        ('[{}, {"zone": [320, 0, 0, 240]}]', 'rule 2 of the rules, "zone" takes [left, top'),
        ('{"min-score": 0.5}', 'did you mean "min_score"'),
    ],
)
def test_bad_rules_stop_the_start(backend, rules, words):
    line = f"videotestsrc ! mp_alert {shlex.quote(f'rules={rules}')} ! fakesink"
    backend.fail(line, words)


def test_drawing_suits_the_format_and_spares_another_branch(backend):
    frames = pictures.random("I420", WIDTH, HEIGHT, 1)
    backend.run(
        f"{backend.video(frames, 'I420')} ! {finder(backend, [CAT], 'I420')} ! tee name=t "
        f"t. ! queue ! {alert({})} ! filesink location=out.raw "
        f"t. ! queue ! {alert({}, 'draw-alert=false')} ! filesink location=plain.raw"
    )
    pictures.assert_equal(backend.read_video("I420", WIDTH, HEIGHT, "plain.raw"), frames)
    [(luma, _, red)] = backend.read_video("I420", WIDTH, HEIGHT)
    assert (luma[2:-2, 2:-2] == frames[0][0][2:-2, 2:-2]).all()
    assert (luma[:2] == 81).all() and (red[:, 0] == 240).all()


def test_any_format_goes_through_when_nothing_is_drawn(gst):
    line = f"{scene(gst, [CAT], 1, 'GRAY16_LE')} ! {alert({}, 'draw-alert=false')} ! {PROBE}"
    assert labels(gst.run(line).said) == [["cat"]]


def test_a_seek_ends_the_cooldown_and_rules_can_change_while_playing(gst):
    said = gst.application(f"""
        pipeline = play("{scene(gst, [CAT], -1)} ! mp_alert name=a rules={{}} ! {PROBE} name=p",
                        Gst.State.PAUSED)
        def play_two_frames(rules):
            pipeline.get_by_name("a").set_property("rules", rules)
            pipeline.seek(1, Gst.Format.TIME, Gst.SeekFlags.FLUSH,
                          Gst.SeekType.SET, 0, Gst.SeekType.SET, 79 * Gst.MSECOND)
            messages = finish(pipeline, stop=False)
            pipeline.set_state(Gst.State.PAUSED)
            return [m.parse_warning()[0].message for m in messages if m.type == m.type.WARNING]
        assert play_two_frames("{{}}") == []
        assert "the earlier rules stay" in play_two_frames("[1]")[0]
        assert play_two_frames('{{"class": "dog"}}') == []
        pipeline.set_state(Gst.State.NULL)
    """).said
    assert labels(said) == [["cat"], [], ["cat"], [], [], []]


def test_a_second_element_adds_to_the_alerts_of_the_first(backend):
    dog = ("dog", 0, 0, 4, 4)
    source = scene(backend, f"{[[CAT, dog], [CAT], [dog]]}[n]", 3)
    cats, dogs = (alert({"class": label}, "cooldown=0") for label in ("cat", "dog"))
    said = backend.run(f"{source} ! {cats} ! {dogs} ! {PROBE}").said
    assert labels(said) == [["cat", "dog"], ["cat"], ["dog"]]


def test_a_repeated_segment_does_not_end_the_cooldown(gst):
    said = gst.application(f"""
        pipeline = Gst.parse_launch(
            "{scene(gst, [CAT], 3)} ! identity name=i ! mp_alert rules={{}} ! {PROBE}"
        )
        def repeat(pad, info):
            segment = pad.get_sticky_event(Gst.EventType.SEGMENT, 0).parse_segment().copy()
            segment.position = info.get_buffer().pts + 1
            assert pad.get_peer().send_event(Gst.Event.new_segment(segment))
            return Gst.PadProbeReturn.OK
        pipeline.get_by_name("i").srcpads[0].add_probe(Gst.PadProbeType.BUFFER, repeat)
        finish(pipeline)
    """).said
    assert labels(said) == [["cat"], [], []]


@pytest.mark.parametrize("element", ["mp_overlay", "mp_alert rules={}", "mp_alertrecorder"])
def test_images_come_cut_though_the_sink_could_crop_them(gst, element):
    record = {"pts": 0, "detections": [{"label": "", "x": 8, "y": 8, "w": 9, "h": 9, "score": 1}]}
    gst.write("in.jsonl", json.dumps(record) + "\n")
    [(marked, offered, plain)] = gst.application(f"""
        import zlib
        def picture(rest):
            pipeline = play(
                "videotestsrc num-buffers=1 ! video/x-raw,format=RGBA,width=64,height=48 "
                f"! videocrop left=16 top=8 ! mp_metareplay location=in.jsonl ! {{rest}} name=sink",
                Gst.State.PAUSED,
            )
            buffer = pipeline.get_by_name("sink").get_property("last-sample").get_buffer()
            pixels = buffer.extract_dup(0, buffer.get_size())
            finish(pipeline)
            return len(pixels), zlib.crc32(pixels)
        say(*map(picture, ["fakevideosink", "{element} ! fakevideosink", "{element} ! fakesink"]))
    """).said
    assert marked[0] == 64 * 48 * 4 and plain[0] == 48 * 40 * 4 and offered == plain
