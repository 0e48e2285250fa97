"""Plays a pipeline whose elements `early` and `late` are linked only after `early` has started.

A CUDA element with no neighbour to ask makes a context of its own.
"""

import sys
from ctypes import CDLL, c_int64, c_void_p

NULL, PAUSED, PLAYING = 1, 3, 4
EOS, ERROR = 1, 2

gst = CDLL("libgstreamer-1.0.so.0")


def call(name, *arguments):
    function = getattr(gst, name)
    function.restype = c_void_p
    return c_void_p(function(*arguments))


gst.gst_init(None, None)
pipeline = call("gst_parse_launch", sys.argv[1].encode(), None)
early, late = (call("gst_bin_get_by_name", pipeline, name) for name in (b"early", b"late"))
gst.gst_element_set_state(early, PAUSED)
assert gst.gst_element_link(early, late)
gst.gst_element_set_state(pipeline, PLAYING)
bus = call("gst_element_get_bus", pipeline)
assert call("gst_bus_timed_pop_filtered", bus, c_int64(50 * 10**9), EOS | ERROR)
gst.gst_element_set_state(pipeline, NULL)
gst.gst_object_unref(pipeline)
