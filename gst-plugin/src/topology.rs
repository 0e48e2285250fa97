//! Finds the elements upstream and downstream of a pad, through bins.

use std::collections::HashSet;
use std::sync::OnceLock;

use gst::glib;
use gst::prelude::*;
use parking_lot::Mutex;
use pyml_media::{Geometry, Size};

/// The image that a pad's caps describe, if they are raw video.
pub(crate) fn geometry(pad: &gst::Pad) -> Option<Geometry> {
    let caps = pad.current_caps()?;
    let video = caps.structure(0).filter(|video| video.has_name("video/x-raw"))?;
    let side = |name| video.get::<i32>(name).ok()?.try_into().ok();
    let aspect = video.get::<gst::Fraction>("pixel-aspect-ratio").ok();
    Some(Geometry {
        size: Size { width: side("width")?, height: side("height")? },
        pixel_aspect: aspect.map_or(1.0, |it| it.numer() as f32 / it.denom() as f32),
    })
}

/// The outermost bin around an element, or else the element.
pub(crate) fn pipeline_of(element: &gst::Element) -> gst::Element {
    element.parent().and_downcast().map_or_else(|| element.clone(), |parent| pipeline_of(&parent))
}

pub(crate) fn internal_links(pad: &gst::Pad) -> impl Iterator<Item = gst::Pad> {
    // SAFETY: it returns a new iterator of pads, or null for a pad with no parent, which the safe
    // binding does not expect.
    let links: Option<gst::Iterator<gst::Pad>> = unsafe {
        let links = gst::ffi::gst_pad_iterate_internal_links(pad.as_ptr());
        (!links.is_null()).then(|| glib::translate::from_glib_full(links))
    };
    links.into_iter().flatten().map_while(Result::ok)
}

/// The sink pads that data passes after the pad `sink`.
pub(crate) fn downstream(sink: &gst::Pad) -> Vec<gst::Pad> {
    let (mut pads, mut seen, mut next) = (vec![sink.clone()], HashSet::new(), 0);
    while let Some(pad) = pads.get(next).cloned() {
        pads.extend(
            internal_links(&pad)
                .filter_map(|src| src.peer())
                .filter(|pad| seen.insert(pad.clone())),
        );
        next += 1;
    }
    pads.split_off(1)
}

/// The sink pads that data passes on its way to the pad `sink`, the nearest first.
pub(crate) fn upstream(sink: &gst::Pad) -> Vec<gst::Pad> {
    let (mut pads, mut seen, mut next) = (vec![sink.clone()], HashSet::new(), 0);
    while let Some(peer) = pads.get(next).map(PadExt::peer) {
        pads.extend(peer.iter().flat_map(internal_links).filter(|pad| seen.insert(pad.clone())));
        next += 1;
    }
    pads.split_off(1)
}

/// Calls `visit` with each sink pad that data from `src` reaches, now or after a later link.
/// Only the first call for a pad does anything.
pub(crate) fn watch_downstream(src: &gst::Pad, visit: fn(&gst::Pad)) {
    static WATCHED: Mark = Mark::new("pyml-watches-downstream");
    if !WATCHED.set(src) {
        return;
    }
    let reach = move |sink: &gst::Pad| {
        visit(sink);
        match sink.parent_element().filter(|element| !element.is::<gst::Bin>()) {
            Some(element) if WATCHED.set(&element) => {
                let watch = move |pad: &gst::Pad| {
                    if pad.direction() == gst::PadDirection::Src {
                        watch_downstream(pad, visit);
                    }
                };
                element.connect_pad_added(move |_, pad| watch(pad));
                element.pads().iter().for_each(watch);
            }
            Some(_) => {}
            // A bin's own pads only lead into it or out of it.
            None => internal_links(sink).for_each(|pad| watch_downstream(&pad, visit)),
        }
    };
    src.connect_linked(move |_, sink| reach(sink));
    src.peer().iter().for_each(reach);
}

/// A flag that any object can be given.
pub(crate) struct Mark {
    name: &'static str,
    key: OnceLock<glib::Quark>,
    setting: Mutex<()>,
}

impl Mark {
    pub(crate) const fn new(name: &'static str) -> Self {
        Self { name, key: OnceLock::new(), setting: Mutex::new(()) }
    }

    fn key(&self) -> glib::Quark {
        *self.key.get_or_init(|| glib::Quark::from_str(self.name))
    }

    pub(crate) fn is_on(&self, object: &impl IsA<glib::Object>) -> bool {
        // SAFETY: this key only ever holds this type, which is never read.
        unsafe { object.qdata::<bool>(self.key()) }.is_some()
    }

    /// Returns whether the object was without it.
    pub(crate) fn set(&self, object: &impl IsA<glib::Object>) -> bool {
        if self.is_on(object) {
            return false;
        }
        let _alone = self.setting.lock();
        let is_new = !self.is_on(object);
        // SAFETY: as above.
        unsafe { object.set_qdata(self.key(), true) };
        is_new
    }
}
