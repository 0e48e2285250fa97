"""Detectors that stand in for a model, and a stopwatch around them."""

import json
import time

import numpy as np

import pyml


class Stored(pyml.Transform):
    """Gives each frame its boxes from a MOTChallenge file."""

    READS_PIXELS = False
    path = pyml.Property("")
    rate = pyml.Property(25)

    def start(self):
        self.rows = np.loadtxt(self.path, delimiter=",")

    def process(self, frame):
        rows = self.rows[self.rows[:, 0] == round(frame.pts * self.rate / 1e9) + 1]
        frame.add_detections("person", rows[:, 2:6], rows[:, 6])


class Stamp(pyml.Transform):
    READS_PIXELS = False

    def process(self, frame):
        frame.blobs["stamp"] = str(time.monotonic()).encode()


class Slow(pyml.Transform):
    INPUT_CAPS = "video/x-raw,format=I420"
    WRITES_PIXELS = False

    def process(self, frame):
        time.sleep(0.2)
        frame.add_detection("person", frame.pts / 1e7, 100, 80, 200)


class Watch(pyml.Sink):
    """Prints each frame's number, its boxes, and the milliseconds since its stamp."""

    READS_PIXELS = False

    def start(self):
        self.frames = []

    def process(self, frame):
        delay = time.monotonic() - float(frame.blobs["stamp"])
        self.frames.append([round(frame.pts / 40e6), len(frame.detections), delay * 1e3])

    def stop(self):
        print(json.dumps(self.frames))
