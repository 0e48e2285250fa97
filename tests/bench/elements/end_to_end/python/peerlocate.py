"""The same work for gst-python, with OpenCV to resize and to draw in place.

It reads I420 itself, as pyml does. That is faster than two converters, and videoconvert's RGB is
about two levels too dark, which changes the model's answers.
"""

import cv2
import gi
import numpy as np
from locator import MEAN, SIDE, STD, Locator

gi.require_version("Gst", "1.0")
gi.require_version("GstBase", "1.0")
from gi.repository import Gst, GstBase  # noqa: E402

CAPS = Gst.Caps.from_string("video/x-raw,format=I420")
# BT.709, with a last column that takes away the offsets of Y, U and V.
TO_RGB = np.float32([[1.16438, 0, 1.79274], [1.16438, -0.21325, -0.53291], [1.16438, 2.1124, 0]])
TO_RGB = np.column_stack([TO_RGB, TO_RGB @ np.float32([-16, -128, -128])])
SCALE = (1 / 255 / np.float32(STD))[:, None, None]
SHIFT = (np.float32(MEAN) / np.float32(STD))[:, None, None]
RED, WHITE = (108, 121, 211), 235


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
        return True

    def do_transform_ip(self, buffer):
        with buffer.map(Gst.MapFlags.READ | Gst.MapFlags.WRITE) as mapped:
            luma = np.ndarray((self.height, self.width), np.uint8, mapped.data)
            chroma = np.ndarray(
                (2, self.height // 2, self.width // 2), np.uint8, mapped.data, luma.size
            )
            small = cv2.merge([cv2.resize(plane, (SIDE, SIDE)) for plane in (luma, *chroma)])
            rgb = cv2.transform(small.astype(np.float32), TO_RGB).clip(0, 255)
            planes = np.ascontiguousarray(rgb.transpose(2, 0, 1))
            found = self.locator(planes * SCALE - SHIFT, self.width, self.height)
            for label, (x, y, w, h), score in zip(*found, strict=True):
                text = f"{label} {score:.0%}"
                (length, _), _ = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, 0.7, 1)
                for plane, ink, step in zip((luma, *chroma), RED, (1, 2, 2), strict=True):
                    box, tag = (
                        [n // step for n in it] for it in ((x, y, w, h), (x, y, length + 12, 28))
                    )
                    cv2.rectangle(plane, box, ink, 4 // step)
                    cv2.rectangle(plane, tag, ink, cv2.FILLED)
                cv2.putText(luma, text, (x + 6, y + 21), cv2.FONT_HERSHEY_SIMPLEX, 0.7, WHITE)
        return Gst.FlowReturn.OK

    def do_stop(self):
        self.locator.report()
        return True


__gstelementfactory__ = ("peerlocate", Gst.Rank.NONE, Locate)
