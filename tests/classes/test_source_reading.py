"""The catalogue's reading of a class's source agrees with what importing the class shows."""

import json
import sys

import pytest

from tests.harness import Runner, modelpipe

G2G_HOOKS = [
    "g2g_process",
    "g2g_process_batch",
    "g2g_process_payload",
    "g2g_process_cuda",
    "g2g_process_cuda_batch",
    "g2g_produce",
    "g2g_produce_cuda",
]

HEAD = """
import pyml

def register_gst_element(name, cls): pass

class Flags:
    INPUT_CAPS = "video/x-raw,format=NV12"
    READS_PIXELS = False
    WRITES_PIXELS = False
    DRAWS_ON_DEVICE_FRAMES = True

class Converter(pyml.Transform):
    OUTPUT_CAPS = "text/x-raw"
    ACCEPTS_DEVICE_FRAMES = True
    def process_batch(self, frames): pass

class BaseSink:
    def g2g_process(self): pass
"""


def hooks(*names):
    return [f"def {name}(self): pass" for name in names]


# Each class's bases, and the lines of its body.
CLASSES = {
    **{
        f"{base}_{hook}": (f"pyml.{base}", hooks(hook))
        for base in ("Transform", "Sink", "Source", "Aggregator")
        for hook in ("process", "process_batch", "frames", "g2g_process_batch")
    },
    **{f"only_{hook}": ("", hooks(hook)) for hook in G2G_HOOKS},
    "both_producers": ("", hooks("g2g_produce", "g2g_produce_cuda")),
    "produces_and_processes": ("", hooks("g2g_produce", "g2g_process")),
    "other_conventions_batch": ("", hooks("g2g_process", "process_batch")),
    "modelpipe_sink": ("BaseSink", hooks("g2g_produce")),
    "sink_that_writes": ("pyml.Sink", ["WRITES_PIXELS = True"]),
    "inherits": ("Converter", []),
    "overrides": ("Converter", ["OUTPUT_CAPS = None", "ACCEPTS_DEVICE_FRAMES = False"]),
    "mixin_first": ("Flags, Converter", []),
    "mixin_last": ("Converter, Flags", []),
    "g2g_inherits": ("Flags", hooks("g2g_process_cuda")),
    "two_roles": ("pyml.Source, pyml.Transform", hooks("process")),
    "documented": ("pyml.Sink", ['"""One.', "", "  Two.", '"""']),
}

DESCRIBE = """
import json, sys
from pyml._native import describe

classes, folders = json.loads(sys.argv[1])
found = {name: json.loads(describe(*place, folders))["class"] for name, place in classes.items()}
with open("imported.json", "w") as file:
    json.dump(found, file)
"""


def both_readings(folder, environment, path):
    """Each element's class as its source shows it, and as an import does."""
    runner = Runner("gst", folder, environment)
    # With no Python to import with, the catalogue holds only what source shows.
    variables = {"PYML_PATH": path, "PYML_PYTHON": "/bin/false", "XDG_CACHE_HOME": folder}
    runner.execute(["pyml-launch", "--list"], **variables)
    (cache,) = folder.glob("pyml/catalogue/elements-*.json")
    entries = json.loads(cache.read_text())["declared"]
    source = {entry["name"]: entry["description"]["class"] for entry in entries}
    classes = {entry["name"]: (entry["module"], source[entry["name"]]["name"]) for entry in entries}
    runner.execute([sys.executable, "-c", DESCRIBE, json.dumps([classes, [str(path)]])])
    return source, json.loads((folder / "imported.json").read_text())


@pytest.fixture(scope="module")
def table(tmp_path_factory, environment):
    folder = tmp_path_factory.mktemp("source_reading")
    lines = [HEAD]
    for name, (bases, body) in CLASSES.items():
        lines += [f"class {name}({bases}):", *(f"    {line}" for line in [*body, "pass"])]
        lines.append(f"register_gst_element({name!r}, {name})")
    (folder / "mine").mkdir()
    (folder / "mine/table.py").write_text("\n".join(lines))
    return both_readings(folder, environment, folder / "mine")


@pytest.mark.parametrize("name", CLASSES)
def test_a_class_reads_the_same_from_source(table, name):
    source, imported = table
    assert source[name] == imported[name]


def test_modelpipe_reads_the_same_from_source(tmp_path, environment):
    source, imported = both_readings(tmp_path, environment, modelpipe.MODULES)
    assert len(source) > 30
    for name, expected in imported.items():
        # The catalogue adds what ModelPipe says only in its pad templates for gst-python: the
        # video that a class takes, and that an aggregator of audio or text has one input.
        caps = expected["input_caps"]
        if caps is None:
            expected["input_caps"] = source[name]["input_caps"]
        elif not caps.startswith("video/x-raw"):
            expected["batches"] &= source[name]["batches"]
    assert source == imported
