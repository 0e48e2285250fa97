"""Names what each frame shows, with a small ImageNet model. It needs torch and timm.

gst-launch-1.0 filesrc location=clip.mp4 ! decodebin \\
    ! pyelement module=examples/classify.py ! pyml_overlay ! videoconvert ! autovideosink
"""

import timm
import torch

import pyml


class Classify(pyml.Transform):
    """Adds the likeliest of ImageNet's thousand classes to each frame."""

    ELEMENT = "classify"
    INPUT_CAPS = "video/x-raw"  # `tensor` takes the decoder's own format
    WRITES_PIXELS = False
    model_name = pyml.Property("resnet18.a1_in1k", blurb="Name of one of timm's ImageNet models")

    def start(self) -> None:
        torch.set_grad_enabled(False)
        self.model = timm.create_model(self.model_name, pretrained=True).eval()
        self.names = timm.data.ImageNetInfo()

    def process(self, frame: pyml.Frame) -> None:
        trained = self.model.pretrained_cfg
        _, height, width = trained["input_size"]
        tensor = frame.tensor(
            (width, height), mean=trained["mean"], std=trained["std"], antialias=True
        )
        score, index = self.model(torch.from_numpy(tensor)[None])[0].softmax(0).max(0)
        frame.add_classification(self.names.index_to_description(int(index)), float(score))
