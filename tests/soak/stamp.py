"""Numbers the frames of GStreamer's test source, as the soak's g2g source numbers its own."""

import pyml


class Stamp(pyml.Transform):
    INPUT_CAPS = "video/x-raw,format=RGBA"

    def process(self, frame):
        frame.array.reshape(-1)[:9] = list((frame.pts // frame.duration).to_bytes(9, "little"))
