"""Decodes on the GPU into torch: in place, and by way of system memory.

python -m tests.gpu.bench
"""

import os
import tempfile
from pathlib import Path

from tests.gpu import clips
from tests.harness import Runner

REPEATS = 10
DECODE = "filesrc location=long.h264 ! h264parse ! nvh264dec ! 'video/x-raw(memory:CUDAMemory)'"

CLASSES = """
import statistics, time
import torch
from kit import pyml, say

class Consumer(pyml.Sink):
    INPUT_CAPS = "video/x-raw,format=NV12"
    def start(self):
        self.times = []
        torch.zeros(1, dtype=torch.uint8, device="cuda").max()
    def process(self, frame):
        self.total = sum(self.tensor(plane).max() for plane in frame.planes)
        self.times.append(time.perf_counter())
    def drain(self):
        torch.cuda.synchronize()
        warm = self.times[30:]
        say(len(warm) / (time.perf_counter() - warm[0]))

class InPlace(Consumer):
    ACCEPTS_DEVICE_FRAMES = True
    tensor = staticmethod(torch.from_dlpack)

class Idle(InPlace):
    def process(self, frame):
        self.times.append(time.perf_counter())

class Prepared(InPlace):
    def process(self, frame):
        started = time.perf_counter()
        self.total = torch.from_dlpack(frame.tensor((640, 640), letterbox=True))
        self.times.append(time.perf_counter() - started)
    def drain(self):
        say(statistics.median(self.times) * 1e6)

class Uploaded(Consumer):
    tensor = staticmethod(lambda plane: torch.from_numpy(plane).cuda())

# From the start of one hook to the start of the next is one host's cost.
class Timed(pyml.Transform):
    INPUT_CAPS = "video/x-raw,format=NV12"
    ACCEPTS_DEVICE_FRAMES = True
    export = pyml.Property(False)
    starts = []
    def process(self, frame):
        self.starts.append(time.perf_counter())
        if self.export:
            for plane in frame.planes:
                plane.__dlpack__(stream=1)
    def stop(self):
        say(statistics.median(b - a for a, b in zip(self.starts[::2], self.starts[1::2])) * 1e6)
"""


def rates(runner, streams, rest):
    """Frames a second, summed over several decoders."""
    return sum(runner.run(f"{DECODE} ! queue ! {rest} " * streams).said)


def main():
    with tempfile.TemporaryDirectory() as folder:
        runner = Runner("gst", Path(folder), dict(os.environ))
        source = Path(os.environ.get("TEST_CLIPS") or clips.make(Path(folder)))
        runner.write("classes.py", CLASSES)
        for size in ("1080p", "4k"):
            clip = (source / f"{size}.h264").read_bytes()
            (runner.folder / "long.h264").write_bytes(clip * REPEATS)
            for export, label in [("no", "an empty hook"), ("yes", "two DLPack exports")]:
                timed = f"pyelement module=classes.py class=Timed py::export={export} ! "
                cost = runner.run(f"{DECODE} ! {timed * 2} fakesink").said[0]
                print(f"{size}: the host takes {cost:.1f} µs a frame with {label}")
            [cost] = runner.run(f"{DECODE} ! pysink module=classes.py class=Prepared").said
            print(f"{size}: a tensor of 640 by 640 reaches torch in {cost:.1f} µs")
            for streams in (1, 6):
                ceiling = rates(runner, streams, "pysink module=classes.py class=Idle")
                direct = rates(runner, streams, "pysink module=classes.py class=InPlace")
                copied = rates(
                    runner, streams, "cudadownload ! pysink module=classes.py class=Uploaded"
                )
                print(
                    f"{size}, {streams} at once: {direct:.0f} fps in place, {copied:.0f} by download "
                    f"and upload ({direct / copied:.1f}x); decoding alone gives {ceiling:.0f}"
                )


if __name__ == "__main__":
    main()
