"""Threads, processes, the locale, logging and the debugger are as they are in a script."""

import subprocess

import pytest

from tests.harness import subject

LINE = "videotestsrc num-buffers=1 ! videoconvert ! pyelement module=subject.py {} ! fakesink"
SAVER = """
    import threading
    def save(seconds):
        threading.main_thread().join()
        time.sleep(seconds)
        touch("saved")
"""


@pytest.mark.application
@pytest.mark.parametrize("executor", ["inline", "thread"])
def test_a_thread_that_a_hook_starts_is_joined(backend, executor):
    body = "threading.Thread(target=save, args=[0.1]).start()"
    backend.write("subject.py", subject("pyml", body, top=SAVER))
    backend.run(LINE.format(f"executor={executor}"))
    assert (backend.folder / "saved").exists()


def test_a_workers_thread_may_take_longer_than_its_element_waits(gst):
    body = "threading.Thread(target=save, args=[10.5]).start()"
    gst.write("subject.py", subject("g2g", body, top=SAVER))
    gst.run(LINE.format("executor=process"))
    assert (gst.folder / "saved").exists()


def test_a_forked_process_ends_when_it_is_terminated(backend):
    start = """
        for daemon in False, True:
            child = multiprocessing.get_context("fork").Process(target=signal.pause, daemon=daemon)
            child.start()
            if not daemon:
                child.terminate()
                child.join()
                say(child.exitcode)
    """
    backend.write("subject.py", subject("pyml", top="import multiprocessing, signal", start=start))
    assert backend.run(LINE.format("")).said == [-15]


@pytest.fixture
def comma_locale(tmp_path):
    """Variables for a locale with a decimal comma, which need not be installed."""
    (tmp_path / "charmap").write_text(
        "<code_set_name> UTF-8\n<escape_char> /\nCHARMAP\n<U0000>..<U007F> /x00\nEND CHARMAP\n"
    )
    (tmp_path / "german").write_text(
        'LC_NUMERIC\ndecimal_point ","\nthousands_sep "."\ngrouping 3;3\nEND LC_NUMERIC\n'
        "LC_COLLATE\norder_start forward\nUNDEFINED\norder_end\nEND LC_COLLATE\n"
    )
    # It complains of the parts that are left out.
    command = ["localedef", "-c", "-f", "./charmap", "-i", "./german", "./de_DE.UTF-8"]
    subprocess.run(command, cwd=tmp_path, capture_output=True, check=False)
    return {"LOCPATH": tmp_path, "LC_ALL": "de_DE.UTF-8"}


@pytest.mark.application
def test_numbers_are_read_as_in_a_script_under_any_locale(backend, comma_locale):
    assert backend.execute(["locale", "decimal_point"], **comma_locale).stdout == ",\n"
    top = """
        import ctypes
        atof = ctypes.CDLL(None).atof
        atof.restype = ctypes.c_double
        say(atof(b"0.5"))
    """
    backend.write("subject.py", subject("pyml", "say(atof(b'0.5'))", top=top))
    assert backend.run(LINE.format(""), **comma_locale).said == [0.5, 0.5]


def test_modelpipe_leaves_the_root_logger_to_the_user(backend):
    start = "logging.basicConfig(filename='own.log', format='%(message)s')"
    body = "logging.getLogger('own').warning('kept')\nlogging.getLogger('other').debug('chatter')"
    backend.write("subject.py", subject("pyml", body, top="import logging", start=start))
    result = backend.run(LINE.format("").replace("pyelement", "mp_tracker ! pyelement"))
    assert (backend.folder / "own.log").read_text() == "kept\n" and "chatter" not in result.stderr


def test_a_breakpoint_in_a_worker_process_says_where_it_works(gst):
    gst.write("subject.py", subject("pyml", "breakpoint()\npass"))
    gst.fail(LINE.format("executor=process"), "breakpoint() needs executor=inline")


def test_a_stopped_element_holds_no_instance_and_a_freed_one_no_class(gst, convention):
    members = {"pyml": "level = pyml.Property(1)", "g2g": "level = 1"}[convention]
    start = "self.cycle = self\n__import__('__main__').instances.add(self)"
    gst.write("subject.py", subject(convention, "self.level += 1", members=members, start=start))
    program = f"""
        import gc, sys, weakref
        instances = weakref.WeakSet()
        pipeline = Gst.parse_launch("{LINE.format("name=e py::level=2")}")
        gc.collect()
        gc.disable()
        finish(pipeline)
        child = pipeline.get_by_name("e").get_child_by_name("py")
        say(len(instances), child.get_property("level"))
        subject = weakref.ref(vars(sys.modules["subject"]).pop("Subject"))
        del pipeline
        finish(play("videotestsrc num-buffers=1 ! pysink module=kit class=Probe"))
        gc.collect()
        say(subject() is None)
    """
    left, _, is_freed = gst.application(program).said
    assert left == [0, 3] and is_freed
