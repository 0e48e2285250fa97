//! Gets the pipeline to use the primary context, which torch and CuPy use.
//!
//! GStreamer's CUDA elements ask their neighbours for a context before they
//! make one of their own. Answering with the primary one puts decoded frames
//! where Python can reach them.

use std::collections::BTreeMap;

use gst::glib::translate::*;
use gst::prelude::*;
use parking_lot::Mutex;
use pyml_media::{Result, error};

use super::library::{Library, library};
use crate::log::CAT;

const CONTEXT_TYPE: &str = "gst.cuda.context";
const DEVICE_PROPERTY: &str = "cuda-device-id";

/// How many elements to look past for one that names a device.
const REACH: usize = 64;

/// A `GstCudaContext`.
#[derive(Clone)]
pub(super) struct Context(pub(super) gst::Object);

impl Context {
    /// One for each device, for the rest of the process's life.
    pub(super) fn primary(ordinal: i32) -> Result<Self> {
        static WRAPPED: Mutex<BTreeMap<i32, Context>> = Mutex::new(BTreeMap::new());
        let mut wrapped = WRAPPED.lock();
        if let Some(context) = wrapped.get(&ordinal) {
            return Ok(context.clone());
        }
        let (library, handle) = (library()?, pyml_media::cuda::primary_context(ordinal)?);
        // SAFETY: the handle is that device's context, and is never released. The result is ours.
        let context: Option<gst::Object> =
            unsafe { from_glib_full((library.context_new_wrapped)(handle as _, ordinal)) };
        let context =
            context.ok_or_else(|| error!(Memory, "GStreamer cannot use CUDA device {ordinal}"))?;
        Ok(wrapped.entry(ordinal).or_insert(Self(context)).clone())
    }

    /// The one that an element has offered, or was given by its pipeline.
    pub(super) fn held_by(element: &gst::Element) -> Option<Self> {
        element.context(CONTEXT_TYPE)?.structure().get(CONTEXT_TYPE).ok().map(Self)
    }

    pub(super) fn ordinal(&self) -> i32 {
        device_named_by(self.0.upcast_ref()).unwrap_or(0)
    }

    pub(super) fn handle(&self, library: &Library) -> usize {
        // SAFETY: the object is a live context.
        unsafe { (library.context_handle)(self.0.as_ptr()) as usize }
    }

    fn wrapper(&self) -> Result<gst::Context> {
        // SAFETY: the object is a live context, and the result is ours.
        Ok(unsafe { from_glib_full((library()?.context_wrapper)(self.0.as_ptr())) })
    }
}

fn device_named_by(object: &gst::glib::Object) -> Option<i32> {
    object.find_property(DEVICE_PROPERTY)?;
    object
        .property_value(DEVICE_PROPERTY)
        .transform::<i32>()
        .ok()?
        .get()
        .ok()
        .filter(|ordinal| *ordinal >= 0)
}

/// The device that the nearest element beyond `pad` is set to use.
fn device_beyond(pad: &gst::Pad) -> Option<i32> {
    let next = |pad: &gst::Pad| {
        let peer = pad.peer()?;
        peer.iterate_internal_links().into_iter().next()?.ok()
    };
    let owners = std::iter::successors(Some(pad.clone()), next)
        .take(REACH)
        .filter_map(|pad| pad.peer()?.parent());
    owners.into_iter().find_map(|owner| device_named_by(owner.upcast_ref()))
}

/// Answers a query that came through `pad`, if it is for CUDA and the class uses device memory.
pub(crate) fn answer_query(
    pad: &gst::Pad,
    query: &mut gst::QueryRef,
    uses_cuda: impl FnOnce() -> bool,
) -> bool {
    let gst::QueryViewMut::Context(query) = query.view_mut() else { return false };
    let Some(element) = pad.parent_element().filter(|_| query.context_type() == CONTEXT_TYPE)
    else {
        return false;
    };
    if !uses_cuda() {
        return false;
    }
    let held = Context::held_by(&element);
    let wanted = device_beyond(pad).or_else(|| element.pads().iter().find_map(device_beyond));
    let context =
        match held.clone().filter(|held| wanted.is_none_or(|ordinal| ordinal == held.ordinal())) {
            Some(held) => held.wrapper(),
            None => Context::primary(wanted.unwrap_or(0)).and_then(|context| context.wrapper()),
        };
    let Ok(context) = context.inspect_err(|cause| gst::warning!(CAT, obj = element, "{cause}"))
    else {
        return false;
    };
    if held.is_none() {
        element.set_context(&context);
        // There is nobody to tell when the element has no bus.
        let _ = element.post_message(
            gst::message::HaveContext::builder(context.clone()).src(&element).build(),
        );
    }
    gst::debug!(CAT, obj = element, "offering {context:?}");
    query.set_context(&context);
    true
}
