"""Times pyml and its peers on one frame of noise, with the options in OPTIONS."""

import json
import os

import cv2
import numpy as np
from PIL import Image
from tensor_race import microseconds

import pyml

ROUNDS = 9


def race(frame, rivals, options):
    """Prints the largest difference between the first two rivals, and each one's time."""
    cv2.setNumThreads(1)
    frame.array = np.random.default_rng(0).integers(16, 236, frame.array.shape, np.uint8)
    level = 1 if options.get("dtype") == "uint8" else 255 * max(options.get("std", [1]))
    difference = float(abs(np.float32(rivals[0]()) - rivals[1]()).max()) * level
    times = np.min([list(map(microseconds, rivals)) for _ in range(ROUNDS)], axis=0)
    print(json.dumps([difference, *times]))


def normaliser(mean=(0, 0, 0), std=(1, 1, 1), **_):
    """A function that writes an image's bytes into a CHW tensor."""
    gain = (1 / 255 / np.float32(std))[:, None, None]
    offset = (np.float32(mean) / np.float32(std))[:, None, None]

    def write(image, tensor):
        tensor[...] = image.transpose(2, 0, 1)
        tensor *= gain
        tensor -= offset
        return tensor

    return write


class Crops(pyml.Sink):
    """The boxes are 3 to 10% of the frame's width, and 10 to 30% of its height."""

    INPUT_CAPS = "video/x-raw"
    WRITES_PIXELS = True

    def process(self, frame):
        options = json.loads(os.environ["OPTIONS"])
        count, size, write = options.pop("count"), options["size"], normaliser(**options)
        random, whole = np.random.default_rng(1), np.array([frame.width, frame.height])
        sides = random.uniform((0.03, 0.1), (0.1, 0.3), (count, 2)) * whole
        # Even numbers, so that OpenCV can convert a box by itself.
        boxes = np.hstack([random.uniform(0, whole - sides), sides]).astype(int) // 2 * 2
        luma, chroma = frame.planes

        def with_opencv(converts_all, multiple=2):
            crops = np.empty((count, 3, size[1], size[0]), np.float32)
            if converts_all:
                rgb = cv2.cvtColorTwoPlane(luma, chroma, cv2.COLOR_YUV2RGB_NV12)
            for crop, (x, y, w, h) in zip(crops, boxes.tolist(), strict=True):
                if converts_all:
                    part = rgb[y : y + h, x : x + w]
                else:
                    wide = -(-w // multiple) * multiple
                    left = min(x, frame.width - wide)
                    colours = chroma[y // 2 : (y + h) // 2, left // 2 : (left + wide) // 2]
                    part = luma[y : y + h, left : left + wide]
                    part = cv2.cvtColorTwoPlane(part, colours, cv2.COLOR_YUV2RGB_NV12)
                    part = part[:, x - left : x - left + w]
                write(cv2.resize(part, size), crop)
            return crops

        theirs = [lambda: with_opencv(False), lambda: with_opencv(True)]
        # OpenCV converts whole vectors many times faster than what is left of a row.
        theirs.append(lambda: with_opencv(False, 128))
        race(frame, [lambda: frame.crops(boxes, **options), *theirs], options)


class Antialias(pyml.Sink):
    INPUT_CAPS = "video/x-raw"
    WRITES_PIXELS = True

    def process(self, frame):
        options = json.loads(os.environ["OPTIONS"])
        size, write = options["size"], normaliser(**options)

        def with_pillow():
            rgb = frame.array
            if frame.format == "NV12":
                rgb = cv2.cvtColorTwoPlane(*frame.planes, cv2.COLOR_YUV2RGB_NV12)
            small = np.asarray(Image.fromarray(rgb).resize(size, Image.Resampling.BILINEAR))
            if options.get("dtype") == "uint8":
                return small
            return write(small, np.empty((3, size[1], size[0]), np.float32))

        race(frame, [lambda: frame.tensor(antialias=True, **options), with_pillow], options)
