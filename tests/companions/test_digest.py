"""digest, by itself and beside ModelPipe's and g2g's."""

import pytest

from tests.companions.test_records import load

SAID = {0.25: "one", 0.75: "Grüße", 1.25: "two\nlines", 2.0: "猫", 9.0: "late"}
SPEAKER = f"""
    import pyml

    class Speaker(pyml.Source):
        OUTPUT_CAPS = "text/x-raw,format=utf8"
        def frames(self):
            for seconds, text in {SAID}.items():
                yield pyml.Output(f" {{text}}\\n", pts=int(seconds * 1e9), duration=10**8)
"""
DIGESTS = [
    ["At 0.2s: one\nAt 0.8s: Grüße", 250_000_000, 10**9],
    ["At 1.2s: two\nlines\nAt 2.0s: 猫", 1_250_000_000, 10**9],
]


def test_each_window_is_one_text(backend):
    backend.write("speaker.py", SPEAKER)
    line = "pysrc module=speaker.py ! mp_digest window-seconds=1 ! pysink module=kit class=Text"
    last = ["At 9.0s: late", 9 * 10**9, 10**8]
    assert backend.run(line).said == [*DIGESTS, last]


def test_a_sink_prerolls_so_a_branch_beside_it_plays(gst):
    gst.write("speaker.py", SPEAKER)
    said = gst.run(
        "pysrc module=speaker.py ! tee name=t t. ! queue max-size-buffers=1 ! mp_digest ! fakesink "
        "t. ! queue max-size-buffers=1 ! pysink module=kit class=Text"
    ).said
    assert [text.strip() for text, *_ in said] == list(SAID.values())


def test_a_window_that_closes_early_does_not_delay_the_end(gst):
    gst.write("in.srt", "1\n00:00:00,100 --> 00:00:00,300\none\n\n")
    line = "filesrc location=in.srt ! application/x-subtitle ! subparse ! mp_digest"
    said = gst.run(f"{line} window-seconds=3600 ! pysink module=kit class=Text sync=true").said
    assert said == [["At 0.1s: one", 10**8, 2 * 10**8]]


@pytest.mark.parametrize("window", ["", "window-seconds=1", "window-seconds=0"])
def test_modelpipe_s_gives_the_same(gst, peer, window):
    stamp = "00:00:{:06.3f}".format
    cues = [f"{stamp(at)} --> {stamp(at + 0.1)}".replace(".", ",") for at in SAID]
    cues = zip(range(1, 9), cues, SAID.values(), strict=False)
    gst.write("in.srt", "".join("{}\n{}\n{}\n\n".format(*cue) for cue in cues))
    line = f"filesrc location=in.srt ! application/x-subtitle ! subparse ! mp_digest {window} ! mp_metasink location="
    gst.run(f"{line}ours")
    peer(f"{line}theirs")
    assert load(gst, "ours") == load(gst, "theirs") != []


def test_silence_ends_a_window_a_flush_forgets_it_and_it_has_a_limit(gst):
    [seen] = gst.application("""
        pipeline = play("pyml_digest name=digest window-seconds=2 ! fakesink name=sink")
        pad = pipeline.get_by_name("digest").sinkpads[0]
        seen = record(pipeline.get_by_name("sink"))
        segment = Gst.Segment()
        segment.init(Gst.Format.TIME)
        def send(seconds, size=1):
            buffer = Gst.Buffer.new_wrapped(b"a" * size)
            buffer.pts = seconds * Gst.SECOND
            assert pad.chain(buffer) == Gst.FlowReturn.OK
        pad.send_event(Gst.Event.new_stream_start("text"))
        pad.send_event(Gst.Event.new_caps(Gst.Caps.from_string("text/x-raw")))
        pad.send_event(Gst.Event.new_segment(segment))
        send(1)
        for seconds in (2, 3):
            pad.send_event(Gst.Event.new_gap(seconds * Gst.SECOND, 1))
        send(4)
        pad.send_event(Gst.Event.new_flush_start())
        pad.send_event(Gst.Event.new_flush_stop(True))
        pad.send_event(Gst.Event.new_segment(segment))
        for _ in range(3):
            send(7, 2**23)
        pad.send_event(Gst.Event.new_eos())
        finish(pipeline)
        say([[kind, times[0] // Gst.SECOND] for kind, *times in seen if times])
    """).said
    before_the_flush = [["gap", 1], ["gap", 2], ["buffer", 1], ["gap", 3], ["gap", 4]]
    assert seen == [*before_the_flush, ["gap", 7], ["gap", 7], ["buffer", 7], ["buffer", 7]]
