"""The model that both sides of the cascade benchmark run, and their stopwatch."""

import json
import time

import timm
import torch

SIDE = 224
MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class Classifier:
    def __init__(self):
        torch.set_num_threads(1)
        self.model = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
        with torch.inference_mode():
            self.model(torch.zeros(4, 3, SIDE, SIDE))
        self.crops, self.started = 0, time.process_time()

    def __call__(self, crops):
        """The likeliest class of each of N x 3 x SIDE x SIDE normalised crops."""
        self.crops += len(crops)
        with torch.inference_mode():
            return self.model(torch.from_numpy(crops)).argmax(1).tolist()

    def seconds(self):
        """The processor time of all threads, since the model was ready."""
        return time.process_time() - self.started

    def report(self, **more):
        print(json.dumps({"seconds": self.seconds(), "crops": self.crops, **more}), flush=True)
