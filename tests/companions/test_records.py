"""metasink and metareplay, by themselves and with ModelPipe's and g2g's."""

import base64
import io
import json
import os
import signal
import time

import numpy as np
import pytest
from PIL import Image

from tests.harness import PROBE, Runner, subject

VIDEO = "videotestsrc num-buffers=3 ! video/x-raw,format=RGBA,width=320,height=240,framerate=25/1"
CAT = {"label": "猫 'tom'", "x": 10, "y": 20, "w": 30, "h": 40, "score": 0.75}
RECORDS = [
    {"pts": 0.0, "detections": [CAT, CAT | {"label": "cat_id_3"}]},
    {"pts": 0.04, "detections": [CAT | {"x": 99}], "ocr": {"lines": ["a\nb", 1.5, None]}},
    {"pts": 0.08, "detections": [CAT], "classifications": [{"label": "indoors", "score": 0.5}]},
]
COPY = f"{VIDEO} ! mp_metareplay location={{}} ! mp_metasink location={{}}"


def save(runner, name, records):
    runner.write(name, "".join(f"{json.dumps(record)}\n" for record in records))


def parse(text):
    """A record, less what ModelPipe's do not have."""
    ours = ("pyml-format", "stream_time")
    return {key: value for key, value in json.loads(text).items() if key not in ours}


def load(runner, name="out.jsonl"):
    return [parse(line) for line in (runner.folder / name).read_bytes().splitlines()]


def with_g2gs_own(runner, environment):
    """Runs a line with g2g's own `metasink` and `metareplay`."""
    return lambda line: Runner("g2g", runner.folder, environment).run(line.replace("mp_", ""))


@pytest.mark.parametrize("other", ["g2g", "ModelPipe"])
def test_each_reads_what_the_other_wrote(gst, peer, environment, other):
    theirs = peer if other == "ModelPipe" else with_g2gs_own(gst, environment)
    save(gst, "0.jsonl", RECORDS)
    for step, run in enumerate([gst.run, theirs, gst.run]):
        run(COPY.format(f"{step}.jsonl", f"{step + 1}.jsonl"))
        assert load(gst, f"{step + 1}.jsonl") == RECORDS


def test_tracks_keypoints_and_classes_come_back_and_trouble_no_other_reader(gst, peer, environment):
    body = """
        frame.add_detection("person", 1, 2, 30, 40, 0.5, track_id=9)
        frame.detections[0].keypoints = np.array([[5.5, 6, 0.25]])
        frame.add_classification("indoors", 0.5)
        frame.blobs.update(pts=b"[1,\\n2]", binary=b"\\xff", words=b"not json")
    """
    gst.write("finder.py", subject("pyml", body, format="RGBA"))
    gst.run(f"{VIDEO} ! pyelement module=finder.py ! mp_metasink location=all.jsonl")
    box = {"label": "person", "x": 1, "y": 2, "w": 30, "h": 40, "score": 0.5}
    written = load(gst, "all.jsonl")
    assert written[0]["detections"] == [box | {"track_id": 9, "keypoints": [[5.5, 6, 0.25]]}]

    seen = gst.run(f"{VIDEO} ! mp_metareplay location=all.jsonl ! {PROBE}").said[2]
    assert seen["boxes"] == [[*box.values(), 9]] and seen["classes"] == [["indoors", 0.5]]
    assert seen["blobs"] == {"pts": "[1,2]"}
    gst.run(COPY.format("all.jsonl", "out.jsonl"))
    assert load(gst) == written

    for name, run in [("mp", peer), ("g2g", with_g2gs_own(gst, environment))]:
        run(COPY.format("all.jsonl", name))
        assert [record["detections"] for record in load(gst, name)] == [[box]] * 3


def test_a_mask_comes_back_and_is_a_png_file(backend):
    expected = [[0, 20, 40, 255], [80, 0, 120, 140], [1, 2, 3, 4]]
    body = f"frame.add_detection('cat', 1, 2, 40, 30, mask=np.uint8({expected}))"
    backend.write("finder.py", subject("pyml", body, format="RGBA"))
    backend.write(
        "check.py", subject("pyml", "say(frame.detections[0].mask.tolist())", format="RGBA")
    )
    backend.run(f"{VIDEO} ! pyelement module=finder.py ! pyml_metasink location=out.jsonl")
    file = base64.b64decode(load(backend)[0]["detections"][0]["pyml-mask"])
    assert np.asarray(Image.open(io.BytesIO(file))).tolist() == expected
    replay = "pyml_metareplay location=out.jsonl ! pyelement module=check.py"
    assert backend.run(f"{VIDEO} ! {replay} ! fakesink").said == [expected] * 3


def test_replay_adds_to_what_a_frame_has_and_boxes_follow_a_scaler(backend):
    backend.write("finder.py", subject("pyml", "add_box('dog', 2, 4, 6, 8)", format="RGBA"))
    save(backend, "in.jsonl", RECORDS[2:])
    backend.run(
        f"{VIDEO} ! pyelement module=finder.py ! pyml_metareplay location=in.jsonl ! videoscale "
        "! video/x-raw,width=160,height=120 ! pyml_metasink location=out.jsonl"
    )
    found = [[(box["label"], box["w"]) for box in record["detections"]] for record in load(backend)]
    assert found == [[("dog", 3)], [("dog", 3)], [("dog", 3), (CAT["label"], 15)]]


def test_text_is_recorded_as_modelpipe_does(gst, peer):
    gst.write("in.srt", "1\n00:00:01,500 --> 00:00:02,000\nGrüße \\ 猫\nbye\n\n")
    line = "filesrc location=in.srt ! application/x-subtitle ! subparse ! mp_metasink location={}"
    gst.run(line.format("out.jsonl"))
    peer(line.format("theirs.jsonl"))
    assert load(gst) == load(gst, "theirs.jsonl") == [{"pts": 1.5, "text": "Grüße \\ 猫\nbye"}]


def test_any_stream_has_records_and_two_runs_add_up(gst):
    for _ in range(2):
        gst.run(
            "audiotestsrc num-buffers=1 ! audio/x-raw,format=S24LE ! mp_metasink location=out.jsonl"
        )
    assert load(gst) == [{"pts": 0, "detections": []}] * 2
    # A source that is already playing would give its first buffer a time.
    written = gst.run("fakesrc num-buffers=1 ! mp_metasink async=true").stdout
    assert written == '{"pyml-format":2,"detections":[]}\n'


def test_the_message_is_named_after_the_prefix(gst):
    save(gst, "in.jsonl", RECORDS)
    said = gst.application(f"""
        for prefix in ("mp", "pyml"):
            line = f"{VIDEO} ! mp_metareplay location=in.jsonl ! {{prefix}}_metasink location=/dev/null"
            for message in finish(play(line)):
                if message.type == Gst.MessageType.APPLICATION:
                    say(message.get_structure().get_name(), message.get_structure()["json"])
    """).said
    expected = [(f"{prefix}-metadata", record) for prefix in ("mp", "pyml") for record in RECORDS]
    assert [(name, parse(text)) for name, text in said] == expected


def test_a_bus_that_nobody_reads_holds_a_bounded_backlog(gst):
    [(posted, warnings, later)] = gst.application("""
        pipeline = play("appsrc name=source caps=text/x-raw ! mp_metasink name=sink location=/dev/null")
        source, pad = pipeline.get_by_name("source"), pipeline.get_by_name("sink").sinkpads[0]
        def send(count):
            for _ in range(count):
                source.emit("push-buffer", Gst.Buffer.new_wrapped(b"a" * 2**20))
        import threading
        seen = threading.Semaphore(0)
        pad.add_probe(Gst.PadProbeType.BUFFER, lambda *_: seen.release() or Gst.PadProbeReturn.OK)
        send(80)
        for _ in range(80):
            assert seen.acquire(timeout=50)
        kinds = [message.type for message in iter(pipeline.get_bus().pop, None)]
        send(2)
        source.emit("end-of-stream")
        later = [message.type for message in finish(pipeline)]
        Kind = Gst.MessageType
        say(kinds.count(Kind.APPLICATION), kinds.count(Kind.WARNING), later.count(Kind.APPLICATION))
    """).said
    assert posted in (64, 65) and warnings == 1 and later >= 2


def test_a_killed_recording_replays(gst):
    gst.write("finder.py", subject("pyml", "for n in range(200): add_box('cat', n, 1, 9, 9)"))
    line = "videotestsrc ! video/x-raw,framerate=25/1 ! pyelement module=finder.py ! mp_metasink"
    process, path = (
        gst.start(gst.command(f"{line} location=in.jsonl")),
        gst.folder / "in.jsonl",
    )
    while process.poll() is None and not (path.exists() and path.stat().st_size > 200_000):
        time.sleep(0.01)
    process.kill()
    assert gst.finish(process).status == -signal.SIGKILL
    gst.run(COPY.format("in.jsonl", "out.jsonl"))
    assert [len(record["detections"]) for record in load(gst)] == [200] * 3


def test_a_file_as_people_save_it_replays_even_from_a_pipe(backend):
    text = "\ufeff" + "\r\n\r\n".join(map(json.dumps, RECORDS[::-1]))
    os.mkfifo(backend.folder / "pipe")
    process = backend.start(backend.command(COPY.format("pipe", "out.jsonl")))
    (backend.folder / "pipe").write_bytes(text.encode())
    assert backend.finish(process).status == 0 and load(backend) == RECORDS


@pytest.mark.parametrize("indent", [None, 2])
def test_a_list_of_records_replays_with_numbers_as_arrays_give_them(backend, indent):
    boxes = [CAT | {"x": 10.0, "track_id": track, "keypoints": [[1, 2]]} for track in (3.0, -1.0)]
    records = [{"pts": 0.0, "pyml-stream": 0.0, "detections": boxes}]
    backend.write(
        "in.json", json.dumps([*records, {"pts": 0.04, "detections": None}], indent=indent)
    )
    backend.run(COPY.format("in.json", "out.jsonl"))
    plain = CAT | {"keypoints": [[1, 2, 1]]}
    assert [it["detections"] for it in load(backend)] == [[plain | {"track_id": 3}, plain], [], []]


def test_a_record_stays_on_its_frame_at_a_high_rate_with_no_durations(backend):
    save(backend, "in.jsonl", [{"pyml-format": 2, "stream_time": 0.02, "detections": [CAT]}])
    encoded = VIDEO.replace("25/1", "100/1").replace("RGBA", "I420") + " ! x264enc ! avdec_h264"
    backend.run(COPY.replace(VIDEO, encoded).format("in.jsonl", "out.jsonl"))
    assert [record["detections"] for record in load(backend)] == [[], [], [CAT]]


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        ("[1]", "a record is one JSON object"),
        ('{"pts": "0.1"}', 'in "pts", invalid type: string'),
        ('{"pts": 9, "detections": [{"label": "a"}]}', 'in "detections", missing field `x`'),
        (json.dumps({"pts": 9, "detections": [CAT | {"w": -1}]}), "a box needs"),
        ('{"pts": 9, "ocr": [1,', 'in "ocr", the line ends before its record does'),
        ('{"pts": 9} {"pts": 10}', "the line has more text after its record"),
        pytest.param(json.dumps(dict.fromkeys(range(1001))), "the limit of 1000", id="blobs"),
    ],
)
def test_a_bad_record_stops_the_start_with_its_file_and_line(backend, record, cause):
    backend.write("in.jsonl", f"{json.dumps(RECORDS[0])}\n\n{record}\n")
    line = f"{VIDEO} ! mp_metareplay location=in.jsonl ! mp_metasink"
    assert backend.fail(line, f"in.jsonl:3: {cause}").stdout == ""


@pytest.mark.parametrize(
    ("rest", "cause"),
    [
        ("mp_metareplay ! fakesink", "set location"),
        ("mp_metareplay location=absent ! fakesink", "cannot read absent: No such file"),
        ("mp_metareplay location=/dev/zero ! fakesink", "zero:1: the limit of 64 MiB"),
        ("mp_metasink location=absent/out", "cannot write to absent/out: No such file"),
        ("mp_metasink location=/dev/full", "cannot write to /dev/full: No space left"),
    ],
)
def test_a_file_that_cannot_serve_is_named(backend, rest, cause):
    backend.fail(f"{VIDEO} ! {rest}", cause)


def test_replay_follows_a_seek_to_the_end_of_a_day(gst):
    day = 24 * 3600
    save(gst, "in.jsonl", ({"pts": second, "second": second} for second in range(day)))
    [second] = gst.application(f"""
        line = "videotestsrc ! video/x-raw,framerate=1/1 ! mp_metareplay location=in.jsonl ! {PROBE}"
        pipeline = play(line, Gst.State.PAUSED)
        span = Gst.SeekType.SET, {day - 2} * Gst.SECOND, Gst.SeekType.SET, {day - 1} * Gst.SECOND - 1
        assert pipeline.seek(1.0, Gst.Format.TIME, Gst.SeekFlags.FLUSH, *span)
        finish(pipeline)
    """).said
    assert second["blobs"] == {"second": str(day - 2)}


def test_a_score_that_an_earlier_release_widened_is_read_as_it_was_given(backend):
    save(backend, "in.jsonl", [{"pts": 0, "detections": [CAT | {"score": 0.699999988079071}]}])
    backend.run(COPY.format("in.jsonl", "out.jsonl"))
    assert load(backend)[0]["detections"] == [CAT | {"score": 0.7}]


@pytest.mark.parametrize(
    ("rules", "count"),
    [
        ("", 0),
        (json.dumps({"class": "caf\xe9 \\ bar"}), 1),
        ("\ufeff" + json.dumps([{"class": "cafe\u0301 \\ bar"}], indent="\t"), 1),
    ],
    ids=["empty", "escaped", "indented"],
)
def test_rules_can_be_pasted_from_a_file(backend, rules, count):
    save(backend, "in.jsonl", [{"pts": 0, "detections": [CAT | {"label": "caf\xe9 \\ bar"}]}])
    before = f"pyml-launch --backend {backend.backend} {VIDEO} ! mp_metareplay location=in.jsonl"
    after = ["!", "mp_alert", f"rules={rules}", "!", "mp_metasink", "location=out.jsonl"]
    backend.execute([*before.split(), *after])
    assert len(load(backend)[0].get("alert", [])) == count
