"""Starts one backend's launcher on a pipeline in gst-launch syntax."""

import json
import shlex
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

from tests.harness import pictures

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples"
SUPPORT = Path(__file__).parent / "support"
TIME_LIMIT = 60

COMMANDS = {
    "gst": ["gst-launch-1.0", "-q", "--no-fault"],
    "g2g": ["pyml-launch", "--backend", "g2g", "-q"],
}
BACKENDS = list(COMMANDS)
# Rows of a frame in a file are padded to a multiple of this.
ROW_ALIGNMENT = {"gst": 4, "g2g": 1}


@dataclass
class Result:
    status: int
    stdout: str
    stderr: str

    @property
    def said(self):
        """What classes passed to `say`."""
        return [json.loads(line[2:]) for line in self.stdout.splitlines() if line.startswith("> ")]

    def __str__(self):
        return f"exit status {self.status}\n{self.stdout[-3000:]}\n{self.stderr[-6000:]}"


class Runner:
    def __init__(self, backend, folder, environment):
        self.backend = backend
        self.folder = folder
        self.environment = {**environment, "PYTHONPATH": f"{SUPPORT}:{ROOT}"}

    def write(self, name, source):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(source).lstrip("\n"))
        return path

    def start(self, command, **variables):
        environment = {**self.environment, **variables}
        return subprocess.Popen(
            command,
            cwd=self.folder,
            env={name: str(value) for name, value in environment.items() if value is not None},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def finish(self, process, time_limit=TIME_LIMIT):
        try:
            stdout, stderr = process.communicate(timeout=time_limit)
        except subprocess.TimeoutExpired:
            process.kill()
            raise AssertionError(f"{process.args} hangs: {process.communicate()}") from None
        return Result(process.returncode, stdout, stderr)

    def execute(self, command, time_limit=TIME_LIMIT, **variables):
        """Runs a command that must succeed, with no GLib critical or warning."""
        result = self.finish(self.start(command, **variables), time_limit)
        assert result.status == 0, result
        assert "CRITICAL" not in result.stderr and "-WARNING" not in result.stderr, result
        return result

    def command(self, line, *flags):
        return [*COMMANDS[self.backend], *flags, *shlex.split(line)]

    def run(self, line, time_limit=TIME_LIMIT, **variables):
        return self.execute(self.command(line), time_limit, **variables)

    def fail(self, line, *fragments, **variables):
        """Runs a pipeline that must end with an error, and not a crash, that has these words."""
        result = self.finish(self.start(self.command(line), **variables))
        assert result.status > 0 and "panicked" not in result.stderr, result
        for fragment in fragments:
            assert fragment in result.stderr, result
        return result

    def application(self, source, **variables):
        """Runs a Python program that drives GStreamer through PyGObject."""
        program = self.write("application.py", "from appkit import *\n" + textwrap.dedent(source))
        return self.execute([sys.executable, program], **variables)

    def inspect(self, name, **variables):
        return self.execute(["gst-inspect-1.0", "--no-colors", name], **variables).stdout

    def video(self, frames, format, name="in.raw"):
        """Writes frames, each a list of planes. Returns the start of a pipeline that plays them."""
        height, width = frames[0][0].shape[:2]
        alignment = ROW_ALIGNMENT[self.backend]
        (self.folder / name).write_bytes(
            b"".join(pictures.pack(planes, format, alignment) for planes in frames)
        )
        nick = format.lower().replace("_", "-")
        return (
            f"filesrc location={name} ! rawvideoparse format={nick} "
            f"width={width} height={height} framerate=25/1"
        )

    def read_video(self, format, width, height, name="out.raw"):
        data = (self.folder / name).read_bytes()
        return pictures.unpack(data, format, width, height, ROW_ALIGNMENT[self.backend])

    def audio(self, samples, rate=16000):
        """Writes 16-bit samples by channels. Returns the start of a pipeline that plays them."""
        (self.folder / "in.pcm").write_bytes(samples.tobytes())
        return (
            "filesrc location=in.pcm ! rawaudioparse pcm-format=s16le "
            f"sample-rate={rate} num-channels={samples.shape[1]}"
        )
