"""Frames that upstream writes where worker processes read them."""

import pytest

from tests.harness import subject

COUNT = 12
BALL = f"videotestsrc pattern=ball num-buffers={COUNT}"
# Its rows are padded in RGB.
SOURCE = f"{BALL} ! video/x-raw,format=RGB,width=162,height=90"
WORKER = "pyelement name=e module=subject.py executor=process"
READS = "WRITES_PIXELS = False"
SAY = "say(checksum(*planes()))"
INVERT = "for plane in planes(): plane ^= 255"


def copies(gst, line):
    """What the classes said, and the copies that the element `e` counts."""
    *said, count = gst.application(f"""
        pipeline = play({line!r})
        finish(pipeline)
        say(pipeline.get_by_name("e").get_property("hook-stats").get_value("copies"))
    """).said
    return said, count


def compare_with_a_thread(gst, line):
    """Checks what the classes say, and the files that `line` writes. Returns the count of copies."""

    def run(line):
        said, count = copies(gst, line)
        files = {path.name: path.read_bytes() for path in gst.folder.glob("*.raw")}
        assert said or files
        return sorted(said), files, count

    *expected, _ = run(line.replace("executor=process", "executor=thread"))
    *results, count = run(line)
    assert results == expected
    return count


@pytest.fixture
def clip(gst):
    video = f"{BALL} ! video/x-raw,format=I420,width=322,height=180"
    gst.run(f"{video} ! x264enc bframes=2 ! matroskamux ! filesink location=in.mkv")
    return "filesrc location=in.mkv ! matroskademux ! avdec_h264"


# The padding of a row is whatever the memory held, so files have a format with none.
OUT = "videoconvert ! video/x-raw,format=RGBA ! filesink location=out.raw"


@pytest.mark.parametrize(
    "upstream", [SOURCE, f"{BALL} ! video/x-raw,format=NV12 ! videoconvert ! queue"]
)
@pytest.mark.parametrize("settings", ["", "workers=2"])
def test_a_class_draws_with_no_copy(gst, upstream, settings):
    gst.write("subject.py", subject("pyml", f"{SAY}\n{INVERT}"))
    assert compare_with_a_thread(gst, f"{upstream} ! {WORKER} {settings} ! {OUT}") == 0


def test_padded_rows_are_packed_for_a_g2g_class(gst):
    gst.write("subject.py", subject("g2g", f"{SAY}\n{INVERT}"))
    assert compare_with_a_thread(gst, f"{SOURCE} ! {WORKER} ! {OUT}") == 2 * COUNT


def test_a_decoder_s_frames_are_read_in_place(gst, clip):
    gst.write("subject.py", subject("pyml", SAY, format="I420", members=READS))
    assert compare_with_a_thread(gst, f"{clip} ! pyml_motion ! {WORKER} ! {OUT}") == 0


def test_a_decoder_s_reference_frames_are_not_drawn_on(gst, clip):
    gst.write("subject.py", subject("pyml", INVERT, format="I420"))
    assert 0 < compare_with_a_thread(gst, f"{clip} ! {WORKER} ! {OUT}") <= COUNT


@pytest.mark.parametrize(
    "line",
    [
        f"{SOURCE} ! pysink name=e module=subject.py class=Sink executor=process max-batch=3",
        f"{SOURCE} ! {WORKER} class=Reader ! pysink module=subject.py class=Sink executor=process",
        f"{SOURCE} ! m. {SOURCE} ! m. pyml_streammux name=m ! pyml_motion "
        f"! {WORKER} class=Reader ! fakesink",
        f"{SOURCE} ! e. {SOURCE} ! e. "
        "pyaggregator name=e module=subject.py class=Reader executor=process ! fakesink",
        f"{SOURCE} ! {WORKER} class=Converter ! fakesink",
    ],
    ids=["sink", "two elements", "muxer", "aggregator", "converter"],
)
def test_every_kind_of_element_gets_frames_in_place(gst, line):
    gst.write(
        "subject.py",
        """
        from kit import *

        class Reader(pyml.Transform):
            WRITES_PIXELS = False
            def process_batch(self, frames):
                for frame in frames:
                    say(checksum(frame.array))

        class Sink(pyml.Sink):
            WRITES_PIXELS = False
            process_batch = Reader.process_batch

        class Converter(pyml.Transform):
            OUTPUT_CAPS = "text/x-raw,format=utf8"
            def process(self, frame):
                frame.array[0] = 1
                say(checksum(frame.array))
                return pyml.DROP
        """,
    )
    assert compare_with_a_thread(gst, line) == 0


def test_frames_are_copied_where_upstream_has_its_own_memory(gst):
    gst.write("subject.py", subject("pyml", INVERT))
    line = f"{SOURCE} ! identity drop-allocation=true ! {WORKER} ! {OUT}"
    assert compare_with_a_thread(gst, line) == 2 * COUNT


def other_branch(gst):
    """A tee takes no pool, so an element ahead of it has the frames put in shared memory."""
    gst.write("other.py", subject("pyml", SAY, members=READS))
    gst.write("first.py", subject("pyml", members=READS))
    expected = gst.run(f"{SOURCE} ! pyelement module=other.py ! fakesink").said
    # The other branch reads only once the worker has finished with all frames.
    gst.write("other.py", subject("pyml", f"wait_for('done')\n{SAY}", members=READS))
    line = (
        f"{SOURCE} ! pyelement module=first.py executor=process ! tee name=t "
        "t. ! queue ! pyelement module=other.py ! fakesink async=false t. ! queue"
    )
    return line, expected


@pytest.mark.parametrize(
    ("members", "body"),
    [
        ("", INVERT),
        ("", f"{INVERT}\nif frame.pts % 10 == 3: os.abort()"),
        (READS, "if frame.pts % 10 == 3: ctypes.memset(frame.array.ctypes.data, 7, 999)"),
    ],
    ids=["draws", "draws and crashes", "writes to a read-only frame"],
)
def test_another_branch_keeps_its_frames(gst, members, body):
    line, expected = other_branch(gst)
    source = subject("pyml", body, members=members, top="import ctypes", end="touch('done')")
    gst.write("subject.py", source)
    rest = f"{WORKER} on-error=drop ! fakesink async=false"
    assert gst.run(f"{line} ! {rest}").said == expected


@pytest.mark.parametrize("members", ["", READS], ids=["writes", "reads"])
def test_a_kept_frame_is_not_used_again_nor_shared_with_downstream(gst, members):
    body = f"""
        self.kept.append(frame.array)
        if {not members} and self.count > 1:
            self.kept[-2][:5] = 9
    """
    end = "say([checksum(kept) for kept in self.kept])"
    gst.write("subject.py", subject("pyml", body, members=members, start="self.kept = []", end=end))
    gst.write("invert.py", subject("pyml", INVERT))
    line = f"{SOURCE} ! {WORKER} ! queue min-threshold-buffers=3 ! pyelement module=invert.py"
    compare_with_a_thread(gst, f"{line} ! {OUT}")


@pytest.mark.parametrize("failure", ["os.abort()", "1 / 0"])
def test_a_batch_that_fails_is_tried_again_on_the_frames_as_they_were(gst, failure):
    source = """
        from kit import *

        class Subject(pyml.Transform):
            def process_batch(self, frames):
                for frame in frames:
                    frame.array[...] ^= 255
                    if frame.pts == 200_000_000:
                        {}
    """
    line = f"{SOURCE} ! {WORKER} max-batch=4 max-batch-wait=9000 on-error=drop ! {OUT}"
    gst.write("subject.py", source.format("return [pyml.DROP]"))
    gst.run(line.replace("max-batch=4", ""))
    expected = (gst.folder / "out.raw").read_bytes()
    gst.write("subject.py", source.format(failure))
    gst.run(line)
    assert (gst.folder / "out.raw").read_bytes() == expected


def test_downstream_may_hold_any_number_of_frames(gst):
    gst.write("subject.py", subject("pyml", INVERT))
    source = SOURCE.replace(f"={COUNT}", "=1500")
    queue = "queue min-threshold-buffers=1200 max-size-buffers=0 max-size-time=0 max-size-bytes=0"
    assert copies(gst, f"{source} ! {WORKER} ! {queue} ! fakesink async=false")[1] == 0


def test_memory_and_descriptors_stay_flat_as_the_size_changes(gst):
    body = """
        assert frame.array.shape[1] == width and (frame.array == (255, 0, 0)).all()
        frame.array[...] = 0
        maps = open("/proc/self/maps").read().count("pyml-pool")
        self.post("frame", width=width, maps=maps)
    """
    gst.write("subject.py", subject("pyml", body))
    *rounds, count, left = gst.application(f"""
        import contextlib, glob, os
        def pool_bytes():
            for path in glob.glob("/proc/self/fd/*"):
                with contextlib.suppress(FileNotFoundError):
                    if "pyml-pool" in os.readlink(path):
                        yield os.stat(path).st_size
        pipeline = play("videotestsrc pattern=red ! capsfilter name=size ! {WORKER} ! fakesink")
        for width in range(200, 320, 3):
            caps = Gst.Caps.from_string(f"video/x-raw,width={{width}},height=60")
            pipeline.get_by_name("size").set_property("caps", caps)
            kinds, seen = Gst.MessageType.ELEMENT | Gst.MessageType.ERROR, 0
            while seen < 5:
                fields = pipeline.get_bus().timed_pop_filtered(30 * Gst.SECOND, kinds).get_structure()
                assert fields.has_field("width"), fields.to_string()
                seen += fields.get_value("width") == width
            say(len(os.listdir("/proc/self/fd")), sum(pool_bytes()), fields.get_value("maps"))
        say(pipeline.get_by_name("e").get_property("hook-stats").get_value("copies"))
        pipeline.set_state(Gst.State.NULL)
        del pipeline
        say(list(pool_bytes()))
    """).said
    descriptors, sizes, maps = zip(*rounds, strict=True)
    assert len(set(descriptors)) == 1 and 0 < max(sizes) < 2 * 2**20 and 0 < max(maps) < 16
    assert count == 0 and left == []
