"""Real containers, decoders and encoders round a class."""

import pytest

from tests.harness import PROBE, subject

DECODE = "filesrc location=in.mp4 ! decodebin ! videoconvert"
ENCODE = "videoconvert ! video/x-raw,format=I420 ! x264enc key-int-max=10 ! mp4mux ! filesink location={}"
HOST = "pyelement module=subject.py"


@pytest.fixture
def clip(gst):
    gst.run(
        f"videotestsrc num-buffers=30 ! video/x-raw,width=64,height=48 ! {ENCODE.format('in.mp4')}"
    )
    return gst


def frames_in(runner, name):
    return runner.run(f"filesrc location={name} ! decodebin ! {PROBE}").said


@pytest.mark.parametrize(
    "parts",
    [
        {
            "start": "self.held = []",
            "body": "self.held.append(frame.array)\nreturn self.held.pop(0) if self.count > 5 else []",
            "end": "return self.held",
        },
        {"body": "return pyml.Output(frame, pts=2 * frame.pts)"},
    ],
    ids=["delay", "slow motion"],
)
def test_results_past_the_end_of_the_file_are_kept(clip, parts):
    clip.write("subject.py", subject("pyml", **parts))
    clip.run(f"{DECODE} ! {HOST} ! {ENCODE.format('out.mp4')}")
    assert len(frames_in(clip, "out.mp4")) == 30


@pytest.mark.parametrize("source", [DECODE, "videotestsrc num-buffers=0"])
def test_a_summary_arrives_at_the_end(clip, source):
    members = "OUTPUT_CAPS = 'text/x-raw,format=utf8'"
    clip.write("subject.py", subject("pyml", members=members, end="return f'{self.count} frames'"))
    assert clip.run(f"{source} ! {HOST} ! fdsink").stdout == f"{30 * (source == DECODE)} frames"


def test_a_summary_with_nowhere_to_go_is_an_error(gst):
    members = "OUTPUT_CAPS = 'text/x-raw,format=utf8'"
    gst.write("subject.py", subject("pyml", members=members, end="return 'summary'"))
    gst.fail(
        f"videotestsrc num-buffers=2 ! tee name=t t.src_0 ! {HOST} t.src_1 ! fakesink", "not linked"
    )


def test_coded_frames_keep_their_order_and_flags(clip):
    members = "INPUT_CAPS = 'video/x-h264'"
    clip.write("subject.py", subject("pyml", "return frame.array.tobytes()", members=members))
    line = "filesrc location=in.mp4 ! qtdemux ! {} ! fakesink silent=false"

    def described(element):
        lines = clip.execute(["gst-launch-1.0", "-v", *line.format(element).split()]).stdout
        chained = [line for line in lines.splitlines() if "chain" in line]
        return [
            (line.split("bytes,")[1].split(", offset")[0], "delta-unit" in line) for line in chained
        ]

    assert described(HOST) == described("identity") and len(described(HOST)) == 30


def test_a_file_s_type_can_still_be_found_after_a_class(clip):
    clip.run("videotestsrc num-buffers=3 ! jpegenc ! matroskamux ! filesink location=in.mkv")
    clip.write("subject.py", subject("pyml", members="INPUT_CAPS = 'ANY'"))
    assert len(clip.run(f"filesrc location=in.mkv ! {HOST} ! decodebin ! {PROBE}").said) == 3
