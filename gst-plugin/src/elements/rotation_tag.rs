//! The `image-orientation` tag, and whether an element upstream has applied it.

use std::sync::Once;

use gst::prelude::*;
use gst::tags::{CustomTag, ImageOrientation, Tag};
use pyml_media::Orientation;

use crate::compat::unreported_moves;
use crate::topology;

const UPRIGHT: &str = "rotate-0";

/// What `image-orientation` was until one of our elements rotated the image.
enum StoredOrientation {}

impl<'a> Tag<'a> for StoredOrientation {
    type TagType = &'a str;
    const TAG_NAME: &'static gst::glib::GStr = gst::glib::gstr!("pyml-stored-orientation");
}

impl CustomTag<'_> for StoredOrientation {
    const FLAG: gst::TagFlag = gst::TagFlag::Decoded;
    const NICK: &'static gst::glib::GStr = gst::glib::gstr!("stored orientation");
    const DESCRIPTION: &'static gst::glib::GStr =
        gst::glib::gstr!("The rotation that made the image upright");
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub(crate) struct RotationTag {
    /// What the image still needs.
    pub(crate) pending: Orientation,
    /// What one of our elements has done to it.
    pub(crate) applied: Orientation,
}

impl RotationTag {
    /// `None` unless it is a tag event that gives an orientation.
    pub(crate) fn of(event: &gst::Event) -> Option<Self> {
        let gst::EventView::Tag(event) = event.view() else { return None };
        let pending = Orientation::named(event.tag().get::<ImageOrientation>()?.get())?;
        let applied = event.tag().get::<StoredOrientation>();
        let applied = applied.and_then(|name| Orientation::named(name.get())).unwrap_or_default();
        Some(Self { pending, applied })
    }
}

/// The same event for an image that is now upright, whether or not `by_us`.
pub(crate) fn cleared(event: gst::Event, by_us: bool) -> gst::Event {
    let is_pending = RotationTag::of(&event).is_some_and(|it| it.pending != Orientation::IDENTITY);
    let (true, gst::EventView::Tag(tag)) = (is_pending, event.view()) else { return event };
    let mut list = tag.tag().to_owned();
    if let Some(old) = tag.tag().get::<ImageOrientation>().filter(|_| by_us) {
        static REGISTER: Once = Once::new();
        REGISTER.call_once(gst::tags::register::<StoredOrientation>);
        list.make_mut().add::<StoredOrientation>(&old.get(), gst::TagMergeMode::Replace);
    }
    list.make_mut().add::<ImageOrientation>(&UPRIGHT, gst::TagMergeMode::Replace);
    gst::event::Tag::builder(list).seqnum(event.seqnum()).build()
}

/// An event that has come in on `pad`, with its tag cleared if a `videoflip` has rotated the image.
pub(crate) fn received(pad: &gst::Pad, event: gst::Event) -> gst::Event {
    let is_pending = RotationTag::of(&event).is_some_and(|it| it.pending != Orientation::IDENTITY);
    if is_pending && topology::upstream(pad).iter().any(is_rotated_at) {
        cleared(event, false)
    } else {
        event
    }
}

fn is_rotated_at(sink: &gst::Pad) -> bool {
    sink.parent_element().is_some_and(|element| {
        unreported_moves::follows_tag(&element)
            || unreported_moves::orientation(&element, sink).is_some_and(Orientation::rotates)
    })
}

/// What the tag will ask for when it reaches `pad`. Caps are agreed before it does.
/// `clears` tells the elements of ours that apply it first.
pub(crate) fn expected(pad: &gst::Pad, clears: impl Fn(&gst::Element) -> bool) -> Orientation {
    let passes = |sink: &gst::Pad| {
        let Some(element) = sink.parent_element() else { return true };
        element.is::<gst::Bin>()
            || !(element.num_sink_pads() > element.num_src_pads()
                || is_rotated_at(sink)
                || clears(&element))
    };
    let upstream = topology::upstream(pad);
    if !upstream.iter().all(passes) {
        return Orientation::IDENTITY;
    }
    // A pad holds a tag back until it has data to push.
    let pads = upstream.iter().chain([pad]).flat_map(|sink| [Some(sink.clone()), sink.peer()]);
    let asked = pads.flatten().find_map(|pad| unreported_moves::tagged(&pad));
    asked.filter(|asked| !is_applied_later(pad, *asked)).unwrap_or_default()
}

/// Whether a `videoflip` after the element of `pad` is set by hand to do what the tag asks. The
/// frames are then left to it, so that they are not rotated twice.
pub(crate) fn is_applied_later(pad: &gst::Pad, asked: Orientation) -> bool {
    let applies = |sink: &gst::Pad| {
        sink.parent_element().is_some_and(|element| {
            !unreported_moves::follows_tag(&element)
                && unreported_moves::orientation(&element, sink) == Some(asked)
        })
    };
    asked.rotates() && topology::downstream(pad).iter().any(applies)
}
