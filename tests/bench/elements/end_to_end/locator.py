"""The model that both sides of the end-to-end benchmark run, and their stopwatch."""

import json
import time

import timm
import torch
from timm.data import ImageNetInfo

SIDE = 224
MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
# Frames that are left out of the timing.
WARM_UP = 10


class Locator:
    """ResNet-18's five likeliest classes, each with a box around its activation map's peak."""

    def __init__(self):
        self.model = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
        self.names = [name.split(",")[0] for name in ImageNetInfo().label_descriptions()]
        self.calls = []

    def __call__(self, tensor, width, height):
        """Labels, boxes as x, y, w and h, and scores, from a normalised 3 x SIDE x SIDE array."""
        start = time.perf_counter()
        with torch.inference_mode():
            features = self.model.forward_features(torch.from_numpy(tensor)[None])
            scores, classes = self.model.forward_head(features)[0].softmax(0).topk(5)
            maps = torch.tensordot(self.model.fc.weight[classes], features[0], 1).numpy()
        boxes = []
        for cells in maps:
            rows, columns = (cells >= (cells.max() + cells.min()) / 2).nonzero()
            left, right = (n * width // len(cells) for n in (columns.min(), columns.max() + 1))
            top, bottom = (n * height // len(cells) for n in (rows.min(), rows.max() + 1))
            boxes.append([int(n) for n in (left, top, right - left, bottom - top)])
        labels = [self.names[index] for index in classes.tolist()]
        self.calls.append((start, time.perf_counter(), labels[0], scores[0].item()))
        return labels, boxes, scores.tolist()

    def report(self):
        starts, ends, labels, scores = zip(*self.calls[WARM_UP:], strict=True)
        figures = {
            "frame": (starts[-1] - starts[0]) / (len(starts) - 1),
            "model": (sum(ends) - sum(starts)) / len(starts),
            "labels": labels,
            "scores": scores,
        }
        print(json.dumps(figures), flush=True)
