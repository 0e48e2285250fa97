"""Attaches an embedding as mp_embedding does, with no model."""

import backend

HEADER = b'{"dim": 512, "dtype": "float32"}'
BLOB = len(HEADER).to_bytes(4, "little") + HEADER + bytes(range(64)) * 32


class Vector(backend.InPlaceVideoTransform):
    __gstmetadata__ = ("Vector", "Filter", "A benchmark", "The pyml developers")

    def process_in_place(self, frame, fmt, buf):
        backend.frameio.append_blob(buf, b"GST-EMBEDDING:", BLOB)


if backend.BACKEND == "gst":
    __gstelementfactory__ = backend.register_gst_element("mpvector", Vector)
