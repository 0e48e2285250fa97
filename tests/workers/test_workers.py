"""Several instances share a stream, and it leaves as it would have left one."""

import os
import signal
from pathlib import Path

import numpy as np
import pytest

from tests.harness import PROBE, pictures, subject
from tests.harness.streams import FRAME, NUMBER, hear, is_running, numbered, numbers, wait_until


def host(executor, workers=2):
    return f"pyelement module=subject.py executor={executor} workers={workers}"


@pytest.mark.smoke
def test_frames_leave_in_order_with_their_edits_and_results(backend, convention, executor):
    body = """
time.sleep(number % 3 * 0.01)
planes()[0][1:] += 100
add_box(f"box {number}", 1, 1, 2, 2, 0.5, number)
add_blob("number", str(number).encode())
"""
    backend.write("subject.py", subject(convention, NUMBER + body))
    ends = f"tee name=t t. ! queue ! filesink location=out.raw t. ! queue ! {PROBE}"
    said = backend.run(f"{numbered(backend, 20)} ! {host(executor, 3)} ! {ends}").said
    assert [(f["pts"], f["boxes"], f["blobs"]) for f in said] == [
        (n * FRAME, [[f"box {n}", 1, 1, 2, 2, 0.5, n]], {"number": str(n)}) for n in range(20)
    ]
    rows = [picture[:, 0, 0].tolist() for (picture,) in backend.read_video("RGB", 6, 4)]
    assert rows == [[n, n + 100, n + 100, n + 100] for n in range(20)]


def test_workers_run_at_once_and_each_instance_keeps_to_one_thread(backend, convention, executor):
    here = "[os.getpid(), threading.get_native_id()]"
    body = (
        f"touch(f'at-work-{{self.home[1]}}'); wait_for('at-work-*', 3); assert self.home == {here}"
    )
    end = f"assert self.home == {here}; say(self.home)"
    source = subject(convention, body, top="import threading", start=f"self.home = {here}", end=end)
    backend.write("subject.py", source)
    homes = backend.run(f"{numbered(backend, 9)} ! {host(executor, 3)} ! fakesink").said
    assert len({thread for _, thread in homes}) == 3
    assert len({pid for pid, _ in homes}) == {"thread": 1, "process": 3}[executor]


def test_results_do_not_wait_for_the_next_input(backend, executor):
    backend.write("subject.py", subject("pyml", "time.sleep(0.05)"))
    backend.write("last.py", subject("pyml", "self.count == 3 and touch('resume')"))
    line = f"pysrc module=kit class=Paused ! {host(executor)} ! pyelement module=last.py ! {PROBE}"
    assert numbers(backend.run(line).said) == [0, 1, 2, 3]


@pytest.mark.parametrize("format", ["RGB", "NV12", "I420"])
def test_padded_planes_make_the_trip_to_a_process(backend, convention, format):
    frames = pictures.random(format, 322, 242)
    body = "for plane in planes(): plane[...] = ~plane"
    backend.write("subject.py", subject(convention, body, format=format))
    backend.run(f"{backend.video(frames, format)} ! {host('process')} ! filesink location=out.raw")
    inverted = [[~plane for plane in planes] for planes in frames]
    pictures.assert_equal(backend.read_video(format, 322, 242), inverted)


def test_a_kept_frame_stays_as_it_was(backend, convention, executor):
    body = "self.kept.append(planes()[0]); self.kept[-1][0, 0, 1] = 200"
    end = "say([frame[0, 0].tolist() for frame in self.kept])"
    backend.write("subject.py", subject(convention, body, start="self.kept = []", end=end))
    line = f"{numbered(backend, 6)} ! {host(executor, 1)} ! filesink location=out.raw"
    expected = [[n, 200, n] for n in range(6)]
    assert backend.run(line).said == [expected]
    assert [one[0, 0].tolist() for (one,) in backend.read_video("RGB", 6, 4)] == expected


def test_outputs_of_other_sizes_and_a_reused_array_are_right(backend, executor):
    body = """
for step in range(6):
    self.scratch[...] = number * 10 + step
    yield pyml.Output(self.scratch, pts=frame.pts + step)
"""
    start = "self.scratch = np.zeros((300, 400, 3), 'u1')"
    backend.write("subject.py", subject("pyml", NUMBER + body, start=start))
    backend.write("last.py", subject("pyml", "say(width, int(frame.array[-1, -1, 0]))"))
    line = f"{numbered(backend, 5)} ! {host(executor)} ! pyelement module=last.py ! fakesink"
    assert backend.run(line).said == [[400, n * 10 + s] for n in range(5) for s in range(6)]


def test_properties_and_only_on_hold_for_every_worker(backend, executor):
    backend.write("mark.py", subject("pyml", NUMBER + "number % 2 and add_blob('odd', b'')"))
    members = "word = pyml.Property('')"
    backend.write("subject.py", subject("pyml", "add_box(self.word, 0, 0, 1, 1)", members=members))
    line = f"{numbered(backend, 12)} ! pyelement module=mark.py ! {host(executor)} py::word=hi only-on=odd"
    said = backend.run(f"{line} ! {PROBE}").said
    assert [[box[0] for box in frame["boxes"]] for frame in said] == [[], ["hi"]] * 6


def test_sources_sinks_and_aggregators_have_workers_too(backend, executor):
    backend.write(
        "mix.py",
        """
        from kit import *
        class Mix(pyml.Aggregator):
            def process_batch(self, frames):
                time.sleep(int(frames[0].array[0, 0, 0]) % 2 * 0.02)
                frames[0].add_classification(str([int(one.array[0, 0, 0]) for one in frames]))
        """,
    )
    backend.write("resume", "")
    source = f"pysrc module=kit class=Paused py::first=8 py::then=0 executor={executor}"
    mix = f"pyaggregator name=m module=mix.py executor={executor} workers=2"
    said = backend.run(f"{mix} ! {PROBE} executor={executor} {source} ! m. {source} ! m.").said
    assert [frame["classes"] for frame in said] == [[[str([n, n]), 1.0]] for n in range(8)]


def test_audio_that_accumulates_is_whole_on_one_worker_and_refused_on_two(backend, executor):
    backend.write(
        "subject.py",
        """
        from kit import *
        class Seconds(pyml.Transform):
            INPUT_CAPS = OUTPUT_CAPS = "audio/x-raw,format=S16LE,rate=16000,channels=1"
            held = np.zeros((0, 1), "i2")
            def process(self, frame):
                self.held = np.concatenate([self.held, frame.array])
                while len(self.held) >= 16000:
                    second, self.held = np.split(self.held, [16000])
                    yield second
            def drain(self):
                return self.held
        """,
    )
    samples = np.arange(40000).astype("i2").reshape(-1, 1)
    backend.run(f"{backend.audio(samples)} ! {host(executor, 1)} ! filesink location=out.pcm")
    assert (backend.folder / "out.pcm").read_bytes() == samples.tobytes()
    backend.fail(f"{backend.audio(samples)} ! {host(executor)} ! fakesink", "takes audio")


def test_a_class_that_keeps_state_gets_one_worker(backend, convention):
    backend.write("subject.py", subject(convention, members="KEEPS_STATE = True"))
    source = numbered(backend, 2)
    backend.run(f"{source} ! {host('thread', 1)} ! fakesink")
    backend.fail(f"{source} ! {host('thread')} ! fakesink", "Subject keeps state", '"workers"')


def test_modelpipes_tracker_gets_one_worker(backend):
    line = "videotestsrc num-buffers=1 ! videoconvert ! mp_tracker workers=2 ! fakesink"
    backend.fail(line, "keeps state")


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ("workers=0", "from 1 to 256"),
        ("hook-timeout=-1", "hook-timeout"),
        ("executor=inline workers=2", "cannot be inline"),
        ("executor=process cuda-frames=true", "cuda-frames"),
    ],
)
def test_settings_that_cannot_work_are_refused(backend, settings, complaint):
    backend.write("subject.py", subject("pyml", "say('ran')"))
    line = f"{numbered(backend, 2)} ! pyelement module=subject.py {settings} ! fakesink"
    assert backend.fail(line, complaint).said == []


def test_an_exception_stops_the_stream_at_its_frame(backend, executor):
    backend.write("subject.py", subject("pyml", NUMBER + "if number == 5: raise KeyError('five')"))
    ends = "pyelement module=last.py executor=inline ! fakesink"
    backend.write("last.py", subject("pyml", NUMBER + "say(number)"))
    line = f"{numbered(backend, 30)} ! {host(executor)} ! {ends}"
    said = backend.fail(line, "KeyError: 'five'", "subject.py, line").said
    assert said == list(range(len(said))) and len(said) <= 5


def test_one_worker_that_cannot_start_fails_the_run(backend, convention, executor):
    backend.write("subject.py", subject(convention, start="open('taken', 'x').close()"))
    backend.fail(f"{numbered(backend, 3)} ! {host(executor)} ! fakesink", "FileExistsError")


def test_sigkill_leaves_no_process_and_no_shared_memory(backend):
    before = set(os.listdir("/dev/shm"))
    backend.write("subject.py", subject("pyml", "say(os.getpid()); time.sleep(600)"))
    line = f"{numbered(backend, 9)} ! {host('process')} ! fakesink"
    process = backend.start(backend.command(line))
    workers = {hear(process), hear(process)}
    assert len(workers) == 2 and all(map(is_running, workers))
    maps = "".join(Path(f"/proc/{pid}/maps").read_text() for pid in workers)
    shared = [line for line in maps.splitlines() if " rw-s " in line]
    assert shared and all("/memfd:pyml-" in line for line in shared)
    process.send_signal(signal.SIGKILL)
    backend.finish(process)
    wait_until(lambda: not any(map(is_running, workers)))
    assert not any("pyml" in name for name in set(os.listdir("/dev/shm")) - before)


@pytest.mark.parametrize(("executor", "workers"), [("thread", 2), ("process", 1)])
def test_workers_run_without_a_gil(backend, convention, free_threaded_python, executor, workers):
    top = "import sys\nsys.setswitchinterval(1000)\narrived = []"
    body = f"arrived.append(self)\nwhile len(arrived) < {workers}: pass\nsay(sys._is_gil_enabled())"
    backend.write("subject.py", subject(convention, body, top=top))
    line = f"{numbered(backend, 2)} ! {host(executor, workers)} ! fakesink"
    assert backend.run(line, PYML_PYTHON=free_threaded_python).said == [False, False]


def test_the_next_class_keeps_to_one_thread(backend, convention, executor):
    backend.write("subject.py", subject("pyml"))
    start, query = "self.store = sqlite3.connect(':memory:')", "self.store.execute('select 1')"
    backend.write(
        "next.py",
        subject(convention, query, top="import sqlite3", start=start, end=f"{query}; say('end')"),
    )
    line = f"{numbered(backend, 5)} ! {host(executor)} ! pyelement module=next.py ! fakesink"
    assert backend.run(line).said == ["end"]


@pytest.mark.parametrize("given", [None, "7"])
def test_worker_processes_share_the_cores_unless_told_otherwise(backend, given):
    backend.write("subject.py", subject("pyml", start="say(os.environ['OMP_NUM_THREADS'])"))
    line = f"{numbered(backend, 1)} ! {host('process')} ! fakesink"
    command = ["taskset", "-c", str(min(os.sched_getaffinity(0))), *backend.command(line)]
    assert backend.execute(command, OMP_NUM_THREADS=given).said == [given or "1"] * 2


def test_starting_a_worker_runs_no_fork_handler(backend):
    """OpenBLAS has one, which can hang while another thread is in numpy."""
    top = """
        import ctypes
        handler = ctypes.CFUNCTYPE(None)(lambda: touch("forked"))
        getattr(ctypes.CDLL(None), "__register_atfork")(handler, None, None, None)
    """
    backend.write("subject.py", subject("pyml", top=top))
    said = backend.run(f"{numbered(backend, 2)} ! {host('process')} ! {PROBE}").said
    assert numbers(said) == [0, 1] and not (backend.folder / "forked").exists()
