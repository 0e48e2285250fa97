"""Finds faces and blurs them. It needs scikit-image, and downloads nothing.

gst-launch-1.0 filesrc location=clip.mp4 ! decodebin ! videoconvert \\
    ! pyelement module=examples/faces.py py::strength=0.2 ! videoconvert ! autovideosink
"""

from skimage import data, feature, filters

import pyml


class FaceBlur(pyml.Transform):
    """Blurs every face that looks at the camera, and reports it as a detection."""

    ELEMENT = "faceblur"
    strength = pyml.Property(0.1, minimum=0.0, maximum=1.0, blurb="Blur radius, in face widths")
    min_size = pyml.Property(60, minimum=24, blurb="Smallest face to look for, in pixels")

    def start(self) -> None:
        self.cascade = feature.Cascade(data.lbp_frontal_face_cascade_filename())

    def process(self, frame: pyml.Frame) -> None:
        largest = min(frame.width, frame.height)
        found = self.cascade.detect_multi_scale(
            img=frame.array,
            scale_factor=1.2,
            step_ratio=1,
            min_size=(self.min_size, self.min_size),
            max_size=(largest, largest),
        )
        for face in found:
            x, y, w, h = face["c"], face["r"], face["width"], face["height"]
            frame.add_detection("face", x, y, w, h)
            region = frame.array[y : y + h, x : x + w]
            region[...] = filters.gaussian(
                region, sigma=self.strength * w, preserve_range=True, channel_axis=-1
            )
