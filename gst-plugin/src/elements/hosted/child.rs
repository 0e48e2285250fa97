//! The child object `py`, which carries a class's properties as `py::NAME`.

use std::sync::Arc;

use gst::glib;
use gst::prelude::*;
use parking_lot::Mutex;
use pyml_catalogue::PropertySpec;

use super::Hosted;
use super::properties::{self, Slot};
use crate::subtype;

pub(crate) const NAME: &str = "py";

/// Imports the class if need be, since the parser reports a misspelt property
/// only on a child that exists. If that fails, starting the element says why.
pub(crate) fn of(hosted: &Arc<Hosted>) -> Option<glib::Object> {
    let type_ = child_type(hosted.host.properties().ok().filter(|_| !hosted.host.is_builtin())?);
    let child = glib::Object::with_type(type_);
    hosted.attach(&child);
    Some(child)
}

/// Types are never freed, so classes with equal properties share one.
fn child_type(properties: Arc<[PropertySpec]>) -> glib::Type {
    static TYPES: Mutex<Vec<(Arc<[PropertySpec]>, glib::Type)>> = Mutex::new(Vec::new());
    let mut types = TYPES.lock();
    if let Some((_, type_)) = types.iter().find(|(known, _)| *known == properties) {
        return *type_;
    }
    let slots = properties.iter().cloned().map(Slot::Class).collect();
    let type_ = subtype::derive_type(glib::Object::static_type(), "GstPymlClass", |class| {
        properties::install(class, slots)
    });
    types.push((properties, type_));
    type_
}

/// Implements `GstChildProxy` for an element with a `hosted` field.
macro_rules! implement_proxy {
    ($element:ty) => {
        impl ChildProxyImpl for $element {
            fn child_by_name(&self, name: &str) -> Option<glib::Object> {
                self.child_by_index((name != $crate::elements::hosted::child::NAME).into())
            }

            fn child_by_index(&self, index: u32) -> Option<glib::Object> {
                (index == 0).then(|| $crate::elements::hosted::child::of(&self.hosted))?
            }

            fn children_count(&self) -> u32 {
                self.child_by_index(0).is_some().into()
            }
        }
    };
}
pub(crate) use implement_proxy;
