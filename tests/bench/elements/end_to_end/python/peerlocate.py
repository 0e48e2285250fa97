"""The same work for gst-python, with OpenCV to resize and to draw in place."""

import cv2
import gi
import numpy as np
from locator import MEAN, SIDE, STD, Locator

gi.require_version("Gst", "1.0")
gi.require_version("GstBase", "1.0")
from gi.repository import Gst, GstBase  # noqa: E402

# videoconvert has faster routes for some of these, so the benchmark tries each.
CAPS = Gst.Caps.from_string("video/x-raw,format={RGB,BGRx}")
SCALE = (1 / 255 / np.float32(STD))[:, None, None]
SHIFT = (np.float32(MEAN) / np.float32(STD))[:, None, None]
RED, WHITE = (255, 64, 96, 255), (255, 255, 255, 255)


class Locate(GstBase.BaseTransform):
    __gstmetadata__ = ("Locate", "Filter", "A benchmark's peer", "The pyml developers")
    __gsttemplates__ = (
        Gst.PadTemplate.new("src", Gst.PadDirection.SRC, Gst.PadPresence.ALWAYS, CAPS),
        Gst.PadTemplate.new("sink", Gst.PadDirection.SINK, Gst.PadPresence.ALWAYS, CAPS),
    )

    def do_start(self):
        self.locator = Locator()
        return True

    def do_set_caps(self, caps, _):
        fields = caps.get_structure(0)
        self.width, self.height = fields.get_int("width")[1], fields.get_int("height")[1]
        self.format = fields.get_string("format")
        return True

    def do_transform_ip(self, buffer):
        with buffer.map(Gst.MapFlags.READ | Gst.MapFlags.WRITE) as mapped:
            picture = np.ndarray((self.height, self.width, len(self.format)), np.uint8, mapped.data)
            small = cv2.resize(picture, (SIDE, SIDE))
            if self.format == "BGRx":
                small = cv2.cvtColor(small, cv2.COLOR_BGRA2RGB)
            planes = small.transpose(2, 0, 1).astype(np.float32, order="C")
            found = self.locator(planes * SCALE - SHIFT, self.width, self.height)
            for label, (x, y, w, h), score in zip(*found, strict=True):
                text = f"{label} {score:.0%}"
                (length, _), _ = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, 0.7, 1)
                cv2.rectangle(picture, (x, y), (x + w, y + h), RED, 4)
                cv2.rectangle(picture, (x, y), (x + length + 12, y + 28), RED, cv2.FILLED)
                cv2.putText(picture, text, (x + 6, y + 21), cv2.FONT_HERSHEY_SIMPLEX, 0.7, WHITE)
        return Gst.FlowReturn.OK

    def do_stop(self):
        self.locator.report()
        return True


__gstelementfactory__ = ("peerlocate", Gst.Rank.NONE, Locate)
