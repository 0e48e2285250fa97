from finder import Finder

import pyml


class People(pyml.Transform):
    INPUT_CAPS = "video/x-raw,format=RGBA"
    WRITES_PIXELS = False

    def start(self):
        self.find = Finder()

    def process(self, frame):
        rows = self.find(frame.array[..., :3])
        frame.add_detections("person", rows[:, :4], rows[:, 4])
