"""Rewritten lines run on g2g as the originals do on GStreamer."""

import json

import pytest

from tests.harness import subject

SOURCE = "videotestsrc num_buffers = 1 pattern=18 ! videoconvert"


def test_properties_arrive_however_they_are_spelt(on_either):
    settings = "kernel_size = 7 enabled=t grain=2 'title=größe, # 1'"
    said = on_either.run(f"{SOURCE} ! knobs {settings} ! fakesink sync=false async=0").said
    assert said == [[7, True, "VERY_FINE", "größe, # 1", "RGB"]]


@pytest.mark.parametrize("element", ["mp_rgb", "pyelement module=classes class=Rgb"])
def test_a_filter_with_no_format_lets_rgb_through(on_either, element):
    line = f"{SOURCE} ! videoscale ! video/x-raw, width=(int)64, height=48 ! {element} ! fakesink"
    assert on_either.run(line).said == ["RGB"]


def test_a_filter_gives_a_raw_file_its_frames(on_either):
    (on_either.folder / "frames").write_bytes(bytes(2 * 192))
    caps = "video/x-raw,format=RGB,width=8,height=8,framerate=1/1"
    line = f"filesrc location=frames blocksize=192 ! {caps} ! mp_rgb ! fakesink"
    assert on_either.run(line).said == ["RGB", "RGB"]


def test_any_file_can_be_text(on_either):
    on_either.write("notes.md", "größe")
    assert on_either.run("filesrc location=notes.md ! reader").said == ["größe"]


def test_a_generic_host_names_the_nearest_property(on_g2g):
    host = "pyelement module=native class=Knobs py::titel=a"
    on_g2g.fail(f"{SOURCE} ! {host} ! fakesink", 'did you mean "title"')


def test_companions_replay_alert_draw_and_record(on_g2g):
    box = {"label": "cat", "x": 8, "y": 8, "w": 16, "h": 16, "score": 0.9}
    on_g2g.write("in.jsonl", json.dumps({"pts": 0, "detections": [box]}) + "\n")
    on_g2g.run(
        f"{SOURCE} ! video/x-raw,width=64,height=48 ! mp_metareplay location=in.jsonl "
        "! queue "
        """! mp_alert 'rules={"class": "cat"}' ! pyml_overlay tracking=off """
        "! mp_metasink location=out.jsonl sync=false"
    )
    record = json.loads((on_g2g.folder / "out.jsonl").read_text())
    assert [found["label"] for found in record["detections"]] == ["cat"]
    assert record["alert"]


@pytest.mark.parametrize(
    ("line", "explanation"),
    [
        ("videotestsrc ! videoconvrt ! fakesink", "videoconvert"),
        ("videotestsrc patern=ball ! fakesink", 'did you mean "pattern"'),
        ("videotestsrc ! rtph264pay ! fakesink", "udpsink"),
        ("audiotestsrc ! lamemp3enc ! fakesink", "encode audio with opusenc"),
    ],
)
def test_g2gs_own_errors_are_explained(on_g2g, line, explanation):
    _, *errors = on_g2g.fail(line).stderr.splitlines()
    assert explanation in "\n".join(errors)


def test_a_generic_host_can_follow_decodebin(gst, backend):
    gst.run(
        "videotestsrc num-buffers=3 ! video/x-raw,format=I420 ! x264enc ! mp4mux ! filesink location=clip.mp4"
    )
    backend.write("plain.py", subject("pyml", "say(width)", format="I420"))
    line = "filesrc location=clip.mp4 ! decodebin ! pyelement module=plain.py ! fakesink"
    assert backend.run(line).said == [320] * 3
