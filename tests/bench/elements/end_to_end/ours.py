from locator import MEAN, SIDE, STD, Locator

import pyml


class Locate(pyml.Transform):
    INPUT_CAPS = "video/x-raw,format=I420"
    WRITES_PIXELS = False

    def start(self):
        self.locator = Locator()

    def process(self, frame):
        tensor = frame.tensor((SIDE, SIDE), mean=MEAN, std=STD)
        frame.add_detections(*self.locator(tensor, frame.width, frame.height))

    def stop(self):
        self.locator.report()
