"""The README's first screen, with a real model."""

import re
import sys

from tests.harness import BACKENDS, ROOT, Runner
from tests.test_manual import BLOCK
from tests.test_manual_recipes import cat, images, write_video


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
        before, after = (images(runner.folder / name) for name in ("street.mp4", "counted.mp4"))
        drawn = [
            (abs(new.astype(int) - old) > 80).any(2).sum()
            for old, new in zip(before, after, strict=True)
        ]
        assert len(drawn) == 3 and min(drawn) > 500, drawn
        chosen = loop.replace("(description,", f"(description, backend={runner.backend!r},")
        printed = runner.execute([sys.executable, "-c", chosen], 240).stdout
        assert len(re.findall(r"\('cat', \d\)", printed)) == 3, printed
