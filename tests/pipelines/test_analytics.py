"""Results travel beside the frame, from one hosted element to the next."""

import pytest

from tests.harness import CONVENTIONS, PROBE, pictures, subject

pytestmark = pytest.mark.application

FINDER = "add_box('cat', 40, 40, 80, 80, 0.75, track_id=7)\nadd_blob('note', b'\\0hi')"


def play(backend, *elements, count=1):
    source = backend.video(pictures.random("RGB", 320, 240, count), "RGB")
    return backend.run(" ! ".join([source, *elements]))


def host(backend, name, *arguments, **parts):
    backend.write(f"{name}.py", subject(*arguments, **parts))
    return f"pyelement module={name}.py"


@pytest.mark.smoke
def test_results_follow_conversion_and_scaling(backend, convention):
    scale = "videoconvert ! videoscale ! video/x-raw,format=I420,width=160,height=120"
    [frame] = play(backend, host(backend, "find", convention, FINDER), scale, PROBE).said
    assert frame["boxes"] == [["cat", 20, 20, 40, 40, 0.75, 7]]
    assert frame["blobs"] == {"note": "\0hi"}


@pytest.mark.parametrize("between", ["identity", "queue"])
@pytest.mark.parametrize("second", CONVENTIONS)
def test_every_box_keeps_its_own_label(backend, convention, second, between):
    cats = host(
        backend, "cats", convention, "add_box('cat', 1, 1, 1, 1); add_box('猫', 2, 2, 2, 2)"
    )
    dogs = host(backend, "dogs", second, "add_box('dog', 3, 3, 3, 3)")
    said = play(backend, cats, between, dogs, PROBE, count=4).said
    labels = [[box[:2] for box in frame["boxes"]] for frame in said]
    assert labels == [[["cat", 1], ["猫", 2], ["dog", 3]]] * 4


def test_a_blob_never_enters_the_pixels(backend, convention):
    play(backend, host(backend, "find", convention, FINDER), "filesink location=out.raw", count=3)
    assert (backend.folder / "out.raw").read_bytes() == (backend.folder / "in.raw").read_bytes()


def test_a_box_is_clipped_to_the_frame(backend, convention):
    body = (
        "add_box('in', -10, 230, 30, 30); add_box('out', 400, 0, 9, 9); add_box('dot', 5, 5, 0, 0)"
    )
    [frame] = play(backend, host(backend, "edge", convention, body), PROBE).said
    assert [box[:5] for box in frame["boxes"]] == [["in", 0, 230, 20, 10], ["dot", 5, 5, 0, 0]]


def test_results_can_be_edited_and_removed(backend, convention):
    edit = """
        cat, dog = frame.detections
        frame.detections.remove(dog)
        cat.label, cat.x, cat.score, cat.track_id = "lion", cat.x + 250, 0.25, None
        frame.add_detection("bird", 1, 2, 3, 4)
        frame.add_classification("zoo", 0.5)
        frame.classifications[0].label += "!"
        frame.blobs["copy"] = frame.blobs.pop("note") + b"!"
    """
    find = host(backend, "find", convention, FINDER + "\nadd_box('dog', 0, 0, 9, 9)")
    [frame] = play(backend, find, host(backend, "edit", "pyml", edit), PROBE).said
    assert frame["boxes"] == [["lion", 290, 40, 30, 80, 0.25, None], ["bird", 1, 2, 3, 4, 1, None]]
    assert frame["classes"] == [["zoo!", 0.5]]
    assert frame["blobs"] == {"copy": "\0hi!"}


def test_removing_everything_leaves_nothing(backend):
    clear = host(backend, "clear", "pyml", "frame.detections = []\nframe.blobs.clear()")
    [frame] = play(backend, host(backend, "find", "pyml", FINDER), clear, PROBE).said
    assert (frame["boxes"], frame["blobs"]) == ([], {})


def test_many_boxes_come_from_arrays(backend):
    body = """
        frame.add_detections(np.array(["a", "b"]), np.array([[1, 2, 3, 4], [5, 6, 7, 8]]), [0.5, 1])
        frame.add_detections("c", np.array([[9.4, 9.6, 1, 1, 0]])[:, :4])
        frame.add_detections([], [], [])
    """
    [frame] = play(backend, host(backend, "many", "pyml", body), PROBE).said
    assert [box[:6] for box in frame["boxes"]] == [
        ["a", 1, 2, 3, 4, 0.5],
        ["b", 5, 6, 7, 8, 1],
        ["c", 9, 10, 1, 1, 1],
    ]


def test_keypoints_and_masks_travel_with_their_box(backend):
    add = "frame.add_detection('arm', -20, 0, 40, 20, keypoints=[[10, 4]], mask=[[False, True]])"
    read = "[box] = frame.detections\nsay(box.w, box.keypoints.tolist(), box.mask.tolist())"
    halve = host(backend, "halve", "pyml", "return frame.array[::2, ::2]")
    elements = host(backend, "add", "pyml", add), halve, host(backend, "read", "pyml", read)
    assert play(backend, *elements, "fakesink").said == [[10, [[5, 2, 1]], [[255]]]]


def test_meta_sink_reads_what_arrived_and_adds_to_it(backend, convention):
    body = """
        import g2g
        assert isinstance(meta, g2g.MetaSink) and g2g.PTS_NONE == 2**64 - 1
        say(meta.objects(), meta.tracking_ids(), meta.class_names(), list(meta.blobs()))
        meta.track_upstream(0, 8)
        meta.add_object(0, 1, 1, 1, 1, 1.0)
        meta.add_classification(5, 0.5)
        meta.add_blob("GST-OCR:", bytearray(b"text"))
    """
    elements = host(backend, "find", convention, FINDER), host(backend, "read", "g2g", body)
    seen, frame = play(backend, *elements, PROBE).said
    cat = {"label": "cat", "x": 40, "y": 40, "w": 80, "h": 80, "score": 0.75}
    assert seen == [[cat], [7], ["cat"], ["note"]]
    assert frame["boxes"] == [["cat", 40, 40, 80, 80, 0.75, 8], ["cat", 1, 1, 1, 1, 1, None]]
    assert frame["classes"] == [["5", 0.5]]
    assert frame["blobs"] == {"note": "\0hi", "ocr": "text"}


@pytest.mark.parametrize("wanted", ["detections", "note", "GST-NOTE:"])
def test_only_on_passes_other_frames_untouched(backend, convention, wanted):
    body = "if self.count == 2:\n    " + FINDER.replace("\n", "; ")
    gated = host(backend, "gated", convention, "add_blob('seen', b'')") + f" only-on={wanted}"
    said = play(backend, host(backend, "find", "pyml", body), gated, PROBE, count=3).said
    assert ["seen" in frame["blobs"] for frame in said] == [False, True, False]
