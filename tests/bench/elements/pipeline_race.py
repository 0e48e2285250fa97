"""The programs that `pipeline` times: `python pipeline_race.py NAME ARGUMENT...`."""

import asyncio
import gc
import sys
import time

import numpy as np

SIDE = 640


def loop(backend, line):
    import pyml

    for frame in pyml.Pipeline(line, backend=backend):
        frame.array  # noqa: B018


def bare(backend, line):
    import pyml

    pyml.Pipeline(f"{line} ! fakesink", backend=backend).run()


def appsink(_, line):
    import gi

    gi.require_version("Gst", "1.0")
    gi.require_version("GstApp", "1.0")
    from gi.repository import Gst, GstApp  # noqa: F401

    Gst.init([])
    pipeline = Gst.parse_launch(f"{line} ! appsink name=sink sync=false max-buffers=64")
    sink, shape = pipeline.get_by_name("sink"), None
    pipeline.set_state(Gst.State.PLAYING)
    while sample := sink.pull_sample():
        if shape is None:
            caps = sample.get_caps().get_structure(0)
            shape = caps.get_int("height")[1], caps.get_int("width")[1], 3
        buffer = sample.get_buffer()
        _, mapped = buffer.map(Gst.MapFlags.READ)
        np.ndarray(shape, np.uint8, mapped.data)
        buffer.unmap(mapped)
    pipeline.set_state(Gst.State.NULL)


def model_input(backend, path, count, makes_input="yes"):
    import pyml

    line = "filesrc location=$path ! decodebin"
    frames = pyml.Pipeline(line, path=path, format=None, backend=backend)
    for _, frame in zip(range(int(count)), frames, strict=False):
        if makes_input:
            frame.tensor((SIDE, SIDE))


def opencv(_, path, count):
    import cv2

    capture = cv2.VideoCapture(path)
    for _ in range(int(count)):
        rgb = cv2.cvtColor(cv2.resize(capture.read()[1], (SIDE, SIDE)), cv2.COLOR_BGR2RGB)
        tensor = np.ascontiguousarray(rgb.transpose(2, 0, 1), np.float32)
        tensor *= 1 / 255


def calls(backend, port):
    """Prints the seconds of the first whole run, and of the quickest."""
    import pyml

    async def ask(frame):
        reader, writer = await asyncio.open_connection("127.0.0.1", int(port))
        writer.write(b"GET / HTTP/1.0\r\n\r\n")
        frame.add_classification((await reader.read()).split()[-1].decode())
        writer.close()

    line = "videotestsrc num-buffers=100 ! video/x-raw,width=320,height=240 ! $ask concurrency=50"
    spans = []
    for _ in range(5):
        began = time.perf_counter()
        frames = pyml.Pipeline(line, ask=ask, backend=backend)
        assert sum(len(frame.classifications) for frame in frames) == 100
        spans.append(time.perf_counter() - began)
    print(spans[0], min(spans))


def churn(backend, path):
    """Prints MiB, threads and descriptors after 50 pipelines, and after 500 more."""
    import psutil

    import pyml

    line, process = "filesrc location=$path ! decodebin ! $step", psutil.Process()
    for count in (50, 500):
        for _ in range(count):
            for _ in pyml.Pipeline(line, path=path, step=lambda frame: None, backend=backend):
                break
        gc.collect()
        print(f"{process.memory_info().rss / 2**20:.1f}", process.num_threads(), process.num_fds())


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
