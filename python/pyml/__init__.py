"""Write a plain Python class, and run it as a pipeline element.

import pyml

class Invert(pyml.Transform):
    def process(self, frame: pyml.Frame) -> None:
        frame.array[...] = 255 - frame.array
"""

from typing import TYPE_CHECKING

from pyml._application import register
from pyml._element import Aggregator, DetectionArrays, Property, Sink, Source, Transform
from pyml._native import DROP, Classification, Detection, Frame, Output, Pipeline, PipelineError
from pyml._pipeline import Message

__all__ = [
    "DROP",
    "Aggregator",
    "Classification",
    "Detection",
    "DetectionArrays",
    "Frame",
    "Message",
    "Output",
    "Pipeline",
    "PipelineError",
    "Property",
    "Sink",
    "Source",
    "Transform",
    "register",
]

if TYPE_CHECKING:
    from pyml import supervision as supervision
else:

    def __getattr__(name: str) -> object:
        # It needs numpy, which a class may do without.
        if name == "supervision":
            return __import__("pyml.supervision", fromlist=["from_frame"])
        raise AttributeError(f"module 'pyml' has no attribute {name!r}")
