"""Frames that fail, hooks that crash, and hooks that never return."""

import random
import signal

import numpy as np
import pytest

from tests.harness import PROBE, subject
from tests.harness.streams import NUMBER, hear, numbered, numbers

CRASH = "ctypes.string_at(0)"
TOP = """
    import ctypes, threading
    def spin():
        while True:
            time.sleep(0.01)
    def hold_the_gil():
        ctypes.PyDLL(None).pause(); hold_the_gil()
    def block():
        threading.Event().wait()
"""


def line(backend, count, settings):
    return f"{numbered(backend, count)} ! pyelement module=subject.py {settings} ! {PROBE}"


@pytest.mark.parametrize(
    ("convention", "executor"),
    [("pyml", "auto"), ("g2g", "auto"), ("pyml", "thread"), ("pyml", "process")],
)
def test_a_failed_frame_is_dropped_with_a_warning(backend, convention, executor):
    backend.write("subject.py", subject(convention, NUMBER + "assert number % 4, 'unlucky'"))
    result = backend.run(line(backend, 9, f"on-error=drop executor={executor}"))
    assert numbers(result.said) == [1, 2, 3, 5, 6, 7]
    assert result.stderr.count("dropping a frame: Subject.") == 3 and "unlucky" in result.stderr


@pytest.mark.parametrize(("count", "words"), [(5, "every frame"), (250, "100 frames in a row")])
def test_a_class_that_always_fails_ends_the_run(backend, count, words):
    backend.write("subject.py", subject("pyml", "1 / 0"))
    backend.fail(line(backend, count, "on-error=drop"), words, "ZeroDivisionError")


def test_a_failed_start_is_not_forgiven(backend, convention):
    backend.write("subject.py", subject(convention, start="1 / 0"))
    assert "dropping" not in backend.fail(line(backend, 3, "on-error=drop"), "ZeroDivision").stderr


def test_a_crashed_worker_is_replaced_with_its_properties(backend, convention):
    body = NUMBER + f"if number == 2: {CRASH}\nadd_box(f'{{self.word}} {{self.count}}', 0, 0, 1, 1)"
    members = "word = pyml.Property('')" if convention == "pyml" else "word = ''"
    backend.write("subject.py", subject(convention, body, top=TOP, members=members))
    result = backend.run(line(backend, 5, "executor=process on-error=drop py::word=hi"))
    assert numbers(result.said) == [0, 1, 3, 4]
    assert [frame["boxes"][0][0] for frame in result.said] == ["hi 1", "hi 2"] * 2
    assert "SIGSEGV" in result.stderr and 'subject.py", line' in result.stderr


@pytest.mark.parametrize(("death", "words"), [(CRASH, "SIGSEGV"), ("os._exit(7)", "status: 7")])
def test_a_crashed_worker_stops_the_run_by_default(backend, death, words):
    body = f"os.fork() or time.sleep(600)\n{death}"
    backend.write("subject.py", subject("pyml", body, top=TOP))
    assert (
        backend.fail(line(backend, 3, "executor=process"), "the worker of Subject", words).said
        == []
    )


def test_a_crash_in_the_pipelines_process_prints_the_stack_and_ends_it(backend, convention):
    backend.write("subject.py", subject(convention, CRASH, top=TOP))
    command = [word for word in backend.command(line(backend, 3, "")) if word != "--no-fault"]
    result = backend.finish(backend.start(command))
    assert result.status == -signal.SIGSEGV and 'subject.py", line' in result.stderr, result


@pytest.mark.parametrize(
    ("convention", "executor", "stuck"),
    [
        ("pyml", "auto", "spin"),
        ("g2g", "thread", "spin"),
        ("g2g", "process", "block"),
        ("pyml", "process", "hold_the_gil"),
    ],
)
def test_a_hook_past_its_time_costs_one_frame(backend, convention, executor, stuck):
    backend.write("subject.py", subject(convention, NUMBER + f"number == 1 and {stuck}()", top=TOP))
    result = backend.run(line(backend, 3, f"executor={executor} hook-timeout=2 on-error=drop"))
    assert numbers(result.said) == [0, 2]
    assert f"in {stuck}" in result.stderr and "hook-timeout of 2 s" in result.stderr


@pytest.mark.parametrize("stuck", ["spin", "hold_the_gil"])
def test_a_hook_past_its_time_stops_the_run_by_default(backend, stuck):
    backend.write("subject.py", subject("pyml", f"{stuck}()", top=TOP))
    assert (
        backend.fail(line(backend, 3, "hook-timeout=0.3"), f"in {stuck}", "hook-timeout").said == []
    )


def test_a_slow_start_and_a_slow_consumer_are_not_timed(backend):
    backend.write("subject.py", subject("pyml", "yield frame.array", start="time.sleep(1.5)"))
    backend.write("slow.py", subject("pyml", "time.sleep(1.5)"))
    settings = "hook-timeout=1 ! pyelement module=slow.py"
    assert numbers(backend.run(line(backend, 1, settings)).said) == [0]


@pytest.mark.parametrize(
    ("settings", "stuck"),
    [
        ("", "spin"),
        ("", "block"),
        ("executor=thread", "hold_the_gil"),
        ("executor=process", "block"),
    ],
)
def test_ctrl_c_ends_a_stuck_hook_and_says_where_it_was(backend, settings, stuck):
    body = f"if self.count == 2: say('stuck'); {stuck}()"
    backend.write("subject.py", subject("pyml", body, top=TOP))
    stream = f"videotestsrc ! videoconvert ! pyelement module=subject.py {settings} ! fakesink"
    process = backend.start(backend.command(stream), PYTHONUNBUFFERED=1)
    hear(process)
    process.send_signal(signal.SIGINT)
    result = backend.finish(process)
    assert f"in {stuck}" in result.stderr and "Subject is stuck" in result.stderr, result


def test_ctrl_c_ends_a_stuck_sink(backend):
    backend.write(
        "subject.py",
        """
        from kit import *
        class Stuck(pyml.Sink):
            def process(self, frame):
                say("stuck")
                time.sleep(600)
        """,
    )
    command = backend.command("videotestsrc ! videoconvert ! pysink module=subject.py")
    process = backend.start(command, PYTHONUNBUFFERED=1)
    hear(process)
    process.send_signal(signal.SIGINT)
    result = backend.finish(process)
    assert result.status > 0 and "in process" in result.stderr, result


def test_every_frame_leaves_once_and_in_order_or_is_counted(backend, executor):
    acts = ["pass"] * 12 + ["sleep"] * 5 + ["drop", "raise"] + ["crash"] * (executor == "process")
    script = ["pass", *random.Random(0).sample(acts * 3, k=len(acts) * 3)]
    body = f"""
match {script}[number]:
    case "sleep": time.sleep(number % 7 * 0.003)
    case "drop": return pyml.DROP
    case "raise": raise ValueError
    case "crash": os._exit(1)
add_blob("number", str(number).encode())
"""
    backend.write("subject.py", subject("pyml", NUMBER + body))
    result = backend.run(line(backend, len(script), f"executor={executor} workers=3 on-error=drop"))
    kept = [number for number, act in enumerate(script) if act in ("pass", "sleep")]
    assert numbers(result.said) == kept
    assert [int(frame["blobs"]["number"]) for frame in result.said] == kept
    assert result.stderr.count("dropping a frame") == script.count("raise") + script.count("crash")


def test_ctrl_c_lets_a_slow_stop_finish(backend):
    members = "def stop(self): time.sleep(3); say('stopped')"
    backend.write(
        "subject.py", subject("pyml", "self.count == 2 and say('running')", members=members)
    )
    command = backend.command(
        "videotestsrc ! videoconvert ! pyelement module=subject.py ! fakesink"
    )
    process = backend.start(command, PYTHONUNBUFFERED=1)
    hear(process)
    process.send_signal(signal.SIGINT)
    result = backend.finish(process)
    assert (result.status, result.said) == (0, ["stopped"]), result


def test_one_streams_bad_frames_cost_the_others_nothing(backend, convention):
    backend.write("subject.py", subject(convention, "assert width == 6"))
    feeds = [
        backend.video([[np.zeros((4, width, 3), "u1")]] * 3, "RGB", f"{width}.raw")
        for width in (8, 6)
    ]
    said = backend.run(
        "mp_streammux name=m ! pyelement module=subject.py on-error=drop ! mp_streamdemux name=d "
        f"d.src_0 ! queue ! {PROBE} d.src_1 ! queue ! {PROBE} {feeds[0]} ! m.sink_0 {feeds[1]} ! m.sink_1"
    ).said
    assert [frame["size"] for frame in said] == [[6, 4]] * 3


def test_a_worker_that_is_killed_between_frames_is_forgiven(backend):
    backend.write("subject.py", subject("pyml", "add_blob('pid', str(os.getpid()).encode())"))
    killer = """
        if self.count == 3:
            pid = int(frame.blobs["pid"])
            os.kill(pid, 9)
            os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
            touch("resume")
    """
    backend.write("killer.py", subject("pyml", killer))
    element = "pyelement module=subject.py executor=process on-error=drop"
    result = backend.run(
        f"pysrc module=kit class=Paused py::then=0 ! {element} ! pyelement module=killer.py ! {PROBE}"
    )
    assert numbers(result.said) == [0, 1, 2] and "ended between frames" in result.stderr
