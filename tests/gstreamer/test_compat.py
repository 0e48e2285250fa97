"""Faults in other programs that `compat/` works around, and that no other test shows."""

import json
import os
import resource
import socket

import pytest

from tests.harness import subject

ONE_CORE = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]
on_g2g = pytest.mark.parametrize("backend", ["g2g"], indirect=True)


@pytest.mark.parametrize("sink", ["pyml_metasink", "pyml_embeddingsink"])
def test_gst_launch_ends_behind_a_sink_that_does_not_preroll(gst, sink):
    gst.run("videotestsrc num-buffers=3 ! jpegenc ! avimux ! filesink location=in.avi")
    # It is decodebin's thread that completes the preroll. On one core, gst-launch preempts it.
    command = gst.command(f"filesrc location=in.avi ! decodebin ! {sink} location=out")
    for _ in range(15):
        gst.execute([*ONE_CORE, *command], 20)


def test_gst_launch_ends_after_an_error_that_comes_before_its_main_loop(gst):
    frame = {"frame_index": 0, "objects": [{"type": "classification"}]}
    gst.write("meta.json", json.dumps({"frames": [frame]}))
    # The buffers are empty, so the overlay fails at once.
    caps = "video/x-raw,format=RGB,width=8,height=8,framerate=1/1"
    command = gst.command(f"fakesrc ! {caps} ! pyml_overlay meta-path=meta.json ! fakesink")
    for _ in range(15):
        assert "does not hold an image" in gst.finish(gst.start([*ONE_CORE, *command]), 20).stderr


def test_a_warning_is_printed_when_gst_launch_is_quiet(gst):
    gst.write("subject.py", subject("pyml", "1 / (self.count - 1)"))
    line = "videotestsrc num-buffers=2 ! pyelement name=it module=subject.py on-error=drop"
    assert "WARNING: it: " in gst.run(f"{line} ! fakesink").stderr


@pytest.mark.new_gstreamer
def test_a_mask_with_tight_rows_and_a_stale_stride_is_read(gst):
    gst.write("read.py", subject("pyml", "say(frame.detections[0].mask.tolist())"))
    line = (
        "videotestsrc num-buffers=1 ! video/x-raw,format=RGB ! identity name=detect "
        "! pyelement module=read.py ! fakesink"
    )
    source = f"""
        from metakit import *
        def detect(buffer):
            car = add_box(buffer, "car", 0, 0, 40, 20, 0.5)
            image = Gst.Buffer.new_wrapped(bytes([3, 0, 0, 3]).ljust(32, bytes(1)))
            gray, stride = GstVideo.VideoFormat.GRAY8, [8, 0, 0, 0]
            GstVideo.buffer_add_video_meta_full(image, 0, gray, 2, 2, 1, [0] * 4, stride)
            _, mask = relations(buffer).add_segmentation_mtd(image, 1, [0, 3], 0, 0, 40, 20)
            relate(buffer, car, mask)
        run({line!r}, detect=detect)
    """
    assert gst.application(source).said == [[[255, 0], [0, 255]]]


@on_g2g
def test_g2g_threads_that_share_a_core_do_not_spin(backend):
    line = "videotestsrc num-buffers=5000 width=16 height=16 ! identity ! identity ! fakesink"
    before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
    backend.execute([*ONE_CORE, "pyml-g2g", "-q", "--threads", line])
    # Processor time, which load does not stretch. It is 0.1 s, and 7 s or more if they spin.
    assert resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - before < 1.5


@on_g2g
def test_g2gs_vp8_encoder_starts_no_threads(backend):
    counter = """
        from kit import *
        class Count(pyml.Sink):
            INPUT_CAPS = "ANY"
            def process(self, frame): say(len(os.listdir("/proc/self/task")))
    """
    backend.write("count.py", counter)
    line = "videotestsrc num-buffers=40 ! videoconvert ! {} ! pysink module=count.py"
    with_vp8, with_jpeg = (backend.run(line.format(it)).said[2] for it in ("vp8enc", "jpegenc"))
    assert with_vp8 <= with_jpeg


@on_g2g
def test_g2g_tries_the_first_wayland_display_when_none_is_named(backend):
    line = "videotestsrc num-buffers=1 ! videoconvert ! waylandsink"
    with socket.socket(socket.AF_UNIX) as display:
        display.bind(str(backend.folder / "wayland-0"))
        display.listen()
        display.settimeout(20)
        variables = {"WAYLAND_DISPLAY": None, "WAYLAND_SOCKET": None}
        process = backend.start(["pyml-g2g", line], XDG_RUNTIME_DIR=backend.folder, **variables)
        try:
            display.accept()[0].close()
        finally:
            backend.finish(process)


def test_gst_launch_ends_if_a_file_lacks_a_stream(gst):
    gst.run("videotestsrc num-buffers=3 ! jpegenc ! qtmux ! filesink location=in.mov")
    line = (
        "filesrc location=in.mov ! qtdemux name=d d.video_0 ! queue ! jpegdec ! pyml_metasink "
        "d.audio_0 ! queue ! fakesink"
    )
    result = gst.finish(gst.start(gst.command(line)))
    assert result.status > 0 and "It has video_0 (image/jpeg)" in result.stderr, result
