"""The README's first screen, with a real model."""

import re
import sys

import av

from tests.harness import BACKENDS, ROOT, Runner
from tests.test_manual import BLOCK
from tests.test_manual_recipes import cat, write_video


def test_the_command_and_the_loop_track_an_object(tmp_path, environment):
    (_, source), (_, command), (_, loop) = BLOCK.findall((ROOT / "README.md").read_text())
    runners = [
        Runner(name, tmp_path / name, environment | {"OMP_NUM_THREADS": 1}) for name in BACKENDS
    ]
    for runner in runners:
        runner.write("detect.py", source)
        write_video(runner.folder / "street.mp4", cat(3))
        chosen = command.replace("pyml-launch", f"pyml-launch --backend {runner.backend}")
        runner.execute(["bash", "-e", "-c", chosen], 240)
        with av.open(runner.folder / "counted.mp4") as file:
            assert len([*file.decode(video=0)]) == 3
    printed = runners[0].execute([sys.executable, "-c", loop], 240).stdout
    assert len(re.findall(r"\('cat', \d\)", printed)) == 3, printed
