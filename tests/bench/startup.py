"""What it costs to start, to inspect and to scan."""

import shutil
import tempfile
from pathlib import Path

from tests.bench.measure import ELEMENTS, environments, feed, heading, launch, row, seconds
from tests.bench.overhead import VIDEO, hosted
from tests.harness import modelpipe

CLASS = """
import pyml
class Element(pyml.Transform):
    ELEMENT = "element{}"
    size = pyml.Property({}, minimum=0)
    def process(self, frame): pass
"""


def warm(command, environment):
    seconds(command, environment, 2)
    return seconds(command, environment, 10) * 1e3


def cold(environment):
    Path(environment["GST_REGISTRY"]).unlink(missing_ok=True)
    shutil.rmtree(environment["XDG_CACHE_HOME"], ignore_errors=True)
    return seconds(["gst-inspect-1.0", "fakesink"], environment, 1) * 1e3


def main():
    heading("Start-up", "gst-python")
    with environments(ELEMENTS) as (ours, peer, _):
        for name, label in [("Empty", "one frame"), ("View", "one frame, with numpy")]:
            own, rival = (
                feed(VIDEO.format(8, 8), 256, element)(1)
                for element in (hosted(f"Pyml{name}"), f"peer{name.lower()} !")
            )
            row(label, warm(own, ours), warm(rival, peer), "ms")

    with environments(modelpipe.MODULES.parent) as (ours, peer, bare):
        row("first scan of ModelPipe", cold(ours), cold(peer), "ms")
        inspect = ["gst-inspect-1.0", "mp_yolo"]
        row("gst-inspect-1.0 mp_yolo", warm(inspect, ours), warm(inspect, peer), "ms")
        heading("A pipeline with no hosted element", "no plugin")
        unrelated = launch("fakesrc num-buffers=1 ! fakesink")
        row("one buffer", warm(unrelated, ours), warm(unrelated, bare), "ms")

    print("\nFirst scan, with ModelPipe and this many more elements")
    for label, default in [("read from source", "3"), ("imported", "len('abc')")]:
        for count in (0, 100, 500):
            with tempfile.TemporaryDirectory() as folder, environments() as (ours, _, _):
                for number in range(count):
                    Path(folder, f"element{number}.py").write_text(CLASS.format(number, default))
                print(f"  {count:3} {label:17} {cold(ours | {'PYML_PATH': folder}):6.0f} ms")
