"""For a Python application that drives GStreamer itself."""

import os


def register() -> None:
    """Gives this process's GStreamer the elements of this installation of pyml.

    It needs PyGObject, and calls `Gst.init` unless the application has.
    """
    import ctypes

    # Ahead of GStreamer's libunwind: with two unwinders, a C++ exception in torch aborts.
    ctypes.CDLL("libgcc_s.so.1", ctypes.RTLD_GLOBAL)
    import gi

    gi.require_version("Gst", "1.0")
    from gi.repository import Gst

    Gst.init([])
    Gst.Plugin.load_file(os.path.join(os.path.dirname(__file__), "gstreamer-1.0", "libgstpyml.so"))
