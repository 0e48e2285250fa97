"""Ctrl-C, and SIGTERM as from systemd or Docker."""

import shlex
from signal import SIGINT, SIGTERM

import av
import pytest

from tests.harness.classes import subject
from tests.harness.streams import hear

NOTES = """
    from kit import *
    class Notes(pyml.Transform):
        def process(self, frame): say("process")
        def drain(self): say("drain")
        def stop(self): say("stop")
"""


@pytest.mark.parametrize(
    ("flags", "number"),
    [(["-e"], SIGTERM), (["--eos-on-shutdown"], SIGTERM), (["-eq"], SIGTERM), ([], SIGINT)],
)
def test_a_signal_ends_the_stream_and_finishes_the_file(backend, flags, number):
    backend.write("notes.py", NOTES)
    line = (
        "videotestsrc is-live=true ! videoconvert ! pyelement module=notes.py ! videoconvert "
        "! x264enc tune=zerolatency ! mp4mux ! filesink location=out.mp4"
    )
    command = ["pyml-launch", "--backend", backend.backend, "-q", *flags, *shlex.split(line)]
    with backend.start(command, PYTHONUNBUFFERED=1) as process:
        said = [hear(process) for _ in range(10)]
        process.send_signal(number)
        while said[-1] != "stop":
            said.append(hear(process))
    assert process.returncode == 0 and said[-2] == "drain"
    with av.open(backend.folder / "out.mp4") as recording:
        assert len(list(recording.decode())) == said.count("process")


def test_a_hook_that_keeps_the_files_from_being_finished_is_named(backend):
    backend.write("stuck.py", subject("pyml", "if self.count == 2: say('stuck'); time.sleep(600)"))
    line = "videotestsrc ! videoconvert ! pyelement module=stuck.py ! filesink location=out"
    command = ["pyml-launch", "--backend", backend.backend, "-q", line]
    with backend.start(command, PYTHONUNBUFFERED=1) as process:
        hear(process)
        process.send_signal(SIGINT)
        for text in ("waiting for Subject", "in process"):
            assert any(text in printed for printed in process.stderr)
        process.send_signal(SIGINT)
    assert process.returncode == -SIGINT
