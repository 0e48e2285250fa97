//! Attributes as a region's parameters, one to each, as DL Streamer's classifiers write them.
//!
//! A parameter has the attribute's name, and `label` and `confidence`. A number or a bool is in
//! `value` as well. A vector is float32 in `data_buffer`, with `data`, `dims` and `precision`.

use std::collections::HashSet;
use std::iter;

use gst::ffi::GstStructure;
use gst::glib::{self, translate::*};
use gst::prelude::*;
use gst_video::ffi::GstVideoRegionOfInterestMeta as Region;
use pyml_media::{Attribute, Attributes, caps};
use smol_str::SmolStr;

use crate::meta::labels;

/// The parameters that hold something else.
const RESERVED: [&str; 2] = ["detection", "object_id"];
/// Holds the name where the parameter cannot have it.
const NAME: &str = "attribute_name";
/// DL Streamer's number for float32.
const FLOAT32: i32 = 10;

pub(super) fn params(region: &Region) -> impl Iterator<Item = *mut GstStructure> {
    // SAFETY: a region's parameters are a list of structures.
    unsafe {
        iter::successors(region.params.as_ref(), |link| link.next.as_ref())
            .map(|link| link.data.cast::<GstStructure>())
    }
}

pub(super) fn read(region: &Region) -> Attributes {
    // SAFETY: each is a live structure.
    params(region)
        .filter_map(|param| entry(unsafe { gst::StructureRef::from_glib_borrow(param) }))
        .collect()
}

fn entry(param: &gst::StructureRef) -> Option<(SmolStr, Attribute)> {
    if RESERVED.contains(&param.name().as_str()) {
        return None;
    }
    let typed = param.value("value").ok().and_then(|value| {
        let float = || value.get().ok().filter(|it: &f64| it.is_finite()).map(Attribute::Float);
        value.get().map(Attribute::Bool).or(value.get().map(Attribute::Int)).ok().or_else(float)
    });
    let label = || Some(Attribute::Text(param.get::<&str>("label").ok()?.into()));
    let value = typed.or_else(label).or_else(|| vector(param))?;
    Some((param.get::<&str>(NAME).unwrap_or(param.name()).into(), value))
}

fn vector(param: &gst::StructureRef) -> Option<Attribute> {
    param.get::<i32>("precision").ok().filter(|precision| *precision == FLOAT32)?;
    let bytes = param.get::<glib::Variant>("data_buffer").ok()?;
    let numbers = bytes.fixed_array::<u8>().ok()?.as_chunks().0.iter();
    let numbers: std::sync::Arc<[f32]> = numbers.map(|bytes| f32::from_ne_bytes(*bytes)).collect();
    numbers.iter().all(|number| number.is_finite()).then_some(Attribute::Vector(numbers))
}

fn param(name: &str, value: &Attribute) -> gst::Structure {
    let is_usable =
        caps::is_name(name) && !RESERVED.contains(&name) && labels::try_quark(name).is_some();
    let param =
        gst::Structure::builder(if is_usable { name } else { "attribute" }).field(NAME, name);
    let (param, label) = match value {
        Attribute::Text(text) => (param, text.to_string()),
        Attribute::Bool(flag) => (param.field("value", flag), flag.to_string()),
        Attribute::Int(number) => (param.field("value", number), number.to_string()),
        Attribute::Float(number) => (param.field("value", number), number.to_string()),
        Attribute::Vector(numbers) => {
            let bytes = Vec::from_iter(numbers.iter().flat_map(|number| number.to_ne_bytes()));
            let bytes = glib::Variant::array_from_fixed_array(&bytes);
            let dims = glib::ValueArray::new([numbers.len() as u32]);
            // SAFETY: the address stays valid with the variant, which every copy of the parameter
            // shares, and the array has only a number.
            let [data, dims] = unsafe {
                let data: glib::Pointer = bytes.data().as_ptr().cast_mut().cast();
                [data.to_value(), dims.to_value()]
                    .map(|it| glib::SendValue::unsafe_from(it.into_raw()))
            };
            let param = param.field("data_buffer", bytes).field("data", data).field("dims", dims);
            return param.field("precision", FLOAT32).build();
        }
    };
    param.field("label", label).field("confidence", 1.0).build()
}

/// A parameter that holds an attribute's value already stays as it is, with its other fields.
pub(super) fn write(region: &mut Region, attributes: &Attributes) {
    let mut kept = HashSet::new();
    for param in Vec::from_iter(params(region)) {
        // SAFETY: the region's buffer is writable, and the region owns the structure.
        unsafe {
            match entry(gst::StructureRef::from_glib_borrow(param)) {
                Some((name, value)) if attributes.get(&name) == Some(&value) => {
                    _ = kept.insert(name)
                }
                Some(_) => {
                    region.params = glib::ffi::g_list_remove(region.params, param.cast());
                    gst::ffi::gst_structure_free(param);
                }
                None => {}
            }
        }
    }
    for (name, value) in attributes.iter().filter(|(name, _)| !kept.contains(*name)) {
        // SAFETY: the region takes the new structure.
        unsafe {
            let new: *mut GstStructure = param(name, value).into_glib_ptr();
            region.params = glib::ffi::g_list_append(region.params, new.cast());
        }
    }
}
