"""Short streams with boxes where a test wants them."""

import re

from tests.harness import subject

WIDTH, HEIGHT, RATE = 64, 48, 25
CAT = ("cat", 8, 8, 16, 16, 0.75)


def finder(runner, boxes, format="RGBA"):
    """An element that adds `boxes`, an expression in the frame's number `n`."""
    body = f"n = self.count - 1\nfor box in {boxes}: add_box(*box)"
    runner.write("find.py", subject("pyml", body, format=format))
    return "pyelement module=find.py"


def scene(runner, boxes, frames, format="RGBA"):
    caps = f"video/x-raw,format={format},width={WIDTH},height={HEIGHT},framerate={RATE}/1"
    return f"videotestsrc num-buffers={frames} ! {caps} ! {finder(runner, boxes, format)}"


def numbered(runner, frames):
    """Each frame raises an alert, whose label is the frame's number."""
    return f"{scene(runner, '[(str(n), 8, 8, 16, 16)]', frames)} ! mp_alert rules={{}} cooldown=0"


def numbers(alerts):
    return [int(alert["detection"]["label"]) for alert in alerts]


def aloud(runner, line, *flags):
    """The command for a line. `-q` would keep `gst-launch-1.0` from printing warnings."""
    return [word for word in runner.command(line, *flags) if word != "-q"]


def warnings_in(runner, result):
    """The lines in which a run that was started `aloud` warns."""
    if runner.backend == "gst":
        return "".join(re.findall("^WARNING.*\n", result.stdout, re.M))
    return "".join(re.findall("^.*WARN.*\n", result.stderr, re.M))
