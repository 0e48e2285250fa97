"""SIGTERM, as from systemd or Docker."""

import shlex

import av
import pytest

from tests.harness.streams import hear

NOTES = """
    from kit import *
    class Notes(pyml.Transform):
        def process(self, frame): say("process")
        def drain(self): say("drain")
        def stop(self): say("stop")
"""


@pytest.mark.parametrize("flag", ["-e", "--eos-on-shutdown"])
def test_sigterm_with_e_ends_the_stream_and_finishes_the_file(backend, flag):
    backend.write("notes.py", NOTES)
    line = (
        "videotestsrc is-live=true ! videoconvert ! pyelement module=notes.py ! videoconvert "
        "! x264enc tune=zerolatency ! mp4mux ! filesink location=out.mp4"
    )
    command = ["pyml-launch", "--backend", backend.backend, "-q", flag, *shlex.split(line)]
    with backend.start(command, PYTHONUNBUFFERED=1) as process:
        said = [hear(process) for _ in range(10)]
        process.terminate()
        while said[-1] != "stop":
            said.append(hear(process))
    assert process.returncode == 0 and said[-2] == "drain"
    with av.open(backend.folder / "out.mp4") as recording:
        assert len(list(recording.decode())) == said.count("process")
