"""Write a plain Python class, and run it as a pipeline element.

import pyml

class Invert(pyml.Transform):
    def process(self, frame: pyml.Frame) -> None:
        frame.array[...] = 255 - frame.array
"""

from pyml._application import register
from pyml._element import Aggregator, DetectionArrays, Property, Sink, Source, Transform
from pyml._native import DROP, Classification, Detection, Frame, Output

__all__ = [
    "DROP",
    "Aggregator",
    "Classification",
    "Detection",
    "DetectionArrays",
    "Frame",
    "Output",
    "Property",
    "Sink",
    "Source",
    "Transform",
    "register",
]
