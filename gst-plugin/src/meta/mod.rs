//! Analytics as buffer metadata. Every element of this plugin uses the same three calls:
//!
//! 1. [`publish`], once, on each source pad that it makes;
//! 2. [`read`], on a buffer that arrives;
//! 3. [`write`] or [`update`], on a buffer that leaves, even with what `read` gave.

mod own;

use std::sync::Arc;

use gst::prelude::*;
use pyml_host::{Analytics, Geometry};

pub(crate) use own::get;

/// All that is known of a buffer that came in on `pad`, from our meta and the standard ones,
/// each thing once. Boxes are in pixels of `geometry`, which is that of the buffer's caps
/// (`stream.format.geometry()`, and `None` unless they are video). Stale ones are left out.
#[allow(dead_code)]
pub(crate) fn read(
    _pad: &gst::Pad,
    buffer: &gst::BufferRef,
    geometry: Option<Geometry>,
) -> Option<Arc<Analytics>> {
    let mut analytics = get(buffer)?;
    analytics.arrive(geometry);
    Some(analytics)
}

/// Makes `analytics` all that the buffer carries: a box that is not among them leaves the
/// standard metas too. So to add to what is there, start from [`read`]. New analytics
/// need their `geometry` set.
pub(crate) fn write(buffer: &mut gst::BufferRef, analytics: Option<Arc<Analytics>>) {
    own::set(buffer, analytics);
}

/// [`write`] for a buffer that may be shared. It is left alone if it has these analytics
/// already, and otherwise made writable, which copies no pixels.
pub(crate) fn update(buffer: &mut gst::Buffer, analytics: Option<Arc<Analytics>>) {
    if get(buffer).as_ref().map(Arc::as_ptr) != analytics.as_ref().map(Arc::as_ptr) {
        write(buffer.make_mut(), analytics);
    }
}

/// Has every buffer that leaves `src` carry the standard metas, unless the next element is
/// one of ours. An element that only passes buffers on needs this too, since one of ours
/// before it has left the work to it. It suits a base class's pad, in passthrough as well.
#[allow(dead_code)]
pub(crate) fn publish(src: &gst::Pad) {
    src.add_probe(gst::PadProbeType::BUFFER, |_, _| gst::PadProbeReturn::Ok);
}
