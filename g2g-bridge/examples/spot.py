import numpy as np

import pyml


class Spot(pyml.Transform):
    """Puts a box round the pixels that are brighter than a threshold."""

    threshold = pyml.Property(128, minimum=0, maximum=255)

    def process(self, frame: pyml.Frame) -> None:
        rows, columns = np.nonzero(frame.array[..., 0] > self.threshold)
        if rows.size:
            x, y = columns.min(), rows.min()
            frame.add_detection("spot", x, y, columns.max() - x + 1, rows.max() - y + 1)
