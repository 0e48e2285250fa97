"""embeddingsink, and ModelPipe's search of what it writes."""

import contextlib
import runpy
import sqlite3

import numpy as np
import pytest
from skimage import data

from tests.harness import Runner, modelpipe, subject

EmbeddingIndex = runpy.run_path(modelpipe.MODULES / "embedding_index.py")["EmbeddingIndex"]
TOP = """
    import json
    def framed(vector, **header):
        text = json.dumps(header).encode()
        return len(text).to_bytes(4, "little") + text + vector.tobytes()
"""
ONE_HOT = "np.eye(8, dtype='f4')[(self.count - 1) % 8]"


def embedder(runner, blob=f"framed({ONE_HOT})", count=3):
    runner.write("embedder.py", subject("pyml", f"add_blob('embedding', {blob})", top=TOP))
    caps = "video/x-raw,format=RGB,width=16,height=16,framerate=25/1"
    return f"videotestsrc num-buffers={count} ! {caps} ! pyelement module=embedder.py"


def rows(path):
    with contextlib.closing(sqlite3.connect(path)) as index:
        return index.execute("SELECT source_id, pts, model_name, vector FROM embeddings").fetchall()


@pytest.mark.models
def test_modelpipe_finds_the_frame_that_a_real_model_saw(gst):
    pictures = [picture()[:224, :224] for picture in (data.coffee, data.astronaut, data.chelsea)]
    model = "model-name=facebook/dinov2-small"
    gst.run(
        f"{gst.video([[picture] for picture in [*pictures, pictures[1][:, ::-1]]], 'RGB')} "
        f"! mp_embedding {model} ! mp_embeddingsink location=index source-id=door {model}",
        time_limit=900,
    )
    with contextlib.closing(EmbeddingIndex.open(gst.folder / "index")) as index:
        mirrored = np.frombuffer(rows(gst.folder / "index")[3][3], "f4")
        found = [(hit["source_id"], hit["pts"]) for hit in index.search(mirrored, 2)]
        assert found == [("door", 0.12), ("door", 0.04)]
        assert index.model_name() == "facebook/dinov2-small" and len(mirrored) == 384


def test_all_three_writers_share_an_index(gst, environment):
    with contextlib.closing(EmbeddingIndex.open(gst.folder / "index")) as index:
        index.add("old", 5.0, np.ones(8), "m")
    line = f"{embedder(gst)} ! mp_embeddingsink location=index model-name=m source-id=cam"
    gst.run(line)
    Runner("g2g", gst.folder, environment).run(line)
    _, *written = rows(gst.folder / "index")
    expected = [("cam", n / 25, "m", np.eye(8, dtype="f4")[n].tobytes()) for n in range(3)]
    assert written == expected * 2
    with contextlib.closing(EmbeddingIndex.open(gst.folder / "index")) as index:
        assert index.search(np.eye(8)[1], 2) == [{"pts": 0.04, "source_id": "cam", "score": 1}] * 2


@pytest.mark.parametrize(
    ("blob", "model"), [(ONE_HOT + ".tobytes()", "m"), (f"framed({ONE_HOT}, model_name='n')", "n")]
)
def test_two_sinks_lose_no_row_and_names_stay_text(backend, blob, model):
    source = "a');--"
    sink = f'queue ! pyml_embeddingsink location=:memory: model-name=m "source-id={source}"'
    backend.run(f"{embedder(backend, blob, 1500)} ! tee name=t t. ! {sink} t. ! {sink}")
    written = rows(backend.folder / ":memory:")
    assert sorted(row[1] for row in written) == [n // 2 / 25 for n in range(3000)]
    assert {(row[0], row[2], len(row[3])) for row in written} == {(source, model, 32)}


@pytest.mark.parametrize(
    ("third", "cause"),
    [
        ("framed(np.ones(8, 'f4'), model_name='n')", "from m, and this is 8 numbers from n"),
        ("framed(np.ones(9, 'f4'))", "its vectors are 8 numbers from m, and this is 9 numbers"),
        ("framed(np.ones(4), dtype='float64')", "must be of float32, not float64"),
        ("b'abc'", "3 bytes is not a vector"),
    ],
)
def test_a_vector_that_would_spoil_searches_is_refused_and_the_others_stay(backend, third, cause):
    start = embedder(backend, f"{third} if self.count == 3 else framed({ONE_HOT})")
    backend.fail(f"{start} ! mp_embeddingsink location=index model-name=m", cause)
    assert len(rows(backend.folder / "index")) == 2


@pytest.mark.parametrize(
    ("properties", "cause"),
    [
        ("", "set location"),
        ("location=index", "set model-name"),
        ("location=embedder.py", "embeddings in embedder.py: file is not a database"),
        ("location=absent/index", "embeddings in absent/index: unable to open"),
    ],
)
def test_what_is_missing_is_named(backend, properties, cause):
    backend.fail(f"{embedder(backend)} ! mp_embeddingsink {properties}", cause)


def test_a_search_in_the_same_process_holds_the_stream_back_and_loses_nothing(gst):
    line = f"{embedder(gst, count=2500)} ! mp_embeddingsink name=sink location=index model-name=m"
    [(held, while_held, at_end)] = gst.application(f"""
        import sqlite3, time
        from kit import wait_for
        pipeline = Gst.parse_launch("{line}")
        sink = pipeline.get_by_name("sink")
        seen = record(sink)
        sink.set_state(Gst.State.PAUSED)
        index = sqlite3.connect("index")
        count = lambda: index.execute("SELECT count(*) FROM embeddings").fetchone()[0]
        index.execute("BEGIN")
        count()
        buffers = lambda: sum(item[0] == "buffer" for item in seen)
        def wait_for_the_writer(*_):
            if buffers() < 2:
                return Gst.PadProbeReturn.OK
            wait_for("index-journal")
            return Gst.PadProbeReturn.REMOVE
        sink.get_static_pad("sink").add_probe(Gst.PadProbeType.BUFFER, wait_for_the_writer)
        play(pipeline)
        while buffers() < 1026:
            time.sleep(0.05)
        held, while_held = buffers(), count()
        index.rollback()
        finish(pipeline)
        say(held, while_held, count())
    """).said
    # One row is in the writer's transaction, 1024 fill its queue, and the next one blocks.
    assert (held, while_held, at_end) == (1026, 0, 2500)


def test_a_locked_index_does_not_hold_up_another(gst):
    line = f"{embedder(gst, count=1024)} ! mp_embeddingsink name=sink model-name=m location="
    gst.application(f"""
        import sqlite3, time
        held = Gst.parse_launch("{line}locked")
        seen = record(held.get_by_name("sink"))
        held.get_by_name("sink").set_state(Gst.State.PAUSED)
        index = sqlite3.connect("locked")
        index.execute("BEGIN EXCLUSIVE")
        play(held)
        while len(seen) < 1024:
            time.sleep(0.05)
        finish(play("{line}free"))
        index.rollback()
        finish(held)
    """)
    assert [len(rows(gst.folder / name)) for name in ("locked", "free")] == [1024, 1024]
