"""Times `frame.tensor` and OpenCV on one frame of noise, with the options in OPTIONS."""

import json
import os
import time

import cv2
import numpy as np

import pyml

ROUNDS, SPAN = 15, 0.01
FROM_YUV = {
    "NV12": cv2.COLOR_YUV2RGB_NV12,
    "I420": cv2.COLOR_YUV2RGB_I420,
    "YUY2": cv2.COLOR_YUV2RGB_YUY2,
}
# These are converted after the resize, where that leaves fewer pixels.
REORDERED = {"BGR": cv2.COLOR_BGR2RGB, "BGRA": cv2.COLOR_BGRA2RGB, "GRAY8": cv2.COLOR_GRAY2RGB}


def with_opencv(frame, size, layout="CHW", dtype="float32", mean=None, std=None, letterbox=False):
    picture, (width, height) = frame.array, size
    if picture.ndim == 1:
        picture = picture.reshape(-1, frame.width)
    if frame.format in FROM_YUV:
        picture = cv2.cvtColor(picture, FROM_YUV[frame.format])
    if letterbox:
        scale = min(width / frame.width, height / frame.height)
        size = round(frame.width * scale), round(frame.height * scale)
    if tuple(size) != (frame.width, frame.height):
        picture = cv2.resize(picture, size, interpolation=cv2.INTER_LINEAR)
    if frame.format in REORDERED:
        picture = cv2.cvtColor(picture, REORDERED[frame.format])
    if letterbox:
        left, top = (width - size[0]) // 2, (height - size[1]) // 2
        margins = top, height - size[1] - top, left, width - size[0] - left
        picture = cv2.copyMakeBorder(picture, *margins, cv2.BORDER_CONSTANT, value=[114] * 3)
    if layout == "CHW":
        picture = picture.transpose(2, 0, 1)
    if dtype == "uint8":
        return np.ascontiguousarray(picture)
    tensor = np.ascontiguousarray(picture, np.float32)
    if mean is None:
        tensor *= np.float32(1 / 255)
    else:
        tensor -= np.float32(mean).reshape(3, 1, 1) * 255
        tensor *= 1 / (np.float32(std).reshape(3, 1, 1) * 255)
    return tensor.astype(dtype, copy=False)


def microseconds(make):
    count, started = 0, time.thread_time()
    while (spent := time.thread_time() - started) < SPAN:
        for _ in range(count + 1):
            make()
        count += count + 1
    return spent / count * 1e6


class Race(pyml.Sink):
    INPUT_CAPS = "video/x-raw"
    WRITES_PIXELS = True

    def process(self, frame):
        cv2.setNumThreads(1)
        options = json.loads(os.environ["OPTIONS"])
        frame.array = np.random.default_rng(0).integers(0, 256, frame.array.shape, np.uint8)
        rivals = [lambda: frame.tensor(**options), lambda: with_opencv(frame, **options)]
        ours, theirs = (make().astype(float) for make in rivals)
        difference = abs(ours - theirs).mean() / (255 if options.get("dtype") == "uint8" else 1)
        times = [[microseconds(make) for make in rivals] for _ in range(ROUNDS)]
        print(json.dumps([*np.min(times, axis=0), difference]))
