"""Detects objects with DETR. It needs torch, transformers and timm.

gst-launch-1.0 filesrc location=clip.mp4 ! decodebin ! videoconvert \\
    ! pyelement module=examples/detr.py py::threshold=0.9 \\
    ! pysink module=examples/print_detections.py
"""

import torch
from transformers import AutoImageProcessor, AutoModelForObjectDetection

import pyml


class Detr(pyml.Transform):
    """Finds people, animals, vehicles and household things."""

    ELEMENT = "detr"
    WRITES_PIXELS = False
    model_name = pyml.Property("facebook/detr-resnet-50", blurb="Hugging Face name, or a folder")
    threshold = pyml.Property(0.8, minimum=0.0, maximum=1.0, blurb="Lowest score to report")
    device = pyml.Property("cpu", blurb="Where the model runs, such as cuda")

    def start(self) -> None:
        torch.set_grad_enabled(False)
        self.processor = AutoImageProcessor.from_pretrained(self.model_name)
        self.model = AutoModelForObjectDetection.from_pretrained(self.model_name).to(self.device)

    def process(self, frame: pyml.Frame) -> None:
        # torch has no read-only tensors, so it gets a copy of the read-only frame.
        inputs = self.processor(
            images=frame.array.copy(), input_data_format="channels_last", return_tensors="pt"
        )
        outputs = self.model(**inputs.to(self.device))
        [found] = self.processor.post_process_object_detection(
            outputs, threshold=self.threshold, target_sizes=[(frame.height, frame.width)]
        )
        boxes = found["boxes"].cpu()
        boxes[:, 2:] -= boxes[:, :2]  # from two corners to x, y, w, h
        labels = [self.model.config.id2label[label] for label in found["labels"].tolist()]
        frame.add_detections(labels, boxes.numpy(), found["scores"].cpu().numpy())
