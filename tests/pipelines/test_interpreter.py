"""A class runs in an ordinary Python, as it would in a script."""

import signal
import sys

import pytest

from tests.harness import subject

LINE = "videotestsrc num-buffers={} ! videoconvert ! pyelement module=subject.py ! fakesink"


def test_extension_modules_import(backend, convention):
    body = "import ctypes, sqlite3, ssl\nsay(ssl.OPENSSL_VERSION_NUMBER > 0, int(np.ones(3).sum()))"
    backend.write("subject.py", subject(convention, body))
    assert backend.run(LINE.format(1), LD_PRELOAD=None).said == [[True, 3]]


def test_a_spawned_pool_runs_the_class_s_own_functions(backend, convention):
    top = "import multiprocessing, sys, g2g\ndef where(_): return sys.executable"
    start = """
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            say(sys.executable, *pool.map(where, [0]), sys.prefix)
    """
    backend.write("subject.py", subject(convention, top=top, start=start))
    python = f"{sys.prefix}/bin/python"
    assert backend.run(LINE.format(1)).said == [[python, python, sys.prefix]]


def test_what_belongs_to_a_thread_holds_on_every_frame(backend, convention):
    start = """
        self.local, self.base = threading.local(), sqlite3.connect(":memory:")
        self.local.count = 0
        torch.set_grad_enabled(False)
    """
    body = """
        self.local.count += 1
        say(self.local.count, *self.base.execute("select 1").fetchone(), torch.is_grad_enabled())
    """
    top = "import sqlite3, threading, torch"
    backend.write("subject.py", subject(convention, body, top=top, start=start, end=body))
    assert backend.run(LINE.format(20)).said == [[count, 1, False] for count in range(1, 22)]


def test_the_process_ends_as_a_script_does(backend, convention):
    top = """
        import atexit, threading, time
        log = open("log.txt", "w")
        atexit.register(say, "handler")
        def late():
            time.sleep(0.3)
            say("thread")
    """
    start = """
        threading.Thread(target=late, daemon=False).start()
        threading.Thread(target=time.sleep, args=[999], daemon=True).start()
    """
    body = "say('frame')\nlog.write('x')"
    backend.write("subject.py", subject(convention, body, top=top, start=start))
    said = backend.run(LINE.format(2)).said
    assert sorted(said) == ["frame", "frame", "handler", "thread"] and said[-1] == "handler"
    assert (backend.folder / "log.txt").read_text() == "xx"


def test_hooks_run_in_order(backend):
    members = "def stop(self): say('stop')"
    source = subject(
        "pyml", "say('frame')", members=members, start="say('start')", end="say('drain')"
    )
    backend.write("subject.py", source)
    assert backend.run(LINE.format(2)).said == ["start", "frame", "frame", "drain", "stop"]


def test_one_interrupt_ends_the_stream_cleanly(backend, convention):
    members = "def stop(self): say('stop')\ndo_stop = stop"
    body = "import signal\nif self.count == 3: print('running', flush=True)"
    source = subject(convention, body, top="import signal", members=members, end="say('drain')")
    backend.write("subject.py", source)
    process = backend.start(backend.command(LINE.format(10**9), "-e"))
    while process.stdout.readline() not in ("running\n", ""):
        pass
    process.send_signal(signal.SIGINT)
    result = backend.finish(process)
    assert (result.status, result.said) == (0, ["drain", "stop"]), result


def test_text_prints_in_the_plain_locale(backend):
    backend.write("subject.py", subject("pyml", "print('größe 猫')"))
    assert backend.run(LINE.format(1), LC_ALL="C").stdout == "größe 猫\n"


@pytest.mark.parametrize("name", ["random.py", "my-element.v2.py", "Folder With Spaces/Loud.PY"])
def test_a_file_of_any_name_loads_as_people_save_it(backend, name):
    source = subject("pyml", "import random\nsay(random.randint(4, 4))").replace("\n", "\r\n")
    backend.write(name, "").write_bytes(source.encode("utf-8-sig"))
    assert backend.run(LINE.format(1).replace("module=subject.py", f"'module={name}'")).said == [4]


def test_two_files_of_one_name_stay_apart(backend):
    for folder in ("a", "b"):
        backend.write(f"{folder}/subject.py", subject("pyml", f"say('{folder}')"))
    line = LINE.format(1).replace("subject.py", "a/subject.py ! pyelement module=b/subject.py")
    assert backend.run(line).said == ["a", "b"]


def test_memory_threads_and_descriptors_stay_flat(backend, convention):
    body = """
        for index in range(20):
            add_box("thing", index, 1, 2, 2, 0.5, index)
        planes()
        if self.count in (20_000, 200_000):
            resident = int(open("/proc/self/statm").read().split()[1]) * 4096
            say(resident, len(os.listdir("/proc/self/task")), len(os.listdir("/proc/self/fd")))
    """
    backend.write("subject.py", subject(convention, body, format="RGBA", top="import os"))
    backend.write("reader.py", subject("pyml", "assert len(frame.detections) == 20", format="RGBA"))
    early, late = backend.run(
        "videotestsrc num-buffers=200100 ! video/x-raw,format=RGBA,width=32,height=16 "
        "! pyelement module=subject.py ! pysink module=reader.py"
    ).said
    assert late[0] - early[0] < 1_000_000
    assert late[1:] == early[1:]
