"""Stream time and capture time, and what is matched or found by them."""

import contextlib
import json
import sqlite3

import av
import numpy as np
import pytest

from tests.g2g.ordinary import media
from tests.harness import Runner, subject

COUNT, PERIOD = 30, 40_000_000
CONTAINERS = {"mkv": "matroskamux", "ts": "mpegtsmux", "mp4": "mp4mux"}
CLASSES = """
    from kit import *
    def number(frame):
        return round((frame.planes[0].mean() - 16) / 6)
    class Times(pyml.Transform):
        READS_PIXELS = False
        def process(self, frame):
            say(frame.stream, frame.stream_time, frame.capture_time)
    class Round(pyml.Aggregator):
        READS_PIXELS = False
        def process_batch(self, frames):
            for frame in frames:
                Times.process(self, frame)
    class Find(pyml.Transform):
        INPUT_CAPS, count = "video/x-raw,format=I420", 0
        def process(self, frame):
            frame.add_detection(f"{self.count}", 0, 0, 8, 8)
            frame.blobs["embedding"] = np.float32([number(frame)]).tobytes()
            self.count += 1
    class Labels(pyml.Sink):
        READS_PIXELS = False
        def process(self, frame):
            say([int(box.label) for box in frame.detections])
    class Delay(pyml.Transform):
        INPUT_CAPS, KEEPS_STATE = "video/x-raw,format=I420", True
        def start(self):
            self.held = []
        def process(self, frame):
            self.held.append(frame)
            return self.held.pop(0) if len(self.held) > 3 else []
        def drain(self):
            return self.held
    class Copy(pyml.Transform):
        def process(self, frame):
            return frame.array.copy()
"""


def element(name, properties="", factory="pyelement"):
    return f"{factory} module=classes.py class={name} {properties}"


@pytest.fixture(scope="module")
def films(tmp_path_factory, environment):
    """One film with B-frames in each container, and in parts. Brightness tells a frame's number."""
    runner = Runner("gst", tmp_path_factory.mktemp("films"), environment)
    planes = [(48, 64), (24, 32), (24, 32)]
    frames = [[np.full(shape, 16 + 6 * n, "u1") for shape in planes] for n in range(COUNT)]
    files = [(frames, muxer, f"in.{kind}") for kind, muxer in CONTAINERS.items()]
    # `splitmuxsink` can hang on so short a stream.
    files += [(frames[n : n + 10], "mp4mux", f"part{n // 10}.mp4") for n in range(0, COUNT, 10)]
    for content, muxer, name in files:
        runner.run(
            f"{runner.video(content, 'I420')} ! x264enc bframes=2 b-adapt=false key-int-max=10 "
            f"option-string=scenecut=0 ! h264parse ! {muxer} ! filesink location={name}"
        )
    # gst-launch-1.0 can miss the end of so short a stream while a `decodebin` is still starting.
    sources = {
        kind: f"filesrc location={runner.folder}/in.{kind} ! {demuxer} ! h264parse ! avdec_h264"
        for kind, demuxer in zip(CONTAINERS, ["matroskademux", "tsdemux", "qtdemux"], strict=True)
    }
    sources["parts"] = f"splitmuxsrc location={runner.folder}/part*.mp4 ! avdec_h264"
    sources["joined"] = (
        " ".join(f"{sources[kind]} ! c.sink_{n}" for n, kind in enumerate(CONTAINERS))
        + " concat name=c"
    )
    return sources | {"folder": runner.folder}


@pytest.fixture(autouse=True)
def classes(gst):
    gst.write("classes.py", CLASSES)


def numbers(said, stream=0):
    times = [time / PERIOD for index, time, _ in said if index == stream]
    assert times == pytest.approx(np.round(times), abs=0.05)
    return [round(time) for time in times]


@pytest.mark.parametrize("kind", [*CONTAINERS, "parts"])
def test_stream_time_starts_at_zero_in_any_container(backend, films, kind):
    said = backend.run(f"{films[kind]} ! {element('Times')} ! fakesink").said
    assert numbers(said) == list(range(COUNT))
    assert {capture_time for *_, capture_time in said} == {None}


@pytest.mark.parametrize("executor", ["inline", "thread", "process"])
def test_stream_time_counts_on_across_joined_files(backend, films, executor):
    line = f"{films['joined']} ! {element('Times', f'executor={executor}')} ! fakesink"
    assert numbers(backend.run(line).said) == list(range(3 * COUNT))


@pytest.mark.parametrize(
    "rest",
    [
        f"pyml_streammux name=m ! {element('Times')} ! pyml_streamdemux name=d "
        "d.src_0 ! fakesink d.src_1 ! fakesink",
        f"{element('Round', 'name=m', 'pyaggregator')} ! fakesink",
    ],
    ids=["streammux", "aggregator"],
)
def test_each_input_has_its_own_stream_time(backend, films, rest):
    said = backend.run(f"{rest} {films['ts']} ! m.sink_0 {films['joined']} ! m.sink_1").said
    assert numbers(said, 0) == list(range(COUNT)) and numbers(said, 1) == list(range(3 * COUNT))


def test_a_frame_that_is_held_behind_a_muxer_keeps_the_stream_time_of_its_own_file(backend, films):
    line = f"pyml_streammux name=m ! {element('Delay')} ! pyml_streamdemux name=d "
    line += f"{films['joined']} ! m.sink_0 d.src_0 ! {element('Times')} ! fakesink"
    assert numbers(backend.run(line).said) == list(range(3 * COUNT))


@pytest.mark.parametrize("kind", ["ts", "joined"])
def test_records_from_one_backend_replay_on_the_other(backend, films, environment, kind):
    backend.run(f"{films[kind]} ! {element('Find')} ! pyml_metasink location=r")
    other = Runner({"gst": "g2g", "g2g": "gst"}[backend.backend], backend.folder, environment)
    line = f"{films[kind]} ! pyml_metareplay location=r ! {element('Labels', factory='pysink')}"
    assert other.run(line).said == [[n] for n in range(COUNT * (3 if kind == "joined" else 1))]


@pytest.mark.parametrize("kind", [*CONTAINERS])
def test_records_replay_after_a_seek_into_a_frame(gst, films, kind):
    gst.run(f"{films['mp4']} ! {element('Find')} ! pyml_metasink location=r")
    line = f"{films[kind]} ! pyml_metareplay location=r ! {element('Labels', factory='pysink')}"
    said = gst.application(f"""
        pipeline = play("{line}", Gst.State.PAUSED)
        seek(pipeline, 0.63)
        finish(pipeline)
    """).said
    assert 5 < len(said) < 25 and said == [[n] for n in range(COUNT - len(said), COUNT)]


def test_a_record_with_no_format_is_matched_by_pts(gst, films):
    gst.run(f"{films['mp4']} ! {element('Find')} ! pyml_metasink location=new")
    records = map(json.loads, (gst.folder / "new").read_text().splitlines())
    old = [{"pts": it["pts"], "stream_time": 0, "detections": it["detections"]} for it in records]
    assert old[0]["pts"] > 0
    gst.write("old", "\n".join(map(json.dumps, old)))
    line = f"{films['mp4']} ! pyml_metareplay location=old ! {element('Labels', factory='pysink')}"
    assert gst.run(line).said == [[n] for n in range(COUNT)]


@pytest.mark.parametrize("kind", [*CONTAINERS])
def test_the_index_has_the_time_at_which_a_player_shows_the_frame(backend, films, kind):
    backend.run(f"{films[kind]} ! {element('Find')} ! pyml_embeddingsink location=i model-name=m")
    with contextlib.closing(sqlite3.connect(backend.folder / "i")) as index:
        rows = index.execute("SELECT pts, vector FROM embeddings").fetchall()
    with av.open(films["folder"] / f"in.{kind}") as film:
        shown = [frame.time - film.start_time / av.time_base for frame in film.decode(video=0)]
    assert [np.frombuffer(vector, "f4")[0] for _, vector in rows] == list(range(COUNT))
    assert [time for time, _ in rows] == pytest.approx(shown, abs=0.002)


@pytest.mark.parametrize("executor", ["inline", "process"])
def test_capture_time_is_utc_from_a_reference_timestamp(gst, executor):
    line = (
        f"appsrc name=in format=time ! {element('Copy')} "
        f"! {element('Times', f'executor={executor}')} ! pyml_metasink location=r"
    )
    said = gst.application(f"""
        pipeline = Gst.parse_launch("{line}")
        source = pipeline.get_by_name("in")
        source.props.caps = Gst.Caps.from_string("video/x-raw,format=RGB,width=4,height=4")
        play(pipeline)
        for kind, seconds in ("ntp", 3_908_988_800.5), ("unix", 1_700_000_001), ("ptp", 9):
            buffer = Gst.Buffer.new_wrapped(bytes(48))
            reference = Gst.Caps.from_string(f"timestamp/x-{{kind}}")
            buffer.add_reference_timestamp_meta(reference, int(seconds * 2) * 500_000_000, 0)
            source.emit("push-buffer", buffer)
        source.emit("end-of-stream")
        finish(pipeline)
    """).said
    assert [time for *_, time in said] == [1_700_000_000_500_000_000, 1_700_000_001 * 10**9, None]
    records = map(json.loads, (gst.folder / "r").read_text().splitlines())
    assert [it.get("capture_time") for it in records] == [1_700_000_000.5, 1_700_000_001, None]


def test_new_audio_follows_an_input_whose_clock_drifts(backend):
    """The durations drift too, so only the count of samples shows it."""
    backend.write(
        "fast.py",
        """
        from kit import *
        class Fast(pyml.Source):
            OUTPUT_CAPS = "audio/x-raw,format=S16LE,rate=8000,channels=1"
            def frames(self):
                for n in range(100):
                    yield pyml.Output(bytes(1600), pts=n * 103_000_000, duration=103_000_000)
        """,
    )
    copy = element("Copy", "input-caps=audio/x-raw,format=S16LE")
    said = backend.run(f"pysrc module=fast.py ! {copy} ! pysink module=kit class=Audio").said
    assert [pts for _, pts, _ in said] == pytest.approx(np.arange(100) * 103e6, abs=40e6)


def test_joined_files_can_differ_in_size(backend):
    sizes = [[64, 48], [48, 64], [32, 16]]
    inputs = ""
    for index, size in enumerate(sizes):
        media.write(backend.folder / f"{index}.mp4", "libx264", size=size, frames=2)
        inputs += (
            f" filesrc location={index}.mp4 ! qtdemux ! h264parse ! avdec_h264 ! c.sink_{index}"
        )
    backend.write("size.py", subject("pyml", "say(frame.width, frame.height)"))
    line = f"concat name=c ! videoconvert ! pyelement module=size.py ! fakesink{inputs}"
    assert backend.run(line).said == [size for size in sizes for _ in range(2)]
