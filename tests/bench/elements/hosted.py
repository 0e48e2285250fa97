"""The same work in each calling convention. numpy is imported only where it is used."""

import pyml

RGBA = "video/x-raw,format=RGBA"
AUDIO = "audio/x-raw,format=S16LE"


class PymlEmpty(pyml.Transform):
    INPUT_CAPS = RGBA

    def process(self, frame):
        pass


class PymlReader(PymlEmpty):
    WRITES_PIXELS = False


class PymlView(PymlEmpty):
    def process(self, frame):
        _ = frame.array


class PymlBoxes(PymlEmpty):
    def process(self, frame):
        for index in range(100):
            frame.add_detection("person", index, index, 20, 40, 0.9)


class PymlBulk(PymlEmpty):
    def start(self):
        import numpy as np

        self.labels, self.scores = ["person"] * 100, np.full(100, 0.9, "f4")
        self.boxes = np.array([[index, index, 20, 40] for index in range(100)], "f4")

    def process(self, frame):
        frame.add_detections(self.labels, self.boxes, self.scores)


class PymlSound(PymlView):
    INPUT_CAPS = AUDIO


class G2gEmpty:
    def g2g_process(self, buf, width, height, fmt, meta):
        pass


class G2gView:
    def __init__(self):
        import numpy as np

        self.np = np

    def g2g_process(self, buf, width, height, fmt, meta):
        self.np.ndarray((height, width, 4), self.np.uint8, buf)


class G2gBoxes:
    def g2g_process(self, buf, width, height, fmt, meta):
        meta.set_class_names(["person"])
        for index in range(100):
            meta.add_object(0, index, index, 20, 40, 0.9)


class G2gSound(G2gView):
    INPUT_CAPS = AUDIO

    def g2g_process_payload(self, buffers, caps, meta):
        self.np.frombuffer(buffers[0], self.np.int16)
