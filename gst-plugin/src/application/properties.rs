//! Sets a property of any element from text, with an error in place of GLib's warnings.

use gst::glib::{self, translate::*};
use gst::prelude::*;
use pyml_media::{Result, error, suggestion};

pub(super) fn set(pipeline: &gst::Pipeline, element: &str, name: &str, text: &str) -> Result<()> {
    let own = (pipeline.name() == element).then(|| pipeline.clone().upcast());
    let found = own.or_else(|| pipeline.by_name(element));
    let found = found.ok_or_else(|| error!(Property, "there is no element named {element:?}"))?;
    let (object, spec) = match found.dynamic_cast_ref::<gst::ChildProxy>() {
        Some(parent) if name.contains("::") => parent.lookup(name).ok(),
        _ => found.find_property(name).map(|spec| (found.clone().upcast(), spec)),
    }
    .ok_or_else(|| {
        let known = Vec::from_iter(found.list_properties().iter().map(|it| it.name().to_owned()));
        error!(Property, "{element} has no property {name:?}{}", suggestion(name, &known))
    })?;
    let flags = spec.flags();
    if !flags.contains(glib::ParamFlags::WRITABLE)
        || flags.contains(glib::ParamFlags::CONSTRUCT_ONLY)
    {
        return Err(error!(Property, "{element}: property {name:?} is read-only"));
    }
    let value = match spec.value_type() {
        glib::Type::STRING => Some(text.to_value()),
        _ => glib::Value::deserialize_with_pspec(text, &spec).ok(),
    };
    // SAFETY: the value is of the property's type. The call says whether it had to change it.
    let is_in_range = |value: &mut glib::Value| unsafe {
        glib::gobject_ffi::g_param_value_validate(spec.as_ptr(), value.to_glib_none_mut().0) == 0
    };
    let value = value.and_then(|mut value| is_in_range(&mut value).then_some(value));
    let refusal = || error!(Property, "{element}: property {name:?} cannot be {text:?}");
    object.set_property_from_value(spec.name(), &value.ok_or_else(refusal)?);
    Ok(())
}
