from classifier import MEAN, SIDE, STD, Classifier

import pyml


class Classify(pyml.Transform):
    INPUT_CAPS = "video/x-raw"
    WRITES_PIXELS = False

    def start(self):
        self.classifier = Classifier()

    def process_objects(self, frame, objects):
        crops = frame.crops(objects, (SIDE, SIDE), mean=MEAN, std=STD)
        for box, kind in zip(objects, self.classifier(crops), strict=True):
            box.attributes["kind"] = kind

    def drain(self):
        self.classifier.report()
