"""Test an element class with no pipeline.

from pyml.testing import Harness

def test_white_becomes_black():
    with Harness(Invert) as invert:
        [frame] = invert.push(np.full((48, 64, 3), 255, np.uint8))
    assert not frame.array.any()
"""

from pyml._native import Harness

__all__ = ["Harness"]
