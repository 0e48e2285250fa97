"""A video clip made from a photograph, to try the other examples on.

    gst-launch-1.0 pysrc module=examples/astronaut.py ! videoconvert ! autovideosink

The photograph is NASA's portrait of Eileen Collins, which scikit-image ships.
"""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from skimage import data

import pyml


class Astronaut(pyml.Source):
    """Pans across a portrait of an astronaut."""

    ELEMENT = "astronautsrc"
    OUTPUT_CAPS = "video/x-raw,format=RGB,width=448,height=336,framerate=30/1"
    count = pyml.Property(90, minimum=1, blurb="Number of frames")

    def frames(self) -> Iterator[NDArray[np.uint8]]:
        photograph = data.astronaut()
        for index in range(self.count):
            angle = 2 * math.pi * index / 90
            left, top = round(32 + 32 * math.sin(angle)), round(20 - 20 * math.cos(angle))
            yield photograph[top : top + 336, left : left + 448]
