"""Writes one behaviour as a class of either calling convention."""

import textwrap

CONVENTIONS = ["pyml", "g2g"]

# A sink that says what each frame carries.
PROBE = "pysink module=kit class=Probe"

TEMPLATES = {
    "pyml": """
class Subject(pyml.Transform):
    INPUT_CAPS = {caps!r}
    count = 0
{members}
    def start(self):
{start}
    def drain(self):
{end}
    def process(self, frame):
        self.count += 1
        width, height = frame.width, frame.height
        planes = lambda: frame.planes
        add_box = frame.add_detection
        add_blob = frame.blobs.__setitem__
{body}
""",
    "g2g": """
class Subject:
    INPUT_CAPS = {caps!r}
    count = 0
{members}
    def __init__(self):
{start}
    def g2g_eos(self):
{end}
    def g2g_process(self, buf, width, height, fmt, meta):
        self.count += 1
        planes = lambda: tight_planes(buf, width, height, fmt)
        add_box = box_adder(meta)
        add_blob = meta.add_blob
{body}
""",
}


def subject(convention, body="pass", *, format="RGB", top="", members="", start="pass", end="pass"):
    """The source of a module. `body` runs for each frame, and can use `self.count`,
    `width`, `height`, `planes()`, `add_box(...)`, `add_blob(...)` and all of `kit`."""

    def block(source, depth):
        return textwrap.indent(textwrap.dedent(source).strip("\n"), "    " * depth)

    return f"from kit import *\n{block(top, 0)}\n" + TEMPLATES[convention].format(
        caps=format and f"video/x-raw,format={format}",
        members=block(members, 1),
        start=block(start, 2),
        end=block(end, 2),
        body=block(body, 2),
    )
