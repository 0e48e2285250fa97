"""What the applications in the tests share."""

import gi
from kit import checksum, np, pyml, say

gi.require_version("Gst", "1.0")
gi.require_version("GstVideo", "1.0")
from gi.repository import Gst, GstVideo  # noqa: E402

__all__ = [
    "Gst",
    "GstVideo",
    "checksum",
    "finish",
    "frames_between",
    "np",
    "play",
    "pyml",
    "record",
    "say",
    "seek",
]

Gst.init([])


def play(line, state=Gst.State.PLAYING):
    pipeline = Gst.parse_launch(line) if isinstance(line, str) else line
    pipeline.set_state(state)
    if state == Gst.State.PAUSED:
        assert pipeline.get_state(30 * Gst.SECOND)[0] == Gst.StateChangeReturn.SUCCESS
    return pipeline


def finish(pipeline, stop=True):
    """Plays to the end. Returns the messages on the way, and raises an error among them."""
    pipeline.set_state(Gst.State.PLAYING)
    messages = []
    while message := pipeline.get_bus().timed_pop(30 * Gst.SECOND):
        if message.type == Gst.MessageType.ERROR:
            raise RuntimeError(message.parse_error())
        if message.type == Gst.MessageType.EOS:
            if stop:
                pipeline.set_state(Gst.State.NULL)
            return messages
        messages.append(message)
    raise TimeoutError("the stream did not end")


def seek(pipeline, seconds):
    flags = Gst.SeekFlags.FLUSH | Gst.SeekFlags.ACCURATE
    assert pipeline.seek_simple(Gst.Format.TIME, flags, int(seconds * Gst.SECOND))


def record(element, pad="sink"):
    """A list that collects the kind and the times of all that reaches a pad."""
    seen = []

    def note(_, info):
        if info.type & Gst.PadProbeType.BUFFER:
            seen.append(["buffer", info.get_buffer().pts, info.get_buffer().duration])
        elif (event := info.get_event()).type == Gst.EventType.GAP:
            seen.append(["gap", *event.parse_gap()])
        else:
            seen.append([Gst.EventType.get_name(event.type)])
        return Gst.PadProbeReturn.OK

    kinds = Gst.PadProbeType.DATA_DOWNSTREAM | Gst.PadProbeType.EVENT_FLUSH
    element.get_static_pad(pad).add_probe(kinds, note)
    return seen


def frames_between(upstream, downstream):
    """A list that gets, as each buffer reaches the pad `downstream`, the number of buffers that
    have reached `upstream` and not yet left, itself included."""
    entered, held = [], []
    ok = Gst.PadProbeReturn.OK
    upstream.add_probe(Gst.PadProbeType.BUFFER, lambda *_: entered.append(None) or ok)
    downstream.add_probe(
        Gst.PadProbeType.BUFFER, lambda *_: held.append(len(entered) - len(held)) or ok
    )
    return held
