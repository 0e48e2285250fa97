"""`pyml-launch --stats`."""

import os
import pty
import re
import shlex
import subprocess

from tests.harness import subject

SOURCE = "videotestsrc num-buffers=20 ! videoconvert name=convert"


def command(backend, line):
    return ["pyml-launch", "--backend", backend.backend, "--stats", "-q", *shlex.split(line)]


def test_the_table_says_where_the_time_went(backend):
    backend.write(
        "slow.py", subject("pyml", "time.sleep(0.05)\nif self.count % 5 == 0: return pyml.DROP")
    )
    backend.write("quick.py", subject("g2g"))
    line = f"{SOURCE} ! pyelement name=quick module=quick.py ! pyelement name=slow module=slow.py workers=1 executor=process"
    stderr = backend.execute(command(backend, f"{line} ! fakesink name=end")).stderr
    table = stderr.partition("Where the time went, in a run of ")[2].partition("\n\n")[0]
    run, _, *lines = table.splitlines()
    rows = {name: cells for name, *cells in map(str.split, lines)}
    frames, seconds, share, each, p99, drops, copies = rows["slow"]
    assert next(iter(rows)) == "slow" and (frames, drops) == ("20", "4")
    assert copies == {"gst": "0", "g2g": "36"}[backend.backend]
    assert 1 <= float(seconds) <= float(run.split()[0]) and 0 < int(share[:-1]) <= 100
    assert float(each) >= 50 and float(p99) >= 48
    assert [rows[name][0] for name in ("quick", "convert", "end")] == ["20", "20", "16"]
    assert "\x1b" not in stderr


def test_a_terminal_gets_a_live_line(backend):
    backend.write("slow.py", subject("pyml", "time.sleep(0.1)"))
    ours, theirs = pty.openpty()
    line = f"{SOURCE} ! pyelement name=slow module=slow.py ! fakesink"
    subprocess.run(
        command(backend, line),
        cwd=backend.folder,
        env=backend.environment,
        stderr=theirs,
        timeout=60,
        check=True,
    )
    shown = os.read(ours, 1 << 16).decode()
    assert re.search(r"slow [1-9]\d*/s \d{3,}\.\d\d ms", shown), shown
