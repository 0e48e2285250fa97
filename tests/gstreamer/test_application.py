"""Inside a Python application, which has an interpreter and threads of its own."""

import sys

import pytest

from tests.harness import subject


def test_a_class_of_the_application_s_own_runs_and_posts(gst):
    program = """
        seen = []
        class Own(pyml.Transform):
            def process(self, frame):
                seen.append(type(frame) is pyml.Frame)
                self.post("found", count=np.int32(2), name="cat", box=[0.5, 1.5], more={"ok": True})
        pipeline = play("videotestsrc num-buffers=2 ! pyelement name=e module=__main__ ! fakesink")
        posted = [m for m in finish(pipeline) if m.type == Gst.MessageType.ELEMENT]
        say(seen, [message.src.name for message in posted], posted[0].get_structure().to_string())
    """
    [[seen, sources, text]] = gst.application(program).said
    assert (seen, sources) == ([True, True], ["e", "e"])
    assert text.startswith("found, count=(gint64)2, name=(string)cat, box=(double)< 0.5, 1.5 >")


def test_two_hundred_runs_with_a_setter_and_a_bus_handler(gst, convention):
    members = {"pyml": "level = pyml.Property(0)", "g2g": "level = 0"}[convention]
    body = "import __main__\n__main__.levels.add(self.level)"
    if convention == "pyml":
        body += "\nself.post('tick')"
    gst.write("subject.py", subject(convention, body, members=members))
    program = """
        import itertools, threading
        levels, read, done = set(), set(), threading.Event()
        pipeline = Gst.parse_launch(
            "videotestsrc ! video/x-raw,width=16,height=16 ! pyelement name=e module=subject.py "
            "! queue ! fakesink"
        )
        knobs = pipeline.get_by_name("e").get_child_by_name("py")
        def keep_setting():
            for level in itertools.count(1):
                knobs.set_property("level", level)
                if done.wait(0.0002):
                    return
        def on_message(_, message):
            assert message.type != Gst.MessageType.ERROR, message.parse_error()
            read.add(knobs.get_property("level"))
            return Gst.BusSyncReply.DROP
        pipeline.get_bus().set_sync_handler(on_message)
        setter = threading.Thread(target=keep_setting)
        setter.start()
        for _ in range(200):
            play(pipeline).get_state(20 * Gst.SECOND)
            assert pipeline.set_state(Gst.State.NULL) == Gst.StateChangeReturn.SUCCESS
        done.set()
        setter.join()
        say(len(levels) > 20, len(read) > 20)
    """
    result = gst.application(program)
    assert result.said == [[True, True]] and "Traceback" not in result.stderr


@pytest.mark.parametrize("body", ["planes()[0][...] = 1", "import time; time.sleep(0.05)"])
def test_the_application_may_exit_while_playing(gst, convention, body):
    gst.write("subject.py", subject(convention, body))
    program = """
        pipeline = play("videotestsrc ! pyelement module=subject.py ! queue ! pysink module=kit class=Probe")
        pipeline.get_state(20 * Gst.SECOND)
        print("leaving")
    """
    for _ in range(3):
        result = gst.application(program)
        assert "leaving" in result.stdout and result.stderr == ""


def test_a_mended_module_loads_at_the_next_start(gst):
    gst.write("subject.py", "raise ValueError('not yet')")
    program = f"""
        pipeline = Gst.parse_launch("videotestsrc num-buffers=1 ! pyelement module=subject.py ! fakesink")
        assert pipeline.set_state(Gst.State.PLAYING) == Gst.StateChangeReturn.FAILURE
        say("not yet" in pipeline.get_bus().pop_filtered(Gst.MessageType.ERROR).parse_error()[0].message)
        pipeline.set_state(Gst.State.NULL)
        open("subject.py", "w").write({subject("pyml", "say('fixed')")!r})
        finish(pipeline)
    """
    assert gst.application(program).said == [True, "fixed"]


@pytest.mark.parametrize("taken", [5, 7, 15])
def test_a_fragmented_heap_is_not_taken_for_another_allocator(gst, taken):
    gst.write("subject.py", subject("pyml"))
    said = gst.application(
        f"""
        import ctypes
        libc = ctypes.CDLL(None)
        libc.malloc.restype, libc.free.argtypes = ctypes.c_void_p, [ctypes.c_void_p]
        element = Gst.parse_launch("pyelement module=subject.py")
        for block in [libc.malloc(512) for _ in range(400)][::2]:
            libc.free(block)
        libc.free(libc.malloc(4000))
        kept = [libc.malloc(512) for _ in range({taken})]
        say(element.set_state(Gst.State.READY).value_nick)
        element.set_state(Gst.State.NULL)
        """
    ).said
    assert said == ["success"]


def test_an_exception_inside_torch_is_no_abort_once_registered(gst):
    program = """
        import numpy, pyml
        pyml.register()
        import torch
        try:
            torch.cuda.is_current_stream_capturing()
            torch.zeros(2) @ torch.zeros(3)
        except RuntimeError:
            print("caught")
    """
    gst.write("application.py", program)
    assert gst.execute([sys.executable, "application.py"]).stdout == "caught\n"
