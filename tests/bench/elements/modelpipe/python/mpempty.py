"""One class on ModelPipe's base, for both hosts."""

import backend


class Empty(backend.InPlaceVideoTransform):
    __gstmetadata__ = ("Empty", "Filter", "A benchmark", "The pyml developers")

    def process_in_place(self, frame, fmt, buf):
        pass


if backend.BACKEND == "gst":
    __gstelementfactory__ = backend.register_gst_element("mpempty", Empty)
