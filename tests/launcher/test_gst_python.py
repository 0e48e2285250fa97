"""Under the launcher, ModelPipe's names are ours even beside gst-python's loader."""

import shlex

import pytest

from tests.harness import modelpipe

# An element for the loader, which says what mode ModelPipe was imported in.
THEIRS = """
import sys
import gi
gi.require_version("GstBase", "1.0")
from gi.repository import Gst, GstBase

class Theirs(GstBase.BaseTransform):
    __gtype_name__ = "{name}"
    __gstmetadata__ = ("Theirs", "Filter", "Passes frames on", "Nobody")
    __gsttemplates__ = tuple(
        Gst.PadTemplate.new(name, direction, Gst.PadPresence.ALWAYS, Gst.Caps.new_any())
        for name, direction in (("sink", Gst.PadDirection.SINK), ("src", Gst.PadDirection.SRC))
    )

    def do_transform_ip(self, buffer):
        mode = getattr(sys.modules.get("backend"), "BACKEND", "none")
        print(f'> "theirs {{mode}}"', flush=True)
        return Gst.FlowReturn.OK

__gstelementfactory__ = ("{name}", Gst.Rank.NONE, Theirs)
"""

LINE = "videotestsrc num-buffers=1 ! videoconvert ! {} ! fakesink"


@pytest.fixture(params=["{loader}:{ours}", "{ours}:{loader}"])
def beside_loader(request, on_gst, system_plugins):
    """With the two plugins scanned in either order."""
    for name in ("mp_rgb", "theirs"):
        on_gst.write(f"loader/python/their_{name}.py", THEIRS.format(name=name))
    loader = on_gst.folder / "loader"
    (loader / "libgstpython.so").symlink_to(system_plugins / "libgstpython.so")
    ours = on_gst.attempt("--plugin-path").stdout.strip()
    on_gst.environment |= {
        "GST_PLUGIN_PATH": request.param.format(loader=loader, ours=ours),
        "GST_REGISTRY": on_gst.folder / "registry.bin",
        # The loader's elements cause GLib criticals.
        "G_DEBUG": None,
    }
    return on_gst


def said(runner, program, middle, **variables):
    """Unlike `Runner.run`, bears with the loader's complaints about its own bindings."""
    result = runner.finish(runner.start([program, *shlex.split(LINE.format(middle))], **variables))
    assert result.status == 0, result
    return sorted(result.said)


def test_a_contested_name_is_ours_under_the_launcher_only(beside_loader):
    programs = ["gst-launch-1.0", "pyml-launch", "gst-launch-1.0"]
    heard = [said(beside_loader, program, "mp_rgb") for program in programs]
    assert heard == [["theirs none"], ["RGB"], ["theirs none"]]


@pytest.mark.parametrize("middle", ["theirs ! mp_rgb ! mp_rgb", "mp_rgb ! mp_rgb ! theirs"])
def test_it_stays_ours_when_the_loader_runs_too(beside_loader, middle):
    assert said(beside_loader, "pyml-launch", middle) == ["RGB", "RGB", "theirs none"]


def test_the_loader_imports_modelpipe_in_our_mode(beside_loader):
    path = f"{beside_loader.environment['GST_PLUGIN_PATH']}:{modelpipe.MODULES.parent}"
    variables = {"GST_PLUGIN_PATH": path, "MP_BACKEND": "gst"}
    assert said(beside_loader, "pyml-launch", "theirs ! mp_tracker", **variables) == ["theirs g2g"]


def test_a_companion_s_name_follows_the_same_rule(beside_loader):
    beside_loader.write("loader/python/their_sink.py", THEIRS.format(name="mp_metasink"))
    assert said(beside_loader, "gst-launch-1.0", "mp_metasink") == ["theirs none"]
    line = ["videotestsrc", "num-buffers=1", "!", "mp_metasink"]
    result = beside_loader.finish(beside_loader.start(["pyml-launch", *line]))
    record = '{"pyml-format":2,"pts":0.0,"stream_time":0.0,"detections":[]}'
    assert record in result.stdout.splitlines(), result
