"""Video metas, pools and allocation."""

import pytest

from tests.harness import subject

STRIDED = """
    from tests.harness import pictures
    frames = pictures.random("NV12", 321, 241)
    pipeline = play(
        "appsrc name=in caps=video/x-raw,format=NV12,width=321,height=241,framerate=1/1 format=time "
        "! pyelement module=invert.py ! {} ! filesink location=out.raw"
    )
    source, gap = pipeline.get_by_name("in"), 512 * 250 + 64
    for luma, chroma in frames:
        memory = np.full(gap + 512 * 121, 0xAA, "u1")
        memory[: 512 * 241].reshape(241, 512)[:, :321] = luma
        memory[gap:].reshape(121, 512)[:, :322] = chroma.reshape(121, 322)
        buffer = Gst.Buffer.new_wrapped(memory.tobytes())
        GstVideo.buffer_add_video_meta_full(
            buffer, 0, GstVideo.VideoFormat.NV12, 321, 241, 2, [0, gap, 0, 0], [512, 512, 0, 0]
        )
        source.emit("push-buffer", buffer)
    source.emit("end-of-stream")
    finish(pipeline)
    inverted = [[~plane for plane in planes] for planes in frames]
    pictures.assert_equal(pictures.unpack(open("out.raw", "rb").read(), "NV12", 321, 241, 4), inverted)
    say([checksum(*planes) for planes in frames])
"""


@pytest.mark.parametrize("downstream", ["identity", "pyelement module=idle.py"])
def test_a_video_meta_s_stride_and_gap_are_followed(gst, convention, downstream):
    body = "say(checksum(*planes()))\nfor plane in planes(): plane[...] = ~plane"
    gst.write("invert.py", subject(convention, body, format="NV12"))
    gst.write("idle.py", subject("pyml", format="NV12"))
    *seen, expected = gst.application(STRIDED.format(downstream)).said
    assert seen == expected


def test_a_buffer_too_short_for_its_caps_is_an_error(gst, convention):
    gst.write("subject.py", subject(convention))
    caps = "video/x-raw,format=RGB,width=64,height=64,framerate=1/1"
    line = f"fakesrc sizetype=fixed sizemax=100 ! {caps} ! pyelement module=subject.py ! fakesink"
    gst.fail(line, "a buffer of 100 bytes does not hold an image")


@pytest.mark.parametrize(
    "host", ["pyelement module=subject.py ! fakesink", "pysink module=subject.py"]
)
def test_upstream_is_told_that_it_may_pad(gst, convention, host):
    gst.write("subject.py", subject(convention))
    program = f"""
        pipeline = play("videotestsrc name=in ! {host}", Gst.State.READY)
        pad, answers = pipeline.get_by_name("in").get_static_pad("src"), []
        def ask(pad, _):
            query = Gst.Query.new_allocation(pad.get_current_caps(), False)
            pad.peer_query(query)
            answers.append(query.find_allocation_meta(GstVideo.video_meta_api_get_type())[0])
            return Gst.PadProbeReturn.REMOVE
        pad.add_probe(Gst.PadProbeType.BUFFER, ask)
        play(pipeline, Gst.State.PAUSED).set_state(Gst.State.NULL)
        say(answers)
    """
    assert gst.application(program).said == [[True]]


@pytest.mark.parametrize("writes", [True, False])
def test_kept_frames_do_not_drain_a_pool_of_four(gst, convention, writes):
    body = "self.kept.append(planes()[0])"
    end = "say([int(pixels.max()) for pixels in self.kept])"
    members = f"WRITES_PIXELS = {writes}"
    gst.write(
        "keep.py", subject(convention, body, start="self.kept = []", end=end, members=members)
    )
    program = """
        caps = Gst.Caps.from_string("video/x-raw,format=RGB,width=8,height=8,framerate=1/1")
        pool = Gst.BufferPool()
        config = pool.get_config()
        Gst.BufferPool.config_set_params(config, caps, 192, 4, 4)
        assert pool.set_config(config) and pool.set_active(True)
        pipeline = play("appsrc name=in ! pyelement module=keep.py ! fakesink enable-last-sample=no")
        source = pipeline.get_by_name("in")
        source.props.caps = caps
        for index in range(30):
            buffer = pool.acquire_buffer(None)[1]
            buffer.memset(0, index, 192)
            source.emit("push-buffer", buffer)
            del buffer
        source.emit("end-of-stream")
        finish(pipeline)
    """
    assert gst.application(program).said == [list(range(30))]
