"""Paints a patch and reports it, and checks later that what was reported still covers it."""

import numpy as np
from kit import say

import pyml

CAPS = "video/x-raw,format=RGBA"
MASK = np.array([[1, 1, 0, 0], [1, 0, 0, 0]], bool)


class Paint(pyml.Transform):
    """The box is red, its mask green and its keypoint blue. It is elsewhere on each frame."""

    INPUT_CAPS = CAPS
    count = 0

    def process(self, frame):
        x, y = 96 + 8 * self.count, 84
        self.count += 1
        frame.add_detection("cat", x, y, 80, 40, 0.75, 7, keypoints=[[x + 60, y + 12]], mask=MASK)
        frame.blobs["note"] = b"hi"
        frame.array[...] = 0, 0, 0, 255
        box = frame.array[y : y + 40, x : x + 80]
        box[..., 0] = 255
        box[..., 1] = 255 * MASK.repeat(20, 0).repeat(20, 1)
        box[4:20, 52:68, 2] = 255


def check(frame, slack=0, top=0):
    """`slack` is in pixels. The rows above `top` are not looked at."""
    red, green, blue = (frame.array[..., channel] > 128 for channel in range(3))
    red[:top] = False
    assert frame.blobs == {"note": b"hi"}
    rows, columns = np.nonzero(red)
    if not (rows.size and frame.detections):
        thickness = min(red.any(0).sum(), red.any(1).sum())
        assert thickness <= slack and all(min(it.w, it.h) <= slack for it in frame.detections)
        return
    [found] = frame.detections
    edges = found.x, found.y, found.x + found.w, found.y + found.h
    painted = columns.min(), rows.min(), columns.max() + 1, rows.max() + 1
    assert np.allclose(edges, painted, rtol=0, atol=slack), (found, painted)
    assert (found.label, found.score, found.track_id) == ("cat", 0.75, 7)

    [[x, y, _]] = found.keypoints.astype(int)
    if edges[0] + slack < x < edges[2] - slack and edges[1] + slack < y < edges[3] - slack:
        assert blue[y, x], (x, y)
    under = green[edges[1] : edges[3], edges[0] : edges[2]]
    cells = (
        ((np.arange(pixels) + 0.5) * count / pixels).astype(int)
        for pixels, count in zip(under.shape, found.mask.shape, strict=True)
    )
    wrong = under != (found.mask[np.ix_(*cells)] > 127)
    assert wrong.sum() <= slack * (found.w + found.h), found.mask


class Check(pyml.Sink):
    """Says its tag for each frame whose box is right."""

    INPUT_CAPS = CAPS
    tag = pyml.Property(0)
    slack = pyml.Property(0)
    top = pyml.Property(0)

    def process(self, frame):
        try:
            check(frame, self.slack, self.top)
        except (AssertionError, ValueError) as fault:
            raise AssertionError(f"chain {self.tag}: {fault!r}") from fault
        say(self.tag)
