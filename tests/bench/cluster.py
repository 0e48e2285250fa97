"""What a frame's trip to a Ray worker costs, with an empty hook."""

import os
import tempfile
import time
from pathlib import Path

from tests.bench.measure import ELEMENTS, feed
from tests.harness.cluster import Cluster, Network
from tests.harness.streams import hear

FRAMES = 200
COUNTER = f"""
    from kit import *
    class Counter(pyml.Sink):
        READS_PIXELS = False
        count = 0
        def process(self, frame):
            self.count += 1
            if self.count % {FRAMES} == 20:
                say(self.count)
"""


def clocks(network):
    """Seconds on the wall, and of processor time in the pipeline and all of Ray."""
    ticks = 0
    for pid in network.processes():
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()
        ticks += sum(map(int, fields[11:15]))
    return time.perf_counter(), ticks / os.sysconf("SC_CLK_TCK")


def trips(label, network, folder):
    runner = network.runner("gst", folder)
    runner.write("counter.py", COUNTER)
    worker = f"pyelement module={ELEMENTS}/hosted.py class=PymlEmpty executor=ray"
    for width, height in [(64, 48), (1920, 1080)]:
        caps = f"video/x-raw,format=RGBA,width={width},height={height},framerate=30/1"
        *command, _ = feed(caps, width * height * 4, f"{worker} !")(-1)
        process = runner.start([*command, "pysink", "module=counter.py"], PYTHONUNBUFFERED=1)
        before, after = (hear(process) and clocks(network) for _ in range(2))
        process.kill()
        runner.finish(process)
        wall, used = ((b - a) / FRAMES * 1e3 for a, b in zip(before, after, strict=True))
        print(f"  {f'{label}, {width}x{height}':46} {wall:9.2f} {used:10.2f} ms", flush=True)


def main():
    print(f"\n{'An RGBA frame to a Ray worker and back':48} {'wall':>9} {'processor':>10}")
    with tempfile.TemporaryDirectory() as folder:
        with Network(os.environ) as network:
            trips("private cluster", network, Path(folder))
        with Cluster(os.environ, hidden=folder) as cluster:
            cluster.start_head()
            cluster.add_node()
            trips("another node, over loopback", cluster, Path(folder))
