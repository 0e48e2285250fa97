"""Times whole commands, pinned to one core, by the processor time that they use."""

import contextlib
import os
import subprocess
import tempfile
from pathlib import Path

from tests.harness import installation

PINNED = ["chrt", "-b", "0", "taskset", "-c", "0"]
ELEMENTS = Path(__file__).with_name("elements")
REPEATS = 5
# Each timed run takes about this many seconds.
SPAN = 0.4
# The source's buffers are reused, as a pool's are, and not mapped afresh each time.
REUSE = {
    "GLIBC_TUNABLES": "glibc.malloc.mmap_max=0:glibc.malloc.arena_max=1:glibc.malloc.trim_threshold=1000000000"
}


def usage(command, environment):
    """The resources that a successful run of `command` used, with its children."""
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen([*PINNED, *command], env=environment, stdout=log, stderr=log)
        _, status, used = os.wait4(process.pid, 0)
        process.returncode = status
        log.seek(0)
        if status:
            raise RuntimeError(f"{command} failed:\n{log.read().decode()[-2000:]}")
    return used


def seconds(command, environment, repeats=REPEATS):
    """The least of several runs."""
    runs = (usage(command, environment) for _ in range(repeats))
    return min(used.ru_utime + used.ru_stime for used in runs)


def frame_cost(command_for, environment):
    """Microseconds a frame, without start-up. `command_for` takes a number of frames."""
    start, count = seconds(command_for(1), environment), 100
    while (spent := seconds(command_for(count), environment, 1) - start) < SPAN:
        count = int(count * min(20, 1.5 * SPAN / max(spent, 0.001)))
    return (seconds(command_for(count), environment) - start) / (count - 1) * 1e6


@contextlib.contextmanager
def environments(*folders, gstreamer=None):
    """One for pyml and one for gst-python. Each has only its own host, `folders` to
    find elements in, and caches of its own. `gstreamer="1.28"` chooses conda-forge's."""
    base = installation.variables(gstreamer)
    system = installation.plugins(base)
    path = ":".join(map(str, folders))
    with tempfile.TemporaryDirectory() as scratch:

        def make(name, host):
            plugins = Path(scratch, name)
            plugins.mkdir()
            for plugin in [*filter(None, [host]), system / "libgstcoreelements.so"]:
                (plugins / plugin.name).symlink_to(plugin)
            return base | {
                **REUSE,
                "GST_PLUGIN_SYSTEM_PATH": str(plugins),
                "GST_PLUGIN_PATH": path,
                "GST_REGISTRY": f"{plugins}.bin",
                "XDG_CACHE_HOME": f"{plugins}.cache",
            }

        ours = Path(os.environ["GST_PLUGIN_PATH"].split(":")[0], "libgstpyml.so")
        yield make("ours", ours), make("peer", system / "libgstpython.so"), make("bare", None)


def launch(line):
    return ["gst-launch-1.0", "-q", *line.split()]


def feed(caps, size, element):
    """A function from a number of buffers to a command. The source touches no memory."""
    source = f"fakesrc format=time sizetype=fixed sizemax={size} filltype=nothing"
    return lambda count: launch(f"{source} num-buffers={count} ! {caps} ! {element} fakesink")


def row(label, ours, theirs, unit):
    print(f"  {label:46} {ours:9.2f} {theirs:10.2f} {unit:3} {theirs / ours:7.1f}x", flush=True)


def heading(title, peer):
    print(f"\n{title:48} {'pyml':>9} {peer:>10}", flush=True)
