"""The pipelines of ModelPipe's PIPELINES.md. Many name outside servers: never start them."""

import re
import shlex
import subprocess

from tests.harness import modelpipe

# What makes a file of each kind, for g2g's parser to look into.
SAMPLES = {
    ".mp4": "videotestsrc num-buffers=2 ! video/x-raw,format=I420 ! x264enc ! mp4mux",
    ".wav": "audiotestsrc num-buffers=2 ! wavenc",
}


def lines():
    """Each pipeline's words."""
    text = (modelpipe.PACKAGE / "PIPELINES.md").read_text()
    found = re.findall(r"python mp-launch\.py +([^`\n]* ! [^`\n]*)", text.replace("\\\n", " "))
    return [shlex.split(line) for line in found]


def write_inputs(folder):
    """Small stand-ins for the files that the lines read."""
    prefix = "location=data/"
    (folder / "data").mkdir()
    for name in {word for words in lines() for word in words if word.startswith(prefix)}:
        path = folder / "data" / name.removeprefix(prefix)
        path.touch()
        if source := SAMPLES.get(path.suffix):
            line = [*source.split(), "!", "filesink", f"location={path}"]
            subprocess.run(["gst-launch-1.0", "-q", *line], check=True)
