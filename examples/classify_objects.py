"""Names each object that a detector found, with a small ImageNet model. It needs torch and timm.

After a tracker, and with object-interval=0, the model sees each object about once:

gst-launch-1.0 filesrc location=clip.mp4 ! decodebin ! videoconvert \\
    ! pyelement module=examples/detr.py interval=5 ! pyml_track \\
    ! pyelement module=examples/classify_objects.py object-interval=0 object-min-size=32 \\
    ! pyml_overlay ! videoconvert ! autovideosink
"""

import timm
import torch

import pyml


class ClassifyObjects(pyml.Transform):
    """Gives each box the attribute `kind`: the likeliest of ImageNet's thousand classes."""

    ELEMENT = "classifyobjects"
    INPUT_CAPS = "video/x-raw"  # `crops` takes the decoder's own format
    WRITES_PIXELS = False
    model_name = pyml.Property("resnet18.a1_in1k", blurb="Name of one of timm's ImageNet models")

    def start(self) -> None:
        torch.set_grad_enabled(False)
        self.model = timm.create_model(self.model_name, pretrained=True).eval()
        self.names = timm.data.ImageNetInfo()

    def process_objects(self, frame: pyml.Frame, objects: list[pyml.Detection]) -> None:
        trained = self.model.pretrained_cfg
        _, height, width = trained["input_size"]
        crops = frame.crops(
            objects, (width, height), mean=trained["mean"], std=trained["std"], antialias=True
        )
        best = self.model(torch.from_numpy(crops)).argmax(1).tolist()
        for box, index in zip(objects, best, strict=True):
            box.attributes["kind"] = self.names.index_to_description(index)
