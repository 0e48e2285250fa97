"""The same raw input gives the same bytes on both backends, alone and behind `streammux`."""

import json
import re

import numpy as np
import pytest

from tests.companions.test_embeddings import rows
from tests.harness import BACKENDS, Runner, pictures

# No row needs padding, so both backends' raw files have one layout.
WIDTH, HEIGHT, COUNT = 320, 240, 6

FINDER = """
    from kit import np, pyml

    class Finder(pyml.Transform):
        READS_PIXELS = False

        def process(self, frame):
            n = frame.pts // 40_000_000
            random = np.random.default_rng([n, frame.width])
            if n == 2:
                return
            for track, label in enumerate(["cat", "猫", "dog_id_7"]):
                box = random.uniform((0, 0, 10, 10), (frame.width - 20, 200, 120, 90))
                frame.add_detection(
                    label,
                    *box,
                    round(random.random(), 2),
                    track_id=track,
                    keypoints=random.uniform(0, (frame.width, 240, 1), (17, 3)),
                    mask=random.integers(0, 256, (5, 7), np.uint8),
                )
            frame.add_classification("garden", 0.7)
            frame.blobs["embedding"] = random.random(8, "f4").tobytes()
            frame.blobs["note"] = b'{"n": %d}' % n
"""
MIDDLE = (
    """pyelement module=finder.py ! pyml_overlay ! pyml_alert 'rules={"class":"dog"}' cooldown=1"""
)


def outputs(name):
    return (
        f"tee name={name} {name}. ! queue ! filesink location={name}.raw "
        f"{name}. ! queue ! pyml_metasink location={name}.jsonl "
        f"{name}. ! queue ! pyml_embeddingsink location={name}.db model-name=m"
    )


def without_time_of_day(path):
    return re.sub(rb'"timestamp":[\d.]+', b'"timestamp":0', path.read_bytes())


def results(runner, name):
    stem = runner.folder / name
    records = without_time_of_day(stem.with_suffix(".jsonl"))
    return records, rows(stem.with_suffix(".db")), stem.with_suffix(".raw").read_bytes()


@pytest.fixture
def runners(tmp_path, environment):
    both = [Runner(backend, tmp_path / backend, environment) for backend in BACKENDS]
    for runner in both:
        runner.write("finder.py", FINDER)
    return both


def source(runner, format="RGB", width=WIDTH, count=COUNT):
    frames = pictures.random(format, width, HEIGHT, count)
    return runner.video(frames, format, f"in{width}.raw")


@pytest.mark.parametrize("format", ["RGB", "BGRA", "NV12", "I420", "GRAY8"])
def test_records_alerts_rows_and_pixels_are_equal(runners, format):
    for runner in runners:
        runner.run(f"{source(runner, format)} ! {MIDDLE} ! {outputs('out')}")
    on_gst, on_g2g = (results(runner, "out") for runner in runners)
    assert on_gst[:2] == on_g2g[:2]
    assert np.array_equal(*(np.frombuffer(one[2], "u1") for one in (on_gst, on_g2g)))
    records, index, pixels = on_gst
    assert (records.count(b"\n"), records.count(b'"alert"'), len(index)) == (COUNT, 1, COUNT - 1)
    assert pixels != (runners[0].folder / f"in{WIDTH}.raw").read_bytes()


def test_behind_a_muxer_each_stream_gets_what_it_would_alone(runners):
    for runner in runners:
        sources = [source(runner), source(runner, width=160, count=4)]
        for number, alone in enumerate(sources):
            runner.run(f"{alone} ! {MIDDLE} ! {outputs(f'alone{number}')}")
        runner.run(
            f"pyml_streammux name=m ! {MIDDLE} ! pyml_streamdemux name=d max-queue-size=2 "
            + " ".join(
                f"{one} ! m.sink_{n} d.src_{n} ! {outputs(f'muxed{n}')}"
                for n, one in enumerate(sources)
            )
        )
        for number in range(2):
            records, *rest = results(runner, f"muxed{number}")
            alone, *rest_alone = results(runner, f"alone{number}")
            assert records == alone.replace(b'"timestamp"', b'"stream":%d,"timestamp"' % number)
            assert rest == rest_alone


def test_sinks_and_replay_tell_the_streams_of_a_batch_apart(runners):
    for runner in runners:
        inputs = f"{source(runner)} ! m.sink_0 {source(runner, width=160, count=4)} ! m.sink_1"
        muxed = f"{inputs} pyml_streammux name=m"
        found = f"{muxed} ! pyelement module=finder.py"
        runner.run(f"{found} ! pyml_metasink location=a.jsonl")
        runner.run(f"{muxed} ! pyml_metareplay location=a.jsonl ! pyml_metasink location=b.jsonl")
        runner.run(f"{found} ! pyml_embeddingsink location=db model-name=m source-id=door")
        sources = [row[0] for row in rows(runner.folder / "db")]
        assert sources == ["door#0", "door#1"] * 3 + ["door#0"] * 2
    [written] = {(one.folder / f"{name}.jsonl").read_text() for one in runners for name in "ab"}
    streams = [json.loads(line)["pyml-stream"] for line in written.splitlines()]
    assert streams == [0, 1] * 4 + [0] * 2


@pytest.mark.parametrize(("inputs", "wanted"), [(1, [0]), (2, [1]), (3, [2, 0])])
def test_a_demuxer_gives_only_the_streams_that_are_asked_for(runners, inputs, wanted):
    for runner in runners:
        words = [f"{source(runner, width=8 + 4 * n)} ! m.sink_{n}" for n in range(inputs)]
        words += ["mp_streammux name=m ! mp_streamdemux name=d"]
        words += [f"d.src_{n} ! filesink location={n}.raw" for n in wanted]
        runner.run(" ".join(words))
        for n in wanted:
            given = (runner.folder / f"in{8 + 4 * n}.raw").read_bytes()
            assert (runner.folder / f"{n}.raw").read_bytes() == given


@pytest.mark.parametrize(
    "stem",
    [
        "overlay",
        "metasink",
        "metareplay",
        "alert",
        "alertrecorder",
        "digest",
        "embeddingsink",
        "streamdemux",
        "motion",
    ],
)
def test_a_companion_has_the_same_properties(runners, stem):
    runner = runners[0]
    listed = runner.inspect(f"mp_{stem}").split("Element Properties:")[1]
    on_gst = set(re.findall(r"^  ([a-z][\w-]+) *:", listed, re.M))
    base = "bin" if stem == "streamdemux" else "pysink"
    inherited = re.findall(r"^  ([a-z][\w-]+) *:", runner.inspect(base), re.M)
    described = runner.execute(["pyml-g2g", "--inspect", f"pyml_{stem}"]).stdout
    on_g2g = set(re.findall(r"^  ([a-z][\w-]+) *:", described.split("Properties:")[1], re.M))
    assert on_gst - set(inherited) <= on_g2g <= on_gst and on_g2g
