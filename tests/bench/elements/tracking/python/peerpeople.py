"""The same detector for gst-python. It skips frames as ModelPipe's detectors do."""

import backend
from finder import Finder


class People(backend.InPlaceVideoTransform):
    __gstmetadata__ = ("People", "Filter", "A benchmark's peer", "The pyml developers")
    interval = backend.GObject.Property(type=int, default=1)
    count = 0

    def process_in_place(self, frame, fmt, buf):
        if self.count == 0:
            self.find = Finder()
        if self.count % self.interval == 0:
            self.rows = self.find(frame[..., :3])
        self.count += 1
        meta = backend.analytics.add_relation_meta(buf)
        for *box, score in self.rows.tolist():
            backend.analytics.add_object(meta, "person", *map(round, box), score)


if backend.BACKEND == "gst":
    __gstelementfactory__ = backend.register_gst_element("peerpeople", People)
