import shlex
import shutil

import pytest

from tests.harness import Runner

# Classes of the g2g convention, registered as ModelPipe's are.
CLASSES = """
from kit import say

def register_gst_element(name, cls): ...

class Video:
    def g2g_process(self, buf, width, height, fmt, meta):
        say(fmt)

class Rgb(Video):
    INPUT_CAPS = "video/x-raw,format=RGB"

class Either(Video):
    INPUT_CAPS = "video/x-raw,format={RGB,RGBA}"

class Device(Either):
    ACCEPTS_DEVICE_FRAMES = True
    def g2g_process_cuda(self, luma, chroma, width, height, meta): ...

class Boxes(Video):
    READS_PIXELS = False

class Speech:
    INPUT_CAPS = "audio/x-raw, format=(string)S16LE, rate=16000, channels=1"
    OUTPUT_CAPS = "text/x-raw,format=utf8"
    def g2g_process_payload(self, buffers, caps, meta): ...

class BaseSink: ...

class Store(BaseSink, Either): ...

register_gst_element("mp_rgb", Rgb)
register_gst_element("mp_either", Either)
register_gst_element("mp_device", Device)
register_gst_element("mp_boxes", Boxes)
register_gst_element("mp_speech", Speech)
register_gst_element("mp_store", Store)
"""

NATIVE = '''
import enum
import pyml
from kit import say

class Grain(enum.Enum):
    COARSE = 1
    VERY_FINE = 2

class Knobs(pyml.Transform):
    """Has a property of each kind."""
    ELEMENT = "knobs"
    kernel_size = pyml.Property(3, minimum=1, maximum=9)
    enabled = pyml.Property(False)
    grain = pyml.Property(Grain.COARSE)
    title = pyml.Property("")
    def process(self, frame):
        say(self.kernel_size, self.enabled, self.grain.name, self.title, frame.format)

class Syncing(pyml.Sink):
    ELEMENT = "syncingsink"
    sync = pyml.Property(False)
    def process(self, frame): ...

class Counter(pyml.Source):
    ELEMENT = "counter"
    def frames(self): ...

class Reader(pyml.Sink):
    ELEMENT = "reader"
    INPUT_CAPS = "text/x-raw,format=utf8"
    def process(self, frame):
        say(frame.text)
'''


class Launcher(Runner):
    """Runs `pyml-launch`, with the classes above in the catalogue."""

    def command(self, line, *flags):
        return ["pyml-launch", "--backend", self.backend, *flags, *shlex.split(line)]

    def attempt(self, *arguments, **variables):
        return self.finish(self.start([shutil.which("pyml-launch"), *arguments], **variables))

    def planned(self, line, *flags, **variables):
        """The variables and the words of the command that would run."""
        printed = self.execute(self.command(line, "--dry-run", *flags), **variables).stdout
        words, assigned = shlex.split(printed), {}
        while "=" in words[0]:
            name, _, value = words.pop(0).partition("=")
            assigned[name] = value
        return assigned, words

    def rewritten(self, line, **variables):
        """The text that g2g's parser would be given."""
        _, (_, threads, *words) = self.planned(line, **variables)
        assert threads == "--threads"
        return " ".join(words)

    def refusal(self, line, **variables):
        """What the launcher says of a line that it will not run."""
        result = self.attempt(*self.command(line, "--dry-run")[1:], **variables)
        assert (result.status, result.stdout) == (1, ""), result
        return result.stderr

    def program(self, name, script='echo "$@"'):
        path = self.write(name, f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)
        return path


@pytest.fixture(scope="session")
def elements(tmp_path_factory):
    folder = tmp_path_factory.mktemp("elements")
    (folder / "classes.py").write_text(CLASSES)
    (folder / "native.py").write_text(NATIVE)
    return folder


@pytest.fixture
def launcher(tmp_path, environment, elements):
    """Makes a `Launcher` for a backend. Only the launcher puts the plugin on the path."""
    unset = dict.fromkeys(["G2G_LAUNCH", "G2G_DIR", "GST_PLUGIN_PATH", "GST_PLUGIN_PATH_1_0"])
    variables = environment | unset | {"PYML_PATH": elements}
    return lambda backend: Launcher(backend, tmp_path, variables)


@pytest.fixture
def on_gst(launcher):
    return launcher("gst")


@pytest.fixture
def on_g2g(launcher):
    return launcher("g2g")


@pytest.fixture(params=["gst", "g2g"])
def on_either(request, launcher):
    return launcher(request.param)


@pytest.fixture
def on_stock(launcher):
    """With a script in the place of g2g's own runner."""
    runner = launcher("g2g")
    runner.environment["G2G_LAUNCH"] = runner.program("g2g-launch-py")
    return runner
