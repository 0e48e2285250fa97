"""Decodes on the GPU into torch: in place, and by way of system memory.

python -m tests.gpu.bench
"""

import os
import tempfile
from pathlib import Path

from tests.gpu import clips
from tests.harness import Runner

REPEATS = 10

CLASSES = """
import statistics, time
import torch
from kit import pyml, say

class Consumer(pyml.Sink):
    INPUT_CAPS = "video/x-raw,format=NV12"
    def start(self):
        self.times = []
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


def main():
    with tempfile.TemporaryDirectory() as folder:
        runner = Runner("gst", Path(folder), dict(os.environ))
        source = Path(os.environ.get("TEST_CLIPS") or clips.make(Path(folder)))
        runner.write("classes.py", CLASSES)
        print("size    host, empty hook   host, DLPack   in place   download and upload   ratio")
        for size in ("1080p", "4k"):
            (runner.folder / "long.h264").write_bytes(
                (source / f"{size}.h264").read_bytes() * REPEATS
            )

            def measure(rest):
                decode = "filesrc location=long.h264 ! h264parse ! nvh264dec"
                return runner.run(f"{decode} ! 'video/x-raw(memory:CUDAMemory)' ! {rest}").said[0]

            timed = "pyelement module=classes.py class=Timed py::export={} ! "
            empty, exported = (measure(timed.format(on) * 2 + "fakesink") for on in ("no", "yes"))
            direct = measure("queue ! pysink module=classes.py class=InPlace")
            indirect = measure("queue ! cudadownload ! pysink module=classes.py class=Uploaded")
            print(
                f"{size:5} {empty:15.1f} µs {exported:11.1f} µs {direct:6.0f} fps "
                f"{indirect:17.0f} fps {direct / indirect:7.1f}"
            )


if __name__ == "__main__":
    main()
