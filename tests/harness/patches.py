"""Pipelines in which `patchkit` paints a patch, and checks its box after other elements."""

from collections import Counter

FRAMES = 4
RGBA = "video/x-raw,format=RGBA"
SOURCE = (
    f"videotestsrc num-buffers={FRAMES} ! videoconvert ! videoscale "
    f"! {RGBA},width=320,height=240,framerate=30/1"
)
PAINT = "pyelement module=patchkit class=Paint"
CHECK = "pysink module=patchkit class=Check"


def assert_boxes_follow(runner, chains, options="", least=FRAMES):
    """Runs the chains side by side. Each must deliver so many frames, all with the right box."""
    lines = [
        f"{SOURCE} ! {PAINT} ! {chain} ! {CHECK} py::tag={tag} {options}"
        for tag, chain in enumerate(chains)
    ]
    print(*enumerate(chains), sep="\n")
    counts = Counter(runner.run(" ".join(lines)).said)
    assert [chain for tag, chain in enumerate(chains) if counts[tag] < least] == []
