"""Marks every frame as mp_alert does when a rule fires."""

import backend


class Alarm(backend.InPlaceVideoTransform):
    __gstmetadata__ = ("Alarm", "Filter", "A benchmark", "The pyml developers")

    def process_in_place(self, frame, fmt, buf):
        backend.frameio.append_blob(buf, b"GST-ALERT:", b"[]")


if backend.BACKEND == "gst":
    __gstelementfactory__ = backend.register_gst_element("mpalarm", Alarm)
