"""`pyml.testing.Harness` with a companion's name in place of a class."""

import json

import av
import numpy as np
import pytest

from pyml.testing import Harness

BLACK = np.zeros((48, 66, 3), np.uint8)
CAPS = "video/x-raw,format=RGB,framerate=25/1"


def with_cat(harness):
    frame = harness.frame(BLACK)
    frame.add_detection("cat", 8, 20, 16, 16, 0.7)
    return frame


def test_the_overlay_draws():
    with Harness("pyml_overlay", tracking=False) as overlay:
        drawn, untouched = overlay.push(with_cat(overlay), BLACK)
    assert drawn.array[35, 8:24].any(axis=1).all() and not untouched.array.any()


def test_records_are_written_posted_and_replayed(tmp_path):
    with Harness("mp_metasink", CAPS, location=tmp_path / "r") as sink:
        sink.push(BLACK, with_cat(sink))
    lines = (tmp_path / "r").read_text().splitlines()
    assert sink.messages == [("mp-metadata", {"json": line}) for line in lines]
    with Harness("mp_metareplay", CAPS, location=tmp_path / "r") as replay:
        frames = replay.push(BLACK, BLACK)
    assert [[box.label for box in frame.detections] for frame in frames] == [[], ["cat"]]


def test_an_alert_makes_a_clip(tmp_path):
    with (
        Harness("pyml_alert", CAPS, rules='{"class": "cat"}') as alert,
        Harness("pyml_alertrecorder", CAPS, location=tmp_path / "a b.webm") as recorder,
    ):
        frames = recorder.push(*alert.push(BLACK, with_cat(alert), BLACK))
    assert json.loads(frames[1].blobs["alert"])[0]["detection"]["score"] == 0.7
    assert recorder.messages == [("pyml-clip", {"location": str(tmp_path / "a b.webm")})]
    with av.open(tmp_path / "a b.webm") as clip:
        corners = [frame.to_ndarray(format="rgb24")[0, 0, 0] for frame in clip.decode(video=0)]
    assert [corner > 128 for corner in corners] == [False, True, False]


def test_the_digest_gives_its_last_window_at_the_end():
    with Harness("pyml_digest", window_seconds=2) as digest:
        texts = [digest.frame(text, pts=n * 10**9) for n, text in enumerate("abc")]
        given = digest.push(*texts) + digest.drain()
    assert [frame.text for frame in given] == ["At 0.0s: a\nAt 1.0s: b", "At 2.0s: c"]


def test_failures_and_warnings_are_pythons(tmp_path):
    with pytest.raises(OSError, match="No such file"):
        Harness("pyml_metareplay", location=tmp_path / "absent")
    with pytest.raises(TypeError, match="pyml_overlay"):
        Harness("pyml_overlai")
    with Harness("pyml_alert") as alert, pytest.warns(RuntimeWarning, match="earlier rules stay"):
        alert.set(rules="{")
        alert.push(BLACK)


def test_a_test_gives_a_frame_its_stream_time_and_capture_time():
    with Harness("pyml_overlay", CAPS) as overlay, Harness("pyml_metasink", CAPS) as sink:
        given = overlay.frame(BLACK, pts=7, stream_time=2 * 10**9, capture_time=17 * 10**17)
        frames = overlay.push(given, overlay.frame(BLACK, pts=10**9))
        sink.push(*frames)
    times = [(frame.stream_time, frame.capture_time) for frame in frames]
    assert times == [(2 * 10**9, 17 * 10**17), (10**9, None)]
    records = [json.loads(fields["json"]) for _, fields in sink.messages]
    assert [(it["stream_time"], it.get("capture_time")) for it in records] == [(2, 17e8), (1, None)]
