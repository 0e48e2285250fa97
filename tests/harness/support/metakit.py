"""A third-party element, which reads and writes GStreamer's standard metas."""

import ctypes
from ctypes import POINTER, c_int, c_uint, c_void_p

import gi
from appkit import Gst, GstVideo, finish

gi.require_version("GstBase", "1.0")
from gi.repository import GLib, GObject, GstBase  # noqa: E402

if Gst.version() >= (1, 24):
    gi.require_version("GstAnalytics", "1.0")
    from gi.repository import GstAnalytics

    RELATE_TO = GstAnalytics.RelTypes.RELATE_TO

core = ctypes.CDLL("libgstreamer-1.0.so.0")
video = ctypes.CDLL("libgstvideo-1.0.so.0")


class Region(ctypes.Structure):
    """PyGObject can neither list these nor remove them."""

    _fields_ = (
        ("header", c_void_p * 2),
        ("quark", c_uint),
        *[(name, c_int) for name in ("id", "parent_id", "x", "y", "w", "h")],
    )

    def param(self, name):
        found = video.gst_video_region_of_interest_meta_get_param(ctypes.byref(self), name.encode())
        return found and core.gst_structure_to_string(c_void_p(found)).decode()

    def field(self, name, field):
        text = self.param(name)
        return text and Gst.Structure.new_from_string(text).get_value(field)

    def set_field(self, name, field, number):
        found = video.gst_video_region_of_interest_meta_get_param(ctypes.byref(self), name.encode())
        core.gst_structure_set(
            c_void_p(found), field.encode(), address(GObject.TYPE_INT), number, None
        )

    def add_param(self, text):
        param = c_void_p(core.gst_structure_new_from_string(text.encode()))
        video.gst_video_region_of_interest_meta_add_param(ctypes.byref(self), param)


core.gst_buffer_iterate_meta_filtered.restype = POINTER(Region)
core.gst_buffer_get_meta.restype = c_void_p
core.gst_structure_new_from_string.restype = c_void_p
core.gst_structure_to_string.restype = ctypes.c_char_p
video.gst_video_region_of_interest_meta_get_param.restype = c_void_p
video.gst_buffer_add_video_region_of_interest_meta.restype = POINTER(Region)


def address(thing):
    return c_void_p(hash(thing))


def regions(buffer):
    state, api = c_void_p(), address(GstVideo.video_region_of_interest_meta_api_get_type())
    found = []
    while meta := core.gst_buffer_iterate_meta_filtered(address(buffer), ctypes.byref(state), api):
        found.append(meta.contents)
    return found


def add_region(buffer, label, *box, params=()):
    add = video.gst_buffer_add_video_region_of_interest_meta
    region = add(address(buffer), label.encode(), *box).contents
    for param in params:
        region.add_param(param)


def remove_region(buffer, region):
    assert core.gst_buffer_remove_meta(address(buffer), ctypes.byref(region))


def region_boxes(buffer):
    """In the form that `kit.Probe` gives boxes."""
    return [
        [
            *[GLib.quark_to_string(one.quark), one.x, one.y, one.w, one.h],
            one.field("detection", "confidence"),
            one.field("object_id", "id"),
        ]
        for one in regions(buffer)
    ]


def relations(buffer):
    """The buffer's relation meta, which is added if there is none."""
    found = GstAnalytics.buffer_get_analytics_relation_meta(buffer)
    return found or GstAnalytics.buffer_add_analytics_relation_meta(buffer)


def remove_relations(buffer):
    api = address(GstAnalytics.relation_meta_api_get_type())
    meta = c_void_p(core.gst_buffer_get_meta(address(buffer), api))
    assert core.gst_buffer_remove_meta(address(buffer), meta)


def entries(buffer, kind, of=None):
    """The relation meta's entries of a kind such as "od", or those that `of` relates to."""
    meta = GstAnalytics.buffer_get_analytics_relation_meta(buffer)
    ids = range(GstAnalytics.relation_get_length(meta) if meta else 0)
    wanted = (id for id in ids if of is None or meta.get_relation(of.id, id) == RELATE_TO)
    tried = (getattr(meta, f"get_{kind}_mtd")(id) for id in wanted)
    return [entry for is_one, entry in tried if is_one]


def add_box(buffer, label, *box):
    return relations(buffer).add_od_mtd(GLib.quark_from_string(label), *box)[1]


def add_class(buffer, label, score, of=None):
    entry = relations(buffer).add_one_cls_mtd(score, GLib.quark_from_string(label))[1]
    if of:
        relate(buffer, of, entry)


def relate(buffer, one, other):
    relations(buffer).set_relation(RELATE_TO, one.id, other.id)


def classes(buffer, of=None):
    found = entries(buffer, "cls", of)
    return [[GLib.quark_to_string(one.get_quark(0)), one.get_level(0)] for one in found]


def relation_boxes(buffer):
    def describe(box):
        tracks = [track.get_info()[1] for track in entries(buffer, "tracking", box)]
        return [
            GLib.quark_to_string(box.get_obj_type()),
            *box.get_location()[1:],
            *(tracks or [None]),
        ]

    return [describe(box) for box in entries(buffer, "od")]


def standard_boxes(buffer):
    """The boxes, which both metas must agree on where there are two."""
    boxes = region_boxes(buffer)
    if Gst.version() >= (1, 24):
        assert sorted(relation_boxes(buffer), key=str) == sorted(boxes, key=str)
    return boxes


class Other(GstBase.BaseTransform):
    __gstmetadata__ = ("Other", "Filter", "Calls a function", "The pyml developers")
    __gsttemplates__ = tuple(
        Gst.PadTemplate.new(name, direction, Gst.PadPresence.ALWAYS, Gst.Caps.new_any())
        for name, direction in [("src", Gst.PadDirection.SRC), ("sink", Gst.PadDirection.SINK)]
    )

    def do_transform_ip(self, buffer):
        self.step(buffer)
        return Gst.FlowReturn.OK


def run(line, **steps):
    """At each `identity name=NAME` in the pipeline, calls the step of that name with each buffer.
    Returns the text of the warnings."""
    pipeline = Gst.parse_launch(line) if isinstance(line, str) else line
    for marker in list(pipeline.children):
        if marker.get_factory().get_name() == "identity" and marker.get_name() in steps:
            other, after = Other(), marker.get_static_pad("src").get_peer()
            other.step = steps[marker.get_name()]
            pipeline.add(other)
            marker.get_static_pad("src").unlink(after)
            marker.link(other)
            other.get_static_pad("src").link(after)
    warnings = (one for one in finish(pipeline) if one.type == Gst.MessageType.WARNING)
    return [warning.parse_warning()[0].message for warning in warnings]
