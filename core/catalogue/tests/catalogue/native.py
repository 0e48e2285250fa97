"""Stands in for the runtime library, and logs each class that is imported."""

import importlib
import json
import os
import runpy
import sys

from pyml._element import Property

DROP = Classification = Detection = Frame = Output = Pipeline = PipelineError = None
set_property = setattr


def describe(module, name, folders):
    with open(os.environ["IMPORT_LOG"], "a") as log:
        print(name, file=log)
    sys.path[:0] = [folder for folder in folders if folder not in sys.path]
    members = (
        runpy.run_path(module) if module.endswith(".py") else vars(importlib.import_module(module))
    )
    cls = members[name]
    instance = cls()
    declared = {n: p for c in reversed(cls.__mro__) for n, p in vars(c).items()}
    spec = {
        "name": name,
        "doc": "",
        "role": "Transform",
        "convention": "Pyml" if hasattr(cls, "post") else "G2g",
        "input_caps": getattr(cls, "INPUT_CAPS", None),
        "output_caps": None,
        "reads_pixels": True,
        "writes_pixels": True,
        "device_frames": False,
        "batches": False,
        "takes_objects": False,
    }
    properties = [
        {
            "attribute": attribute,
            "kind": {"Int": {"min": 0, "max": 0}},
            "default": {"Int": getattr(instance, attribute)},
            "blurb": "",
            "writable": True,
        }
        for attribute, member in declared.items()
        if type(member).__name__ == Property.__name__
    ]
    return json.dumps({"class": spec, "properties": properties})
