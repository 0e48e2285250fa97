"""`pyml.Pipeline`: the loop, model input from a file, async calls, and many short runs."""

import asyncio
import os
import subprocess
import sys
import tempfile
import threading
import time

from tests.bench.measure import ELEMENTS, REUSE, heading, row, seconds
from tests.harness import BACKENDS

ENVIRONMENT = os.environ | REUSE
CLIP_FRAMES = 120


def program(*arguments):
    return [sys.executable, str(ELEMENTS / "pipeline_race.py"), *map(str, arguments)]


def cost(command_for, count):
    """Seconds of processor time a frame, without start-up."""
    short, long = (seconds(command_for(frames), ENVIRONMENT, 3) for frames in (1, count))
    return (long - short) / (count - 1)


def loops():
    heading("A frame and its numpy view, net of the source", "appsink")
    for width, height in [(64, 48), (320, 240)]:
        caps = f"video/x-raw,format=RGB,width={width},height={height},framerate=30/1"
        source = f"fakesrc format=time sizetype=fixed sizemax={width * height * 3} filltype=nothing"

        def each(name, count, start=source, caps=caps):
            return cost(lambda n: program(name, "gst", f"{start} num-buffers={n} ! {caps}"), count)

        bare, ours, theirs = each("bare", 200_000), each("loop", 200_000), each("appsink", 30_000)
        row(f"{width}x{height}", (ours - bare) * 1e6, (theirs - bare) * 1e6, "us")
        row(f"{width}x{height}, with the source", ours * 1e6, theirs * 1e6, "us")


def make_clip(path, width, height):
    line = (
        f"videotestsrc num-buffers={CLIP_FRAMES} horizontal-speed=4 "
        f"! video/x-raw,format=I420,width={width},height={height},framerate=30/1 "
        f"! x264enc bitrate=5000 speed-preset=veryfast ! mp4mux ! filesink location={path}"
    )
    subprocess.run(["gst-launch-1.0", "-q", *line.split()], check=True)
    return path


def model_input(clip):
    heading("1080p H.264 to 640x640 floats", "OpenCV")

    def each(*arguments, last=()):
        return 1e3 * cost(lambda count: program(*arguments, clip, count, *last), CLIP_FRAMES)

    theirs = each("opencv", "")
    for backend in BACKENDS:
        row(backend, each("model_input", backend), theirs, "ms")
        row(f"{backend}, the decoder alone", each("model_input", backend, last=[""]), theirs, "ms")


def calls():
    async def answer(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        await asyncio.sleep(0.1)
        writer.write(b"HTTP/1.0 200 OK\r\n\r\ncat")
        writer.close()

    loop = asyncio.new_event_loop()
    server = loop.run_until_complete(asyncio.start_server(answer, "127.0.0.1", 0))
    threading.Thread(target=loop.run_forever, daemon=True).start()
    print("\n100 calls of 100 ms at concurrency=50, by the clock")
    for backend in BACKENDS:
        command = program("calls", backend, server.sockets[0].getsockname()[1])
        first, best = map(float, subprocess.check_output(command).split())
        print(f"  {backend}: {best:.3f} s, and {first:.3f} s for a process's first pipeline")
    loop.call_soon_threadsafe(server.close)


def churn(clip):
    print("\nMiB, threads and descriptors before and after 500 pipelines that break leaves")
    for backend in BACKENDS:
        began = time.perf_counter()
        lines = subprocess.check_output(program("churn", backend, clip), text=True).splitlines()
        each = (time.perf_counter() - began) / 550 * 1e3
        print(f"  {backend}: {lines[0]} -> {lines[1]}, at {each:.0f} ms a pipeline", flush=True)


def main():
    with tempfile.TemporaryDirectory() as folder:
        loops()
        model_input(make_clip(f"{folder}/large.mp4", 1920, 1080))
        calls()
        churn(make_clip(f"{folder}/small.mp4", 320, 240))
