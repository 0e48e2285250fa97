"""Classes that g2g's own host runs too, so they do not import pyml."""

import numpy as np


class Empty:
    def g2g_process(self, buf, width, height, fmt, meta):
        pass


class View:
    def g2g_process(self, buf, width, height, fmt, meta):
        np.frombuffer(buf, np.uint8).reshape(height, width, 4)


class Boxes:
    def g2g_process(self, buf, width, height, fmt, meta):
        meta.set_class_names(["person"])
        for index in range(100):
            meta.add_object(0, index, index, 20, 40, 0.9)
