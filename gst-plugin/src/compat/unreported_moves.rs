//! GStreamer before 1.28 drops the standard metas at a flip or a crop, and does not report the
//! change. A blur or an upload drops them too, but leaves every box right, so only the elements
//! upstream tell the two apart.
//! Test: `test_boxes_follow_where_the_change_is_reported_and_are_dropped_elsewhere`.

use gst::glib;
use gst_base::prelude::*;
use gst_video::VideoOrientationMethod as Method;

/// How many elements move the image between `pad` and the nearest elements of ours upstream.
pub(crate) fn count(pad: &gst::Pad, is_ours: fn(&gst::Element) -> bool) -> usize {
    let (mut pads, mut next, mut count) = (vec![pad.clone()], 0, 0);
    while let Some(pad) = pads.get(next).cloned() {
        next += 1;
        let earlier = if pad.direction() == gst::PadDirection::Sink {
            Vec::from_iter(pad.peer())
        } else {
            match pad.parent_element().filter(|_| next > 1) {
                Some(element) if is_ours(&element) => continue,
                element => count += usize::from(element.is_some_and(|one| moves_image(&one, &pad))),
            }
            pad.iterate_internal_links().into_iter().map_while(Result::ok).collect()
        };
        for pad in earlier {
            if !pads.contains(&pad) {
                pads.push(pad);
            }
        }
    }
    count
}

fn moves_image(element: &gst::Element, src: &gst::Pad) -> bool {
    // A bin is judged by what is in it, and a passthrough changes nothing.
    if element.downcast_ref::<gst_base::BaseTransform>().is_none_or(|one| one.is_passthrough()) {
        return false;
    }
    let is_a = |name| glib::Type::from_name(name).is_some_and(|type_| element.type_().is_a(type_));
    if is_a("GstVideoCrop") || is_a("GstGeometricTransform") || is_a("GstGLTransformation") {
        return true;
    }
    if is_a("GstVideoBox") {
        return ["left", "right", "top", "bottom"]
            .iter()
            .any(|side| element.property::<i32>(side) != 0);
    }
    match is_a("GstVideoDirection").then(|| element.property("video-direction")) {
        None | Some(Method::Identity) => false,
        // A converter that is told to follow the tags is at work even when they ask for no rotation.
        Some(Method::Auto) => is_a("GstVideoFlip") || is_tagged_as_rotated(src),
        Some(_) => true,
    }
}

fn is_tagged_as_rotated(src: &gst::Pad) -> bool {
    src.iterate_internal_links().into_iter().map_while(Result::ok).any(|sink| {
        (0..).map_while(|index| sink.sticky_event::<gst::event::Tag>(index)).any(|event| {
            event
                .tag()
                .get::<gst::tags::ImageOrientation>()
                .is_some_and(|rotation| rotation.get() != "rotate-0")
        })
    })
}
