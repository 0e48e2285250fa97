"""The classes in the pipelines. Each sink appends what it gets to the file `kept`."""

import pickle

import pyml


class Invert(pyml.Transform):
    def process(self, frame):
        frame.array[...] = 255 - frame.array


class Video(pyml.Sink):
    def process(self, frame):
        with open("kept", "ab") as file:
            file.write(pickle.dumps((frame.pts, frame.array.copy())))


class Bgr(Video):
    INPUT_CAPS = "video/x-raw,format=BGR"


class Audio(Video):
    INPUT_CAPS = "audio/x-raw,format=F32LE"


class Speech(Video):
    INPUT_CAPS = "audio/x-raw,format=S16LE,rate=16000,channels=1"
