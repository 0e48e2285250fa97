"""The soak's GStreamer application. Its arguments are seconds, a module, and each element's settings."""

import random
import sys
import time

import gi

gi.require_version("Gst", "1.0")
from gi.repository import Gst  # noqa: E402

FRAME = 10_000_000

Gst.init([])
seconds, module, *stages = sys.argv[1:]
hosts = " ! ".join(
    f"pyelement name=e{n} module={module} qos=false {one}" for n, one in enumerate(stages)
)
pipeline = Gst.parse_launch(
    "videotestsrc pattern=black ! video/x-raw,format=RGBA,width=160,height=120,framerate=100/1 "
    f"! pyelement module={module.replace('churn', 'stamp')} ! {hosts} ! fakesink name=end sync=true"
)
targets, expected, count, faults = [], 0, 0, []


def check(_, info):
    global expected, count
    if info.type & Gst.PadProbeType.BUFFER:
        start = info.get_buffer().extract_dup(0, 9)
        if (int.from_bytes(start[:8], "little"), start[8]) != (expected, len(stages)):
            faults.append(f"expected frame {expected}, got {start}")
        expected, count = expected + 1, count + 1
    elif info.get_event().type == Gst.EventType.FLUSH_STOP:
        expected = targets.pop()
    return Gst.PadProbeReturn.OK


kinds = Gst.PadProbeType.BUFFER | Gst.PadProbeType.EVENT_FLUSH
pipeline.get_by_name("end").get_static_pad("sink").add_probe(kinds, check)
pipeline.set_state(Gst.State.PLAYING)
assert pipeline.get_state(60 * Gst.SECOND)[0] == Gst.StateChangeReturn.SUCCESS
chance, end, seeks = random.Random(1), time.monotonic() + float(seconds), 0
troubles = Gst.MessageType.ERROR | Gst.MessageType.WARNING
while time.monotonic() < end and not faults:
    if trouble := pipeline.get_bus().timed_pop_filtered(
        chance.randrange(400) * Gst.MSECOND, troubles
    ):
        faults.append(trouble.get_structure().to_string())
    host = pipeline.get_by_name(f"e{chance.randrange(len(stages))}")
    host.get_child_by_name("py").set_property("level", chance.randrange(10_000))
    if chance.random() < 0.3:
        targets.append(chance.randrange(100_000))
        assert pipeline.seek_simple(Gst.Format.TIME, Gst.SeekFlags.FLUSH, targets[-1] * FRAME)
        seeks += 1
pipeline.set_state(Gst.State.NULL)
assert not faults, faults[0]
print(f"{count} frames and {seeks} seeks")
