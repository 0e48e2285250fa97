"""The frames of a line's open end."""

import pytest

from tests.harness import subject


@pytest.mark.smoke
def test_a_loop_gets_every_frame_with_its_analytics_and_may_keep_it(backend):
    backend.run("""
        import pathlib, sys
        def maps():
            return pathlib.Path("/proc/self/maps").read_text()
        assert "libgst" not in maps() and "libpyml_g2g" not in maps()

        addresses = []
        class Detector(pyml.Transform):
            threshold = pyml.Property(0.1)
            def process(self, frame):
                addresses.append(frame.array.ctypes.data)
                frame.add_detection("thing", number(frame), 2, 8, 8, self.threshold)

        line = "filesrc location=$path ! decodebin ! $detect"
        with Pipeline(line, path="clip.mp4", detect=Detector(threshold=0.5)) as pipeline:
            frames = list(pipeline)
        assert [number(frame) for frame in frames] == list(range(50))
        assert [frame.stream_time for frame in frames] == [n * 40_000_000 for n in range(50)]
        boxes = [(box.x, box.score) for frame in frames for box in frame.detections]
        assert boxes == [(n, 0.5) for n in range(50)]
        assert [frame.array.ctypes.data for frame in frames] == addresses
        assert frames[0].array.shape == (48, 64, 3) and not frames[0].array.flags.writeable
        assert pipeline.stats()["detect"]["frames"] == 50
        assert "gi" not in sys.modules
        assert ("libgstreamer" in maps(), "libpyml_g2g" in maps()) == (BACKEND == "gst", BACKEND == "g2g")
    """)


def test_format_chooses_what_the_loop_gets(backend):
    backend.run("""
        def first(line, **options):
            return next(iter(Pipeline(line, **options)))

        assert first(CLIP, format="bgra").array.shape == (48, 64, 4)
        assert first(CLIP, format="GRAY8").format == "GRAY8"
        assert first(CLIP, format=None).format in ("I420", "NV12")
        assert first(CLIP + " ! videoconvert ! video/x-raw,format=RGBA").format == "RGBA"
        assert first(CLIP + " ! videoscale ! video/x-raw,width=32,height=24").array.shape == (24, 32, 3)
        assert first("audiotestsrc").array.ndim == 2
        assert first("audiotestsrc", format="F32LE").array.dtype == np.float32

        class Teller(pyml.Transform):
            OUTPUT_CAPS = "text/x-raw,format=utf8"
            def process(self, frame):
                return f"frame {number(frame)}"
        assert first(CLIP + " ! $teller ! queue", teller=Teller).text == "frame 0"

        with raises("format is None or one of", "RGB"):
            Pipeline(CLIP, format="JPEG")
        with raises("no open end"):
            iter(Pipeline(CLIP + " ! fakesink"))
        with raises("open ends", "fakesink"):
            Pipeline(ENDLESS + " ! tee name=t ! queue t. ! queue")
    """)


@pytest.mark.parametrize("backend", ["gst"], indirect=True)
def test_a_link_that_fails_gives_the_cause_that_gst_launch_gives(backend):
    backend.write("rgb.py", subject("pyml"))
    backend.run("""
        # The first decoder's pad is refused as it is linked, and the second's caps afterwards.
        for source in f"{CLIP} ! vp8enc ! decodebin", CLIP:
            with raises("Subject takes video/x-raw,format=RGB", "videoconvert"):
                Pipeline(f"{source} ! pyelement module=rgb.py ! fakesink").run()
        waiting = "appsrc ! decodebin ! pyelement module=rgb.py ! fakesink"
        with raises("no stream that the next element takes", "audioconvert0", "video/x-raw"):
            Pipeline(f"{waiting} {CLIP} ! vp8enc ! decodebin ! audioconvert ! fakesink").run()
    """)


def test_a_named_demuxer_may_give_any_codec(backend):
    backend.run("""
        line = "filesrc location=clip.mkv ! matroskademux ! avdec_h264 ! videoconvert ! $nothing"
        class Nothing(pyml.Transform):
            def process(self, frame): ...
        assert [number(frame) for frame in Pipeline(line, nothing=Nothing)] == list(range(50))
    """)


def test_the_open_end_may_be_in_any_branch(backend):
    backend.run("""
        line = f"{CLIP} ! tee name=t ! queue t. ! queue ! {TO_MP4}"
        assert [number(frame) for frame in Pipeline(line)] == list(range(50))
    """)
    assert backend.frames_in("out.mp4") == 50


def test_the_loop_gets_each_stream_of_a_muxer(backend):
    backend.run("""
        def mark(frame):
            frame.add_classification(f"stream {frame.stream}")
        line = f"pyml_streammux name=m ! $mark {CLIP} ! m.sink_0 {CLIP} ! m.sink_1"
        seen = [(f.classifications[0].label, f.stream, number(f)) for f in Pipeline(line, mark=mark)]
        assert sorted(seen) == [(f"stream {s}", s, n) for s in (0, 1) for n in range(50)]
    """)


def test_a_slow_loop_holds_a_file_back(backend):
    backend.run("""
        seen = []
        with Pipeline("filesrc location=long.mp4 ! decodebin ! $count", count=lambda f: seen.append(1)) as p:
            for taken, frame in zip(range(20), p):
                time.sleep(0.01)
                assert number(frame) == taken and len(seen) < taken + 20
    """)


def test_a_slow_loop_gets_a_cameras_newest_frame(backend):
    backend.run("""
        made = []
        with Pipeline(CAMERA + " ! $note", note=lambda frame: made.append(frame.pts)) as pipeline:
            for _ in range(3):
                next(pipeline)
                count = len(made)
                until(lambda: len(made) >= count + 10 and pipeline.stats()["pyml-loop"]["frames"] >= count + 8)
                time.sleep(0.02)
                assert next(pipeline).pts >= made[count + 7]
            assert pipeline.stats()["pyml-loop"]["drops"] >= 20
    """)


@pytest.mark.parametrize("clip", ["clip.mp4", "clip.mkv"])
def test_a_seek_gives_the_first_frame_from_that_time_next(backend, clip):
    backend.run(f"""
        line = "filesrc location={clip} ! decodebin ! $nothing"
        with Pipeline(line, nothing=lambda frame: None) as pipeline:
            pipeline.seek(1)
            assert number(next(pipeline)) == 25
            for seconds, wanted in [(0.2, 5), (1.96, 49), (0, 0), (1.5, 38)]:
                pipeline.seek(seconds)
                assert number(next(pipeline)) == wanted, seconds
            pipeline.seek(0.4)
            pipeline.seek(1.8)
            assert [number(frame) for frame in pipeline] == [45, 46, 47, 48, 49]
            with raises("has ended"):
                pipeline.seek(0)
        with Pipeline(CAMERA) as camera:
            with raises("cannot seek"):
                camera.seek(1)
            with raises("cannot seek to -1"):
                camera.seek(-1)
            next(camera)
    """)


def test_a_seek_to_the_start_skips_the_rest_of_the_file(backend):
    backend.run("""
        seen = []
        line = "filesrc location=plain.mp4 ! decodebin ! $count"
        with Pipeline(line, count=lambda frame: seen.append(frame.pts)) as pipeline:
            for _ in range(2):
                frames = [next(pipeline) for _ in range(5)]
                assert [number(frame) for frame in frames] == [0, 1, 2, 3, 4]
                assert frames[0].stream_time < 1000
                pipeline.seek(0)
        assert len(seen) < 500
    """)


def test_async_for_lets_other_tasks_run(backend):
    backend.run("""
        import asyncio

        async def numbers(gate):
            def wait(frame):
                assert gate.wait(30)
            return [number(frame) async for frame in Pipeline(CLIP + " ! $wait", wait=wait)]

        async def main():
            gate = threading.Event()
            loops = asyncio.gather(numbers(gate), numbers(gate))
            await asyncio.sleep(0.2)
            gate.set()
            assert await loops == [list(range(50))] * 2
            async with Pipeline(f"{ENDLESS} ! tee name=t ! queue ! {TO_MP4} t. ! queue") as pipeline:
                async for frame in pipeline:
                    if frame.pts > 300_000_000:
                        break

        asyncio.run(main())
    """)
    assert backend.frames_in("out.mp4") >= 10


@pytest.mark.parametrize("way", ["break", "asyncio.current_task().cancel()"])
def test_leaving_a_bare_async_for_finishes_the_file_at_once(backend, way):
    backend.run(f"""
        import asyncio, contextlib

        async def main():
            pipeline = Pipeline(f"{{ENDLESS}} ! tee name=t ! queue ! {{TO_MP4}} t. ! queue")
            with contextlib.suppress(asyncio.CancelledError):
                async for frame in pipeline:
                    if frame.pts > 300_000_000:
                        {way}
            os._exit(0)

        asyncio.run(main())
    """)
    assert backend.frames_in("out.mp4") >= 10


def test_an_async_iterable_runs_on_the_event_loop_that_awaits_its_pipeline(backend):
    backend.run("""
        import asyncio

        images = [np.full((48, 64, 3), 5 * n, np.uint8) for n in range(5)]

        async def plain():
            for image in images:
                yield image

        async def queued(taken):
            queue = asyncio.Queue()
            for n, image in enumerate(images, 1):
                loop.call_later(0.02 * n, queue.put_nowait, image)
            assert asyncio.get_running_loop() is loop
            for _ in images:
                yield await queue.get()
            taken.set()
            await queue.get()

        async def main():
            global loop
            loop = asyncio.get_running_loop()
            line = "$images name=first ! $same"
            async for frame in Pipeline(line, images=queued(asyncio.Event()), same=lambda _: None):
                # One that blocks the event loop must not need it.
                assert len(list(Pipeline("$images", images=plain()))) == 5
                if number(frame) == 4:
                    break
            Pipeline("$images ! fakesink", images=plain()).run()
            async with Pipeline("$images", images=plain()) as pipeline:
                assert len(list(pipeline)) == 5
            assert len([frame async for frame in Pipeline("$images", images=plain())]) == 5
            taken = asyncio.Event()
            async with Pipeline(f"$images ! {TO_MP4}", images=queued(taken)):
                await taken.wait()

        asyncio.run(asyncio.wait_for(main(), 30))
    """)
    assert backend.frames_in("out.mp4") == 5


def test_messages_and_properties_reach_their_places(backend):
    backend.run("""
        class Poster(pyml.Transform):
            level = pyml.Property(1, maximum=9)
            def process(self, frame):
                frame.add_classification(str(self.level))
                self.post("seen", number=number(frame), raw=b"\\\\0", nothing=None)
            def stop(self):
                self.post("stopped")

        posted = [("seen", {"number": n, "raw": b"\\\\0", "nothing": None}) for n in range(50)]
        messages = list(Pipeline(CLIP + " ! $poster ! fakesink", poster=Poster).messages())
        assert messages == [*posted, ("stopped", {})]
        assert (messages[0].element, messages[0].name) == ("poster", "seen")

        line = CLIP + " ! videoflip name=flip ! $poster level=2"
        with Pipeline(line, poster=Poster) as pipeline:
            assert next(pipeline).classifications[0].label == "2"
            assert pipeline.messages()[0] == posted[0]
            pipeline.set("poster", level=3)
            pipeline.set("flip", method="clockwise")
            with raises("poster", "level", "9"):
                pipeline.set("poster", level=10)
            with raises("poster", "levle", "level"):
                pipeline.set("poster", levle=1)
            with raises("flip", "colour"):
                pipeline.set("flip", colour=1)
            with raises("no element", "postre", "poster"):
                pipeline.set("postre", level=1)
            time.sleep(0.01)
            last = [frame for frame in pipeline if not time.sleep(0.001)][-1]
            assert (last.classifications[0].label, last.width) == ("3", 48)
    """)


def test_a_file_is_written_from_the_time_that_was_sought_first(backend):
    backend.run("""
        seen = []
        pipeline = Pipeline(f"{CLIP} ! $look interval=5 ! {TO_MP4}", look=lambda f: seen.append(number(f)))
        pipeline.seek(1.2)
        pipeline.run()
        assert seen[-4:] == [30, 35, 40, 45]
    """)
    assert backend.frames_in("out.mp4") == 20
