import sys
import textwrap

import av
import numpy as np
import pytest

from tests.harness import BACKENDS, Runner


def write_clip(path, frames, size=(64, 48), **options):
    """25 frames a second. The grey of each tells its number, up to 50."""
    with av.open(path, "w") as file:
        stream = file.add_stream("libx264", rate=25, options={"g": "10", "qp": "4"} | options)
        stream.cctx.width, stream.cctx.height = size
        for number in range(frames):
            pixels = np.full((size[1], size[0], 3), number % 50 * 5, np.uint8)
            file.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, format="rgb24")))
        file.mux(stream.encode())


@pytest.fixture(scope="session")
def clips(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clips")
    for name, frames in {"clip.mp4": 50, "clip.mkv": 50, "long.mp4": 2000}.items():
        write_clip(folder / name, frames)
    # With no B-frames, its first frame has the time 0.
    write_clip(folder / "plain.mp4", 1000, bf="0")
    return folder


class Programs(Runner):
    """Runs Python programs that have `programkit`, and no variable that leads to pyml's plugin."""

    def command(self, source):
        text = "from programkit import *\n" + textwrap.dedent(source)
        return [sys.executable, "-W", "error", self.write("program.py", text)]

    def run(self, source, **variables):
        result = self.execute(self.command(source), **variables)
        assert result.stderr == "", result
        return result

    def frames_in(self, name):
        with av.open(self.folder / name) as file:
            return sum(1 for _ in file.decode(video=0))


@pytest.fixture(params=BACKENDS)
def backend(request, tmp_path, environment, clips):
    for clip in clips.iterdir():
        (tmp_path / clip.name).symlink_to(clip)
    own = {"TEST_BACKEND": request.param, "GST_PLUGIN_PATH": None}
    own["GST_REGISTRY"] = environment["GST_REGISTRY"] + "-programs"
    return Programs(request.param, tmp_path, environment | own)
