"""The same work as hosted.py, for gst-python. Its loader takes one element from each file."""

import importlib

import gi

gi.require_version("Gst", "1.0")
gi.require_version("GstVideo", "1.0")
gi.require_version("GstBase", "1.0")
from gi.repository import Gst, GstBase  # noqa: E402


def element(name, transform, **modules):
    """A factory for an in-place filter that calls `transform` with each buffer.
    `modules` are imported when it starts, so that other elements do not pay for them."""

    def set_caps(self, caps, _):
        vars(self).update({key: importlib.import_module(name) for key, name in modules.items()})
        structure = caps.get_structure(0)
        self.shape = structure.get_int("height")[1], structure.get_int("width")[1], 4
        return True

    templates = tuple(
        Gst.PadTemplate.new(pad, direction, Gst.PadPresence.ALWAYS, Gst.Caps.new_any())
        for pad, direction in [("src", Gst.PadDirection.SRC), ("sink", Gst.PadDirection.SINK)]
    )
    members = {
        # Newer PyGObject would take the class for one of its own, and never call its methods.
        "__module__": __name__,
        "__gtype_name__": name,
        "__gstmetadata__": (name, "Filter", "A benchmark's peer", "The pyml developers"),
        "__gsttemplates__": templates,
        "do_set_caps": set_caps,
        "do_transform_ip": transform,
    }
    return name, Gst.Rank.NONE, type(GstBase.BaseTransform)(name, (GstBase.BaseTransform,), members)
