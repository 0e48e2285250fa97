"""What g2g's two runners, and its own elements, must do with a hosted class."""

import json
import signal

import pytest

from tests.harness import PROBE, subject

SOURCE = "videotestsrc num-buffers={} ! video/x-raw,format=RGBA,width=64,height=32"


def host(runner, name, body="pass", **parts):
    runner.write(f"{name}.py", subject("pyml", body, format="RGBA", **parts))
    return f"pyelement module={name}.py"


def test_each_element_has_one_thread_for_all_its_hooks(runner):
    where = "say(self.__module__, threading.get_native_id(), open('/proc/thread-self/comm').read())"
    parts = {"top": "import threading", "start": where, "end": where}
    parts["members"] = f"def stop(self): {where}"
    first, second = (host(runner, name, where, **parts) for name in "ab")
    said = runner.run(f"{SOURCE.format(3)} ! {first} ! {second} ! fakesink").said
    places = set(map(tuple, said))
    assert len(said) == 12 and len(places) == len({thread for _, thread, _ in places}) == 2
    on_workers = {name == "pyml-worker\n" for _, _, name in places}
    assert on_workers == {"--threads" not in runner.flags}


def test_a_generator_that_outruns_the_link_streams_as_it_yields(runner):
    runner.write("meeting.py", "import threading\narrived = threading.Semaphore(0)")
    top = "from meeting import arrived"
    body = "for _ in range(50):\n    yield frame.array\nsay(arrived.acquire(timeout=20))"
    many = host(runner, "many", body, top=top)
    count = host(runner, "count", "arrived.release()", top=top, end="say(self.count)")
    assert runner.run(f"{SOURCE.format(1)} ! {many} ! {count} ! fakesink").said == [True, 50]


def test_a_failure_downstream_ends_an_endless_generator(runner):
    many = host(runner, "many", "while True:\n    yield frame.array")
    broken = host(runner, "broken", "assert self.count < 9, 'ninth'")
    runner.fail(f"{SOURCE.format(1)} ! {many} ! {broken} ! fakesink", "ninth", "Traceback")


def test_a_failure_ends_chains_that_it_does_not_reach(runner):
    broken = host(runner, "broken", "1 / 0")
    line = f"{SOURCE.format(1)} ! {broken} ! fakesink videotestsrc ! clocksync ! fakesink"
    runner.fail(line, "ZeroDivisionError")


def test_a_failure_in_stop_fails_the_run(runner):
    broken = host(runner, "broken", members="def stop(self): raise OSError('disk full')")
    runner.fail(f"{SOURCE.format(1)} ! {broken} ! fakesink", "OSError: disk full")


@pytest.mark.parametrize("rest", ["", "e.text_src ! fakesink"], ids=["one output", "two"])
def test_a_post_reaches_the_bus(runner, rest):
    poster = host(runner, "poster", "self.post('seen', count=self.count, where={'x': [1.5]})")
    lines = runner.run(f"-m {SOURCE.format(2)} ! {poster} name=e ! fakesink {rest}").stdout
    assert [json.loads(line.removeprefix("e: ")) for line in lines.splitlines()] == [
        {"name": "seen", "fields": {"count": count, "where": {"x": [1.5]}}} for count in (1, 2)
    ]


def test_g2g_records_boxes_and_replays_them_to_a_class(runner):
    finder = host(runner, "find", "add_box('cat', 8, 4, 16, 8, 0.5)")
    runner.run(f"{SOURCE.format(2)} ! {finder} ! metasink location=boxes.jsonl")
    records = map(json.loads, (runner.folder / "boxes.jsonl").read_text().splitlines())
    cat = {"label": "cat", "x": 8, "y": 4, "w": 16, "h": 8, "score": 0.5}
    assert [record["detections"] for record in records] == [[cat]] * 2

    said = runner.run(f"{SOURCE.format(2)} ! metareplay location=boxes.jsonl ! {PROBE}").said
    assert [frame["boxes"] for frame in said] == [[["cat", 8, 4, 16, 8, 0.5, None]]] * 2


def test_boxes_follow_a_stretch_and_a_crop(runner):
    found = f"{SOURCE.format(1)} ! " + host(runner, "find", "add_box('cat', 8, 4, 16, 8)")
    [frame] = runner.run(f"{found} ! videoscale ! video/x-raw,width=32,height=32 ! {PROBE}").said
    assert frame["boxes"][0][1:5] == [4, 4, 8, 8]

    cropped = runner.run(f"{found} ! videocrop left=12 top=2 ! {PROBE}")
    assert cropped.said[0]["boxes"][0][1:5] == [0, 2, 12, 8]


def test_a_size_after_a_class_is_met_by_the_source_or_else_by_the_class(runner):
    wanted = f"video/x-raw,width=16,height=8 ! {PROBE}"
    keeps, shrinks = host(runner, "keeps"), host(runner, "shrinks", "return frame.array[::4, ::4]")
    for start in (f"videotestsrc num-buffers=1 ! {keeps}", f"{SOURCE.format(1)} ! {shrinks}"):
        assert runner.run(f"{start} ! {wanted}").said[0]["size"] == [16, 8]


def batched(runner, hosts):
    """What leaves a demuxer, when two streams of three frames went through `hosts` together."""
    return runner.run(
        f"streammux name=m ! {hosts} ! streamdemux name=d "
        f"{SOURCE.format(3)} ! m.sink_0 {SOURCE.format(3)} ! m.sink_1 "
        f"d.src_0 ! {PROBE} tag=0 d.src_1 ! {PROBE} tag=1"
    ).said


def test_a_batch_gives_every_stream_back(runner):
    said = batched(runner, host(runner, "find", "add_box(f'from {frame.stream}', 1, 1, 1, 1)"))
    labels = sorted((frame["tag"], frame["boxes"][0][0]) for frame in said)
    assert labels == [("0", "from 0")] * 3 + [("1", "from 1")] * 3


@pytest.mark.parametrize("is_followed", [False, True])
def test_each_stream_of_a_batch_has_the_size_that_the_class_gave_it(runner, is_followed):
    shrinks = host(runner, "shrinks", "return frame.array[:: 2 + 2 * frame.stream, ::2].copy()")
    said = batched(runner, shrinks + f" ! {host(runner, 'keeps')}" * is_followed)
    sizes = sorted((frame["tag"], frame["size"]) for frame in said)
    assert sizes == [("0", [32, 16])] * 3 + [("1", [32, 8])] * 3


def test_what_a_class_drains_after_batches_goes_to_the_latest_stream(runner):
    end = "return [np.zeros((4, 8, 4), 'u1')] * 2"
    said = batched(runner, host(runner, "tail", end=end))
    assert len(said) == 8
    assert [frame["tag"] for frame in said if frame["size"] == [8, 4]] in (["0"] * 2, ["1"] * 2)


STREAMS = """
    import time
    from kit import *
    class Slow(pyml.Source):
        OUTPUT_CAPS = "video/x-raw,format=RGB,width=640,height=480,framerate=20/1"
        nap = pyml.Property(0.0)
        def frames(self):
            while True:
                yield np.ones((480, 640, 3), "u1")
                time.sleep(self.nap)
    class Stalled(pyml.Source):
        OUTPUT_CAPS = Slow.OUTPUT_CAPS
        def frames(self):
            yield np.ones((480, 640, 3), "u1")
            wait_for("resume")
            yield np.ones((480, 640, 3), "u1")
    class Rounds(pyml.Aggregator):
        count = 0
        def process_batch(self, frames):
            resident = int(open("/proc/self/statm").read().split()[1]) * 4096
            say([frame.stream for frame in frames], resident)
            self.count += frames[0].stream == 0
            if self.count == 10:
                touch("resume")
"""


def rounds(runner, first, second):
    runner.write("streams.py", STREAMS)
    source = "pysrc module=streams.py"
    return runner.run(
        "pyaggregator name=m module=streams.py class=Rounds when-busy=wait ! fakesink "
        f"{source} {first} ! m.sink_0 {source} {second} ! m.sink_1"
    ).said


def test_a_live_input_that_stalls_does_not_hold_up_the_rest(runner):
    # The second input resumes only when the class has had all ten frames of the first.
    said = rounds(runner, "class=Slow is-live=true num-buffers=10", "class=Stalled is-live=true")
    assert sorted(stream for streams, _ in said for stream in streams) == [0] * 10 + [1] * 2


def test_a_fast_input_does_not_fill_memory_beside_a_slow_one(runner):
    said = rounds(runner, "class=Slow num-buffers=600", "class=Slow num-buffers=20 nap=0.05")
    assert [streams for streams, _ in said] == [[0, 1]] * 20 + [[0]] * 580
    assert max(resident for _, resident in said) - said[0][1] < 100_000_000


@pytest.mark.parametrize("is_followed", [False, True])
def test_an_aggregator_does_not_wait_for_dropped_frames(runner, is_followed):
    runner.write("streams.py", STREAMS)
    rare = host(runner, "rare", "if self.count % 400 != 1: return pyml.DROP")
    rare += f" ! videoconvert ! {host(runner, 'keeps')}" * is_followed
    said = runner.run(
        "pysrc module=streams.py class=Slow num-buffers=600 ! videoconvert "
        "! video/x-raw,format=RGBA ! tee name=t t. ! queue ! m.sink_0 "
        f"t. ! queue ! {rare} ! m.sink_1 "
        "pyaggregator name=m module=streams.py class=Rounds format=RGBA ! fakesink",
        time_limit=30,
    ).said
    assert [streams for streams, _ in said] == [[0] if n % 400 else [0, 1] for n in range(600)]
    assert max(resident for _, resident in said) - said[0][1] < 100_000_000


ENDLESS = """
    import atexit, time
    from kit import *
    atexit.register(say, "exit")
    class Endless(pyml.Source):
        def frames(self):
            while True:
                yield np.ones((2, 2, 3), "u1")
        def drain(self): say("source drains")
        def stop(self): say("source stops")
    class Last(pyml.Sink):
        nap = pyml.Property(0.0)
        def start(self): print("running", flush=True)
        def process(self, frame): ...
        def drain(self): say("sink drains")
        def stop(self):
            say("sink stops")
            print("stopping", flush=True)
            time.sleep(self.nap)
"""
HOSTED_SOURCE = "pysrc module=endless.py class=Endless"


def start_endless(runner, source, *flags, nap=0):
    runner.write("endless.py", ENDLESS)
    line = f"{source} ! videoconvert ! pysink module=endless.py class=Last nap={nap}"
    process = runner.start(runner.command(line, *flags))
    assert process.stdout.readline() == "running\n"
    return process


@pytest.mark.parametrize(("sent", "status"), [(signal.SIGINT, 0), (signal.SIGTERM, 143)])
@pytest.mark.parametrize("source", ["videotestsrc", HOSTED_SOURCE])
def test_a_signal_stops_the_classes_and_ends_python(runner, source, sent, status):
    process = start_endless(runner, source)
    process.send_signal(sent)
    result = runner.finish(process, 10)
    assert (result.status, result.stderr) == (status, "")
    stops = ["sink stops"] + ["source stops"] * (source == HOSTED_SOURCE)
    assert (sorted(result.said[:-1]), result.said[-1]) == (stops, "exit")


def test_a_signal_ends_a_source_that_never_waits(runner):
    process = start_endless(runner, "videotestsrc ! video/x-raw,width=1920,height=1080")
    process.send_signal(signal.SIGINT)
    assert runner.finish(process, 10).status == 0


def test_a_hosted_source_drains_when_a_signal_ends_the_stream(runner):
    process = start_endless(runner, HOSTED_SOURCE, "-e")
    process.send_signal(signal.SIGINT)
    result = runner.finish(process, 10)
    assert result.status == 0, result
    assert sorted(result.said[:-1]) == [
        "sink drains",
        "sink stops",
        "source drains",
        "source stops",
    ]


def test_a_second_signal_ends_the_process(runner):
    process = start_endless(runner, "videotestsrc", nap=60)
    process.send_signal(signal.SIGINT)
    assert "stopping\n" in process.stdout
    process.send_signal(signal.SIGINT)
    assert runner.finish(process, 10).status == -signal.SIGINT


@pytest.mark.parametrize("element", ["pysink {}", "pyelement {} ! fakesink"])
@pytest.mark.parametrize(
    ("source", "media"),
    [
        (SOURCE.format(1), "video/x-raw"),
        (f"{SOURCE.format(1)} ! mjpegenc", "image/jpeg"),
        ("audiotestsrc num-buffers=1", "audio/x-raw"),
        ("filesrc location=words.txt", "text/x-raw"),
        ("filesrc location=words.txt bytestream-format=raw", "application/octet-stream"),
    ],
)
def test_a_class_that_takes_any_caps_is_told_the_real_ones(runner, element, source, media):
    runner.write("words.txt", "words")
    runner.write("anything.py", subject("pyml", "say(frame.caps)"))
    [caps] = runner.run(f"{source} ! {element.format('module=anything.py input-caps=ANY')}").said
    assert caps.startswith(media)


def test_a_source_takes_its_caps_from_properties(runner):
    source = "class Fill:\n    def g2g_produce(self, buf, width, height, fmt, meta): return True"
    runner.write("fill.py", source)
    settings = "format=NV12 width=8 height=4 framerate=30000/1001 num-buffers=2"
    _, frame = runner.run(f"pysrc module=fill.py {settings} ! {PROBE}").said
    assert (frame["format"], frame["size"], frame["pts"]) == ("NV12", [8, 4], 33_366_666)


def test_a_file_s_blocks_are_cut_between_characters(runner):
    runner.write("words.txt", "猫 größe" * 3)
    line = "filesrc location=words.txt blocksize=2 ! pysink module=kit class=Text"
    assert "".join(text for text, _, _ in runner.run(line).said) == "猫 größe" * 3
