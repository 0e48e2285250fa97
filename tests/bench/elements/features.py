"""A class for each feature that `features` times. None of them has a model."""

import numpy as np

import pyml
import pyml.supervision


def places(count):
    """Boxes in a grid, on a frame of 320 by 240 or, for more than 20, of 1920 by 1080."""
    cells = np.arange(count)
    columns = 5 if count <= 20 else 20
    return np.float32([cells % columns * 50, cells // columns * 100, [40] * count, [80] * count]).T


class Walkers(pyml.Transform):
    READS_PIXELS = False
    count = pyml.Property(5)

    def start(self):
        start = places(self.count)
        self.steps = [start + np.float32([abs(step), 0, 0, 0]) for step in range(-50, 50)]
        self.calls = 0

    def process(self, frame):
        self.calls += 1
        frame.add_detections("person", self.steps[self.calls % 100])


class G2gWalkers:
    READS_PIXELS = False
    count = 5

    def __init__(self):
        self.boxes = None

    def g2g_process(self, buf, width, height, fmt, meta):
        self.boxes = self.boxes or places(self.count).astype(int).tolist()
        meta.set_class_names(["person"])
        for box in self.boxes:
            meta.add_object(0, *box, 0.9)


class Reader(pyml.Transform):
    INPUT_CAPS = "video/x-raw"
    WRITES_PIXELS = False

    def process(self, frame):
        pass


class Awaits(Reader):
    async def process(self, frame):
        pass


class Visitor(pyml.Transform):
    READS_PIXELS = False

    def process_objects(self, frame, objects):
        for box in objects:
            box.attributes["kind"] = "adult"


class Crops(Reader):
    def process(self, frame):
        frame.crops(frame.detections, (64, 128))


class Tensor(Reader):
    def process(self, frame):
        frame.tensor((224, 224), antialias=True)


class Supervision(Reader):
    def process(self, frame):
        pyml.supervision.from_frame(frame)


class End(pyml.Sink):
    """The element before it need not write the framework's own metas."""

    READS_PIXELS = False

    def process(self, frame):
        pass
