"""Prints what an upstream element detected.

gst-launch-1.0 -q pysrc module=examples/astronaut.py ! pyelement module=examples/faces.py \\
    ! pysink module=examples/print_detections.py
"""

import pyml


class PrintDetections(pyml.Sink):
    """Prints a line for each detection: time, label, score and box."""

    ELEMENT = "printdetections"
    READS_PIXELS = False

    def process(self, frame: pyml.Frame) -> None:
        seconds = (frame.pts or 0) / 1e9
        for found in frame.detections:
            box = f"x={found.x} y={found.y} w={found.w} h={found.h}"
            print(f"{seconds:.3f} {found.label} {found.score:.2f} {box}")
