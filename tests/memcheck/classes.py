"""Classes that use a frame in every way that reaches unsafe code."""

import asyncio

import numpy as np

import pyml


class Native(pyml.Transform):
    INPUT_CAPS = "video/x-raw"
    level = pyml.Property(1)

    def start(self):
        self.kept = []

    def process_batch(self, frames):
        for frame in frames:
            self.kept = [*self.kept[-2:], frame.planes]
            frame.planes[-1][-1] = sum(int(planes[0].sum()) for planes in self.kept) % 256
            for dtype in ("float32", "float16", "uint8"):
                frame.tensor((37, 29), dtype=dtype, letterbox=True)
                frame.tensor(dtype=dtype, layout="HWC")
            points, mask = np.full((17, 3), 9.0), np.full((5, 7), 255, "u1")
            for x, y in [(-5, -5), (frame.width - 9, frame.height - 9)]:
                frame.add_detection("猫 قطة", x, y, 30, 30, 0.5, 3, keypoints=points, mask=mask)
            frame.add_classification("scene", 0.5)
            frame.blobs["note"] = b"{}"
            self.post("seen", boxes=len(frame.detections))


class Objects(pyml.Transform):
    INPUT_CAPS = "video/x-raw"
    WRITES_PIXELS = False

    def process_objects(self, frame, objects):
        for antialias in (False, True):
            crops = frame.crops(objects, (13, 7), antialias=antialias)
        frame.tensors["crops"] = crops
        frame.add_shape([(0, 0), (90, 90)], text="line")
        for box, crop in zip(objects, crops, strict=True):
            box.attributes.update(kind="cat", size=box.w, vector=crop.mean((1, 2)))
            frame.add_detection("part", box.x, box.y, 4, 4, parent=box)


class Awaits(pyml.Transform):
    INPUT_CAPS = "video/x-raw"

    async def process(self, frame):
        await asyncio.sleep(0.01)
        frame.planes[0][0] = sum(tensor.size for tensor in frame.tensors.values()) % 256


class Resize(pyml.Transform):
    def process(self, frame):
        yield frame.array[::-1].copy()
        yield frame.array[::-1]


class Portable:
    INPUT_CAPS = "video/x-raw,format={RGB,NV12,I420}"

    def g2g_process(self, buf, width, height, fmt, meta):
        self._kept = np.frombuffer(buf, "u1")
        self._kept[-1] = len(meta.objects())
        meta.add_object(0, 1, 1, 5, 5, 1.0)


class Sound(pyml.Transform):
    INPUT_CAPS = OUTPUT_CAPS = "audio/x-raw,format=S16LE"

    def process(self, frame):
        return [frame.array[::2], frame.array + 1]
