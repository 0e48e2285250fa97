"""Runs what the manual shows. A `python` block that starts with a file's name is saved, and any
other is run. Each `sh` block is run, with a sink that needs no display.
The README and the recipes have tests of their own."""

import re
import subprocess
import sys

import pytest

from tests.harness import EXAMPLES, ROOT

PAGES = [ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def pages(pattern, among=PAGES):
    found = [page for page in among if re.search(pattern, page.read_text())]
    return pytest.mark.parametrize("page", found, ids=lambda page: str(page.relative_to(ROOT)))


@pages(BLOCK)
def test_the_classes_and_commands_run(gst, page):
    (gst.folder / "examples").symlink_to(EXAMPLES)
    saved = []
    for language, source in BLOCK.findall(page.read_text()):
        if language == "sh":
            script = source.replace("autovideosink", "fakesink")
            gst.execute(["bash", "-e", "-c", script], time_limit=240)
        elif name := re.match(r"# (\w+\.py)\n", source):
            saved.append(gst.write(name[1], source))
        else:
            gst.execute([sys.executable, "-c", source])
    for file in saved:
        if "(pyml.Transform)" in file.read_text():
            gst.run(f"videotestsrc num-buffers=2 ! pyelement module={file.name} ! fakesink", 240)


def test_the_programs_have_the_right_types(tmp_path):
    blocks = BLOCK.findall((ROOT / "docs/python.md").read_text())
    programs = [tmp_path / f"program_{number}.py" for number in range(len(blocks))]
    for program, (_, source) in zip(programs, blocks, strict=True):
        program.write_text(source)
    subprocess.run([sys.executable, "-m", "mypy", *programs], cwd=ROOT, check=True)


@pages(r"\]\((?!https:)", sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]))
def test_every_link_leads_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", one).lower().replace(" ", "-") for one in headings
            ]
