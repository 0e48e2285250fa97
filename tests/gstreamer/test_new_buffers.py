"""What a class writes or returns is described to downstream as it is."""

import pytest

from tests.harness import subject

HOST = "pyelement module=subject.py"
INTERLACED = (
    "videotestsrc num-buffers=2 ! video/x-raw,format=I420 "
    "! interlace field-pattern=1:1 top-field-first=true ! videoconvert"
)


def last_sample(line):
    """The start of an application that has the `caps` and `buffer` at the end of a pipeline."""
    return f"""
        pipeline = Gst.parse_launch("{line} ! fakesink name=end enable-last-sample=true")
        finish(pipeline, stop=False)
        sample = pipeline.get_by_name("end").get_property("last-sample")
        caps, buffer = sample.get_caps().to_string(), sample.get_buffer()
        pipeline.set_state(Gst.State.NULL)
    """


def test_audio_that_is_written_over_silence_is_no_gap(gst):
    gst.write("subject.py", subject("pyml", "frame.array[...] = 9", format=None))
    line = f"audiotestsrc wave=silence num-buffers=2 ! {HOST} input-caps=audio/x-raw"
    program = last_sample(line) + "    say(buffer.has_flags(Gst.BufferFlags.GAP))"
    assert gst.application(program).said == [False]


@pytest.mark.parametrize("members", ["", "OUTPUT_CAPS = 'video/x-raw,format=BGR'"])
@pytest.mark.parametrize("result", ["frame.array.copy()", "pyml.Output(frame.array + 1, pts=7)"])
def test_a_returned_image_is_interlaced_as_its_input(gst, members, result):
    gst.write("subject.py", subject("pyml", f"return {result}", members=members))
    report = "    say(caps, buffer.mini_object.flags & GstVideo.VideoBufferFlags.TFF > 0)"
    [[caps, is_top_first]] = gst.application(last_sample(f"{INTERLACED} ! {HOST}") + report).said
    assert "interlace-mode=(string)interleaved" in caps and is_top_first


@pytest.mark.parametrize("members", ["", "OUTPUT_CAPS = 'video/x-raw,format=YV12'"])
def test_untagged_video_keeps_its_colours_at_another_size(gst, members):
    body = "return tuple(plane[::2, ::2] for plane in frame.planes)"
    gst.write("subject.py", subject("pyml", body, format="I420", members=members))
    line = f"videotestsrc num-buffers=1 ! video/x-raw,width=64,height=720 ! {HOST}"
    [caps] = gst.application(last_sample(line) + "    say(caps)").said
    assert "colorimetry=(string)bt709" in caps and "height=(int)360" in caps


@pytest.mark.parametrize("channels", [3, 6, 8])
def test_a_sources_channels_can_be_mixed_down(gst, channels):
    source = f"""
        from kit import *
        class Microphones(pyml.Source):
            OUTPUT_CAPS = "audio/x-raw,format=S16LE,channels={channels}"
            def frames(self):
                yield np.ones((160, {channels}), "i2")
    """
    gst.write("subject.py", source)
    stereo = "audioconvert ! audio/x-raw,channels=2 ! pysink module=kit class=Audio"
    assert gst.run(f"pysrc module=subject.py ! {stereo}").said[0][0] == 160


def test_a_source_asks_for_no_pool_before_it_has_caps(gst):
    line = "pysrc module=kit class=Paused num-buffers=2 ! fakevideosink sync=false"
    assert gst.run(line).stderr == ""


def test_tight_rows_are_told_the_stride_that_they_need(gst):
    (gst.folder / "in.raw").write_bytes(bytes(322 * 3 * 4))
    caps = "video/x-raw,format=RGB,width=322,height=4,framerate=0/1"
    gst.write("subject.py", subject("pyml"))
    gst.fail(f"filesrc location=in.raw ! {caps} ! {HOST} ! fakesink", "3872 bytes", "968", "pad")


def test_a_decoder_that_cannot_be_linked_says_why(gst):
    gst.run("audiotestsrc num-buffers=5 ! audioconvert ! avenc_aac ! mp4mux ! filesink location=a")
    gst.write("subject.py", subject("pyml", format=None))
    line = f"filesrc location=a ! decodebin ! queue ! {HOST} input-caps=audio/x-raw ! fakesink"
    gst.fail(line, "non-interleaved", "audioconvert")


def test_a_posted_value_arrives_whole(gst):
    body = "self.post('a', box=[10, 30.5], row=['cat', 1, [2]], counts={'traffic light': 2**63})"
    gst.write("subject.py", subject("pyml", body))
    program = f"""
        messages = finish(play("videotestsrc num-buffers=1 ! {HOST} ! fakesink"))
        [posted] = [m.get_structure() for m in messages if m.type == Gst.MessageType.ELEMENT]
        say(posted.to_string(), posted.get_value("counts").get_value("traffic light"))
    """
    [[text, count]] = gst.application(program).said
    assert "box=(double)< 10, 30.5 >" in text and count == 2**63
    assert "row=(GValueArray)<" in text and all(item in text for item in ("cat, ", "1, <", "2 > >"))


def test_a_posted_list_with_none_can_be_printed(gst):
    gst.write("subject.py", subject("pyml", "self.post('a', v=[None, 1], w=['a', None], x=[None])"))
    line = f"gst-launch-1.0 -m videotestsrc num-buffers=1 ! {HOST} ! fakesink"
    [posted] = [it for it in gst.execute(line.split()).stdout.splitlines() if "): a, v=" in it]
    assert posted.count("NULL") == 3
