"""The camera soak's slow model, and a sink that reports each frame."""

import time

from camerakit import read
from kit import pyml, say


class Model(pyml.Transform):
    INPUT_CAPS = "video/x-raw,format=RGB"
    seconds = pyml.Property(0.0)

    def process_batch(self, frames):
        for frame in frames:
            frame.add_classification(f"{frame.stream} {read(frame)[0]}")
        time.sleep(self.seconds)


class Meter(pyml.Sink):
    INPUT_CAPS = "video/x-raw,format=RGB"
    output = pyml.Property(0)

    def process(self, frame):
        camera, made = read(frame)
        labels = [classification.label for classification in frame.classifications]
        is_own = camera == self.output and labels == [f"{camera} {camera}"]
        say(self.output, is_own, frame.pts, made, time.monotonic())
