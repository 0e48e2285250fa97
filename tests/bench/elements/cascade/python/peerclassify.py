"""For gst-python: classifies every stored box of every frame, a frame's boxes in one batch."""

import json
import os
from pathlib import Path

import cv2
import gi
import numpy as np
from classifier import MEAN, SIDE, STD, Classifier

gi.require_version("Gst", "1.0")
gi.require_version("GstBase", "1.0")
from gi.repository import Gst, GstBase  # noqa: E402

CAPS = Gst.Caps.from_string("video/x-raw,format=RGB")
SCALE = (1 / 255 / np.float32(STD))[:, None, None]
SHIFT = (np.float32(MEAN) / np.float32(STD))[:, None, None]


class Classify(GstBase.BaseTransform):
    __gstmetadata__ = ("Classify", "Filter", "A benchmark's peer", "The pyml developers")
    __gsttemplates__ = (
        Gst.PadTemplate.new("src", Gst.PadDirection.SRC, Gst.PadPresence.ALWAYS, CAPS),
        Gst.PadTemplate.new("sink", Gst.PadDirection.SINK, Gst.PadPresence.ALWAYS, CAPS),
    )

    def do_start(self):
        lines = Path(os.environ["BOXES"]).read_text().splitlines()
        self.boxes = [json.loads(line)["detections"] for line in lines]
        self.classifier, self.kinds, self.times = Classifier(), [], []
        return True

    def do_set_caps(self, caps, _):
        fields = caps.get_structure(0)
        self.shape = fields.get_int("height")[1], fields.get_int("width")[1], 3
        return True

    def do_transform_ip(self, buffer):
        boxes = self.boxes[len(self.kinds)]
        crops = np.empty((len(boxes), 3, SIDE, SIDE), np.float32)
        with buffer.map(Gst.MapFlags.READ) as mapped:
            picture = np.ndarray(self.shape, np.uint8, mapped.data)
            for crop, box in zip(crops, boxes, strict=True):
                x, y, w, h = (int(box[key]) for key in "xywh")
                crop[...] = cv2.resize(picture[y : y + h, x : x + w], (SIDE, SIDE)).transpose(
                    2, 0, 1
                )
        crops *= SCALE
        crops -= SHIFT
        self.kinds.append(self.classifier(crops) if boxes else [])
        self.times.append(self.classifier.seconds())
        return Gst.FlowReturn.OK

    def do_stop(self):
        self.classifier.report(kinds=self.kinds, times=self.times)
        return True


__gstelementfactory__ = ("peerclassify", Gst.Rank.NONE, Classify)
