"""The detector that both sides run."""

import time

import torch
from transformers import AutoImageProcessor, AutoModelForObjectDetection

NAME = "facebook/detr-resnet-50"
THRESHOLD = 0.8


class Finder:
    """DETR at the frame's own size. It prints the time of its first call."""

    def __init__(self):
        self.processor = AutoImageProcessor.from_pretrained(NAME, do_resize=False)
        self.model = AutoModelForObjectDetection.from_pretrained(NAME).eval()
        self.has_begun = False

    def __call__(self, rgb):
        """Rows of x, y, w, h and score, for the people."""
        if not self.has_begun:
            self.has_begun = True
            print("began", time.time(), flush=True)
        with torch.inference_mode():
            outputs = self.model(**self.processor(images=rgb.copy(), return_tensors="pt"))
            [found] = self.processor.post_process_object_detection(
                outputs, threshold=THRESHOLD, target_sizes=[rgb.shape[:2]]
            )
        corners, person = found["boxes"], self.model.config.label2id["person"]
        rows = torch.column_stack(
            [corners[:, :2], corners[:, 2:] - corners[:, :2], found["scores"]]
        )
        return rows[found["labels"] == person].numpy()
