"""Fails on an invalid access anywhere, and on an undefined value or a leak in our own code."""

import os
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from xml.etree import ElementTree

from tests.harness import installation

VALGRIND = ["valgrind", "--xml=yes", "--leak-check=full", "--show-leak-kinds=definite"]
OURS = ("libgstpyml.so", "_native.abi3.so", "libpyml_g2g.so")
# The dynamic loader reads whole words, and these two only allocate and copy for their callers.
LOADER, PLUMBING = "ld-linux", ("vgpreload", "libc.so")
# What this allocates, such as Python's types, is made once and lives as long as the process.
START_UP = "pyml_host::loader::runtime"


def host(name, settings=""):
    return f"pyelement module={Path(__file__).with_name('classes.py')} class={name} {settings}"


def source(format):
    return f"videotestsrc num-buffers=6 ! video/x-raw,format={format},width=67,height=51"


BOTH = f"{host('Native')} ! {host('Portable')}"
WORKERS = f"{host('Native', 'workers=2 max-batch=2')} ! {host('Portable', 'executor=process')}"
SOUND = f"audiotestsrc num-buffers=4 ! {host('Sound')} ! fakesink"
MOVERS = "videoflip video-direction=90r ! videocrop left=4 ! videoscale ! video/x-raw,width=94,height=134"
ZONES = '[{"name":"a","line":[9,0,9,50]}]'
CASCADE = (
    f"{host('Native')} ! pyml_track ! pyml_zones zones={ZONES} ! {host('Objects', 'interval=2')} "
    f"! identity ! {host('Awaits', 'concurrency=3')} ! pyml_overlay"
)
# g2g's own parser takes one level of quotes away.
G2G_CASCADE = CASCADE.replace(ZONES, f"'{ZONES}'")
GSTREAMER = [
    f"{source('NV12')} ! {CASCADE} ! fakesink",
    *(
        f"{source(format)} ! {BOTH} ! pyml_alert rules={{}} ! pyml_overlay ! pyml_metasink"
        for format in ("RGB", "NV12", "I420")
    ),
    f"{source('RGB')} ! tee name=t t. ! queue ! fakesink t. ! queue ! {WORKERS} ! {host('Resize')} ! fakesink",
    f"{source('NV12')} ! pyml_motion ! {host('Native', 'executor=process')} ! videoconvert ! fakesink",
    f"{source('RGB')} ! {BOTH} ! videoconvert ! {MOVERS} ! pyml_overlay ! fakesink {SOUND}",
    f"pyml_streammux name=m ! {BOTH} ! pyml_streamdemux name=d d.src_0 ! fakesink d.src_1 ! fakesink "
    f"{source('RGB')} ! m.sink_0 {source('NV12')} ! m.sink_1",
]
G2G = [
    f"videotestsrc num-buffers=6 ! videoconvert ! video/x-raw,format=NV12 ! {G2G_CASCADE} ! fakesink",
    f"videotestsrc num-buffers=6 ! videoconvert ! video/x-raw,format=RGB ! {WORKERS} ! {host('Resize')} ! fakesink {SOUND}",
    f"videotestsrc num-buffers=6 ! videoconvert ! video/x-raw,format=NV12 ! {BOTH} ! fakesink",
]


def is_fault(error):
    frames = [frame.findtext("obj", "") for frame in error.find("stack")]
    if error.findtext("kind").startswith("Leak") and START_UP in (
        one.text for one in error.iter("fn")
    ):
        return False
    if error.findtext("kind").startswith(("Invalid", "Mismatched", "Overlap")):
        return not any(LOADER in frame for frame in frames[:2])
    return next((one for one in frames if not any(part in one for part in PLUMBING)), "").endswith(
        OURS
    )


def faults(command):
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {
            "PYTHONMALLOC": "malloc",
            "G_SLICE": "always-malloc",
            "ORC_CODE": "backup",
        }
        wrapped = [
            *VALGRIND,
            "--child-silent-after-fork=yes",
            f"--xml-file={folder}/%p.xml",
            *command,
        ]
        with subprocess.Popen(wrapped, env=environment, stdout=subprocess.DEVNULL) as process:
            assert process.wait() == 0, command
        errors = ElementTree.parse(f"{folder}/{process.pid}.xml").findall("error")
    found = [
        "\n    ".join(
            [error.findtext("kind"), *(frame.findtext("fn", "?") for frame in error.iter("frame"))]
        )
        for error in filter(is_fault, errors)
    ]
    print(f"{len(found)} faults in {shlex.join(command)}", *found, sep="\n  ", flush=True)
    return len(found)


commands = [["gst-launch-1.0", "-q", "--no-fault", *line.split()] for line in GSTREAMER]
if not installation.IS_NEW:
    commands += [["pyml-g2g", "-q", "--threads", *line.split()] for line in G2G]
# The registry is made here, and not under valgrind.
subprocess.check_output(["gst-inspect-1.0", "pyelement"])
with ThreadPoolExecutor(2) as pool:
    sys.exit(sum(pool.map(faults, commands)) > 0)
