"""Past a limit comes a clear refusal, within a cap on memory and on processor time."""

import pytest

from tests.harness import subject

SOURCE = "videotestsrc num-buffers=1 ! video/x-raw,format=RGB,width=64,height=48"
HOST = "pyelement module=subject.py"
# Its memory is that of one number.
VAST = "np.broadcast_to(np.uint8(1), {})"


def capped(runner, command):
    limits = ["prlimit", f"--data={1500 << 20}", "--cpu=20"]
    return runner.finish(runner.start([*limits, *command], OPENBLAS_NUM_THREADS=1))


def assert_refused(runner, command, limit):
    result = capped(runner, command)
    assert result.status > 0 and f"the limit of {limit}" in result.stderr, result
    assert len(result.stderr) < 5000


EITHER = {
    "while True: add_box('a', 1, 1, 2, 2)": "100000 boxes",
    "add_box('a' * 70_000, 1, 1, 2, 2)": "64 KiB in a label",
    "for n in range(2000): add_box(f'{n:60000}', 1, 1, 2, 2)": "64 MiB of labels",
    f"add_blob('a', {VAST.format('1 << 40')})": "256 MiB of blobs",
    "for n in range(2000): add_blob(str(n), b'')": "1000 blobs",
    "for n in range(900): add_blob(str(n), BLOB)": "256 MiB of blobs",
}
CASES = {
    "pyml": EITHER
    | {
        "while True: frame.add_classification('a')": "100000 classifications",
        "add_box('a', 1, 1, 2, 2); frame.detections *= 200_000": "100000 boxes",
        f"frame.add_detections('a', {VAST.format('(1 << 40, 4)')})": "100000 boxes",
        "while True: frame.add_detections('a', np.ones((999, 4)))": "100000 boxes",
        f"add_box('a', 1, 1, 2, 2, keypoints={VAST.format('(1 << 40, 2)')})": "1000000 keypoints",
        "while True: add_box('a', 1, 1, 2, 2, keypoints=np.ones((9999, 2)))": "1000000 keypoints",
        f"add_box('a', 1, 1, 2, 2, mask={VAST.format('(1 << 20, 1 << 20)')})": "67108864 cells",
        "while True: add_box('a', 1, 1, 2, 2, mask=np.ones((4000, 4000), 'u1'))": "512 MiB of mask",
    },
    "g2g": EITHER
    | {
        "while True: meta.add_classification(0, 1)": "100000 classifications",
        "while True: meta.add_tracking(1)": "100000 tracks",
    },
}


@pytest.mark.parametrize(
    ("convention", "body", "limit"),
    [(convention, *case) for convention, cases in CASES.items() for case in cases.items()],
)
def test_a_frames_results_are_limited(gst, convention, body, limit):
    # The kit's own would hand over its whole table of labels for each box.
    if convention == "g2g" and body.startswith("while True: add_box"):
        body = "while True: meta.add_object(0, 1, 1, 2, 2, 1)"
    gst.write("subject.py", subject(convention, body, top="BLOB = bytes(10 << 20)"))
    assert_refused(gst, gst.command(f"{SOURCE} ! {HOST} ! fakesink"), limit)


def test_a_limit_holds_for_what_several_elements_add(backend, convention):
    add = {"pyml": "add_box('a', 1, 1, 2, 2)", "g2g": "meta.add_object(0, 1, 1, 2, 2, 1)"}
    backend.write("subject.py", subject(convention, f"for _ in range(50_000): {add[convention]}"))
    assert capped(backend, backend.command(f"{SOURCE} ! {HOST} ! {HOST} ! fakesink")).status == 0
    line = f"{SOURCE} ! {HOST} ! {HOST} ! {HOST} ! fakesink"
    assert_refused(backend, backend.command(line), "100000 boxes")


def test_labels_that_never_end_are_refused(gst):
    body = "frame.add_detections(itertools.repeat('a'), np.ones((3, 4)))"
    gst.write("subject.py", subject("pyml", body, top="import itertools"))
    gst.fail(f"{SOURCE} ! {HOST} ! fakesink", "3 boxes need as many labels")


@pytest.mark.parametrize(
    ("words", "limit"),
    [
        (["fakesrc", *[f"name={'x' * 100_000}"] * 3], "256 KiB of pipeline text"),
        (["fakesrc", *["!", "queue"] * 2001], "2000 links"),
    ],
    ids=["bytes", "links"],
)
def test_a_pipelines_text_is_limited(backend, words, limit):
    assert_refused(backend, ["pyml-launch", "--backend", backend.backend, *words], limit)
    if backend.backend == "g2g":
        assert_refused(backend, ["pyml-g2g", *words], limit)


def test_a_large_pipeline_is_rewritten_quickly(backend):
    branch = "t{0}. ! videoflip ! video/x-raw ! pyelement ! tee name=t{1}"
    line = " ".join(["pysrc ! tee name=t0", *(branch.format(n, n + 1) for n in range(100))])
    launcher = ["pyml-launch", "--dry-run", "--backend", backend.backend]
    assert capped(backend, [*launcher, f"{line} ! fakesink"]).status == 0
    assert capped(backend, [*launcher, "fakesrc name=a" + '"' * 120_000]).status == 0
    if backend.backend == "g2g":
        assert_refused(backend, [*launcher, "fakesrc " * 2001], "2000 elements")


def test_files_past_the_catalogues_limits_leave_the_others_listed(gst):
    head = "import pyml\nclass Base(pyml.Sink):\n    ELEMENT = 'good'\n"
    gst.write("mine/good.py", head)
    gst.write("mine/deep.py", head + "x = " + "[" * 100_000)
    properties = "".join(f"    p{n} = pyml.Property(1)\n" for n in range(5000))
    heirs = "".join(f"class C{n}(Base): ELEMENT = 'c{n}'\n" for n in range(5000))
    gst.write("mine/wide.py", head + properties + heirs)
    with open(gst.folder / "mine/long.py", "wb") as sparse:
        sparse.truncate(1 << 34)
    gst.environment["PYML_PATH"] = "mine"
    listed = capped(gst, ["pyml-launch", "--list"]).stdout
    assert "good" in listed
    for limit in ("1000 levels of nesting", "2000000 steps", "2 MiB of source"):
        assert f"the limit of {limit}" in listed
