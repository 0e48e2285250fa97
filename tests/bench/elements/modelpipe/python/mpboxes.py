"""One class on ModelPipe's base, for both hosts."""

import backend


class Boxes(backend.InPlaceVideoTransform):
    __gstmetadata__ = ("Boxes", "Filter", "A benchmark", "The pyml developers")

    def process_in_place(self, frame, fmt, buf):
        meta = backend.analytics.add_relation_meta(buf)
        for index in range(100):
            backend.analytics.add_object(meta, "person", index, index, 20, 40, 0.9)


if backend.BACKEND == "gst":
    __gstelementfactory__ = backend.register_gst_element("mpboxes", Boxes)
