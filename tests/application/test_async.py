"""`async def` hooks and `concurrency`, with a service on loopback."""

import asyncio
import functools
import http.server
import threading

import numpy as np
import pytest

import pyml
from pyml.testing import Harness
from tests.harness import Runner

CLIENT = """
    import asyncio, os
    from kit import pyml, say

    class Client(pyml.Transform):
        route = pyml.Property("now")

        async def start(self):
            self.loop, self.under_way, self.begun = asyncio.get_running_loop(), 0, []
            self.most = self.cancelled = 0

        async def process(self, frame):
            assert asyncio.get_running_loop() is self.loop
            number = frame.stream_time // 40_000_000
            self.begun.append(number)
            self.under_way += 1
            self.most = max(self.most, self.under_way)
            writer = None
            try:
                reader, writer = await asyncio.open_connection("127.0.0.1", int(os.environ["PORT"]))
                writer.write(f"GET /{self.route}/{number} HTTP/1.0\\r\\n\\r\\n".encode())
                answer = int((await reader.read()).split()[-1])
            except asyncio.CancelledError:
                self.cancelled += 1
                raise
            finally:
                self.under_way -= 1
                writer and writer.close()
            if self.route == "fails" and number % 10 == 3:
                raise LookupError(number)
            if self.route == "crashes" and number == 3:
                os._exit(9)
            frame.add_classification(str(answer))
            self.post("answered", number=answer)

        def flush(self):
            self.post("flushed", under_way=self.under_way, cancelled=self.cancelled)

        async def stop(self):
            await asyncio.sleep(0)
            is_ordered = self.begun == sorted(self.begun)
            self.post("stopped", most=self.most, cancelled=self.cancelled, is_ordered=is_ordered)

    class Printer(pyml.Sink):
        def process(self, frame):
            say(int(frame.classifications[0].label))
"""
PRELUDE = """
        from client import Client
        def answers(pipeline):
            return [int(frame.classifications[0].label) for frame in pipeline]
        def posted(pipeline, name):
            return [message.fields for message in pipeline.messages() if message.name == name]
"""
EXECUTORS = pytest.mark.parametrize("executor", ["auto", "process"])


class Service(http.server.ThreadingHTTPServer):
    """Answers /ROUTE/N with N. `together` answers ten at a time, and `stalls` never answers 3 to 9."""

    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.ten, self.closing = threading.Barrier(10), threading.Event()

    def handle_error(self, *_):
        pass


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        _, route, number = self.path.split("/")
        if route == "together":
            self.server.ten.wait(30)
        if route == "stalls" and 3 <= int(number) <= 9:
            (self.server.folder / f"stalled-{number}").touch()
            self.server.closing.wait()
        self.send_response(200)
        self.end_headers()
        self.wfile.write(number.encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def backend(backend):
    with Service() as service:
        service.folder = backend.folder
        threading.Thread(target=service.serve_forever, args=[0.01]).start()
        backend.write("client.py", CLIENT)
        backend.environment["PORT"] = str(service.server_port)
        yield backend
        service.closing.set()
        service.shutdown()


@pytest.mark.parametrize(
    ("settings", "instances"),
    [
        ("concurrency=10", 1),
        ("concurrency=5 workers=2", 2),
        ("concurrency=5 workers=2 executor=process", 2),
    ],
)
def test_calls_overlap_and_their_frames_leave_in_order(backend, settings, instances):
    backend.run(f"""{PRELUDE}
        pipeline = Pipeline(CLIP + " ! $client route=together {settings}", client=Client)
        assert answers(pipeline) == list(range(50))
        messages = pipeline.messages()
        assert sorted(m.fields["number"] for m in messages if m.name == "answered") == list(range(50))
        stopped = [m.fields for m in messages if m.name == "stopped"]
        assert [fields["most"] for fields in stopped] == [10 // {instances}] * {instances}
        if "process" not in "{settings}":
            assert all(fields["is_ordered"] for fields in stopped)
            assert pipeline.stats()["client"]["copies"] == 0
    """)


def test_the_launcher_runs_async_hooks_one_at_a_time_or_many(backend):
    launcher = Runner(backend.backend, backend.folder, backend.environment)
    launcher.command = lambda line: ["pyml-launch", "--backend", backend.backend, "-q", line]
    for settings in ("", "concurrency=10 py::route=together"):
        line = (
            f"filesrc location=clip.mp4 ! decodebin ! videoconvert ! pyelement module=client.py "
            f"class=Client {settings} ! pysink module=client.py class=Printer"
        )
        assert launcher.run(line).said == list(range(50))
    line = "filesrc location=clip.mp4 ! decodebin ! videoconvert ! pysink module=client.py"
    launcher.run(f"{line} class=Client concurrency=10 py::route=together")


def test_a_shared_instance_has_one_loop_and_one_pipelines_calls_at_a_time(backend):
    backend.run(f"""{PRELUDE}
        client = Client()
        both = [Pipeline(CLIP + " ! $client concurrency=4", client=client) for _ in range(2)]
        assert len(list(zip(*both, strict=True))) == 50
        assert client.most <= 4 and client.loop.is_closed()
    """)


@EXECUTORS
def test_a_failure_or_a_timeout_costs_only_its_own_frame(backend, executor):
    source = f"""{PRELUDE}
        import warnings
        line = CLIP + " ! $client concurrency=10 executor={executor} "
        with raises("3", kind=LookupError):
            Pipeline(line + "route=fails", client=Client).run()
        with raises("hook-timeout of 1 s"):
            Pipeline(line + "route=stalls hook-timeout=1", client=Client).run()
        warnings.filterwarnings("ignore", ".*dropping a frame")
        line += "on-error=drop "
        assert answers(Pipeline(line + "route=fails", client=Client)) == [n for n in range(50) if n % 10 != 3]
        pipeline = Pipeline(line + "route=stalls hook-timeout=1", client=Client)
        assert answers(pipeline) == [0, 1, 2, *range(10, 50)]
        assert [fields["cancelled"] for fields in posted(pipeline, "stopped")] == [7]
    """
    assert "await reader.read()" in backend.execute(backend.command(source)).stderr


def test_a_worker_that_crashes_is_replaced_for_all_its_calls(backend):
    backend.run(f"""{PRELUDE}
        import warnings
        warnings.filterwarnings("ignore", ".*(dropping a frame|ended between frames)")
        line = CLIP + " ! $client concurrency=4 executor=process on-error=drop route=crashes"
        seen = answers(Pipeline(line, client=Client))
        assert 3 not in seen and seen[-38:] == list(range(12, 50)), seen
    """)


@EXECUTORS
@pytest.mark.parametrize("concurrency", [1, 4])
def test_a_seek_and_a_stop_cancel_what_is_under_way(backend, executor, concurrency):
    backend.run(f"""{PRELUDE}
        def stall():
            assert [number(next(pipeline)) for _ in range(3)] == [0, 1, 2]
            for name in (f"stalled-{{3 + n}}" for n in range({concurrency})):
                until(lambda: os.path.exists(name))
                os.remove(name)

        line = CLIP + " ! $client route=stalls concurrency={concurrency} executor={executor}"
        with Pipeline(line, client=Client) as pipeline:
            stall()
            pipeline.seek(0)
            stall()
            assert posted(pipeline, "flushed")[0] == dict(under_way=0, cancelled={concurrency})
        assert [fields["cancelled"] for fields in posted(pipeline, "stopped")] == [2 * {concurrency}]
    """)


def test_a_source_a_function_and_a_generator_may_be_async(backend):
    backend.run("""
        import asyncio

        async def images():
            for level in (10, 20):
                await asyncio.sleep(0)
                yield np.full((48, 64, 3), level, np.uint8)

        class Waiting(pyml.Source):
            was_closed = False
            async def frames(self):
                try:
                    async for image in images():
                        yield image
                    await asyncio.Event().wait()
                finally:
                    self.was_closed = True

        async def twice(frame):
            yield frame.array + 1
            await asyncio.sleep(0)
            yield frame.array + 2

        frames = Pipeline("$images ! $twice concurrency=2", images=images(), twice=twice)
        assert [frame.array.max() for frame in frames] == [11, 12, 21, 22]
        source = Waiting()
        with Pipeline("$source", source=source) as pipeline:
            assert [next(pipeline).array.max() for _ in range(2)] == [10, 20]
        assert source.was_closed
        with raises("concurrency", "async def process"):
            Pipeline(CLIP + " ! $plain concurrency=2", plain=print).run()
    """)


def test_the_harness_awaits_hooks_even_under_a_running_loop():
    def logged(hook):
        return functools.wraps(hook)(lambda *arguments: hook(*arguments))

    class Meeting(pyml.Transform):
        def start(self):
            self.all = threading.Barrier(20)

        @logged
        async def process(self, frame):
            await asyncio.to_thread(self.all.wait, 30)
            frame.array += 1

        async def drain(self):
            return np.full((4, 4, 3), 99, np.uint8)

    async def main():
        with Harness(Meeting, concurrency=20) as meeting:
            frames = meeting.push(*(np.full((4, 4, 3), level, np.uint8) for level in range(20)))
            return [frame.array.max() for frame in frames + meeting.drain()]

    assert asyncio.run(main()) == [*range(1, 21), 99]
