"""Labels the people in chosen frames with DETR."""

import json
from pathlib import Path

from PIL import Image
from transformers import pipeline

import pyml


class People(pyml.Sink):
    """Prints the number of each frame that the JSON file `wanted` lists, and its people's corners."""

    wanted = pyml.Property("")

    def start(self):
        self.numbers, self.number = set(json.loads(Path(self.wanted).read_text())), -1
        self.detect = pipeline("object-detection", "facebook/detr-resnet-50", device="cpu")
        self.detect.image_processor.do_resize = False

    def process(self, frame):
        self.number += 1
        if self.number in self.numbers:
            found = self.detect(Image.fromarray(frame.array), threshold=0.9)
            boxes = [list(it["box"].values()) for it in found if it["label"] == "person"]
            print(json.dumps([self.number, boxes]))
