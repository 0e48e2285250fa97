//! The core's properties as GObject properties, on types made at run time.

use std::ffi::CString;
use std::ptr;
use std::sync::LazyLock;

use gst::glib;
use gst::glib::gobject_ffi::{self as gobject, GObject, GObjectClass, GParamSpec, GValue};
use gst::glib::translate::*;
use gst::prelude::*;
use pyml_catalogue::{Choice, Kind, PropertySpec, Value};
use pyml_host::Setting;

use super::{Hosted, message};
use crate::subtype::{NAMING, derive_type, free_name};

const SLOT_KEY: &str = "pyml-slot";

/// What a GObject property stands for.
pub(crate) enum Slot {
    /// With the name that it has on this element.
    Host(Setting, String),
    Class(PropertySpec),
}

/// Gives a class that is being initialised its properties. Its objects must have a [`Hosted`].
pub(crate) fn install(class: *mut GObjectClass, slots: Vec<Slot>) {
    // SAFETY: `derive_type` hands out the class during its initialisation. Each
    // slot is leaked, and is stored where `slot` looks for it.
    unsafe {
        (*class).set_property = Some(set_property);
        (*class).get_property = Some(get_property);
        for (slot, id) in slots.into_iter().zip(1..) {
            let Some(param) = param_spec(&slot) else { continue };
            gobject::g_param_spec_set_qdata(
                param.as_ptr(),
                glib::Quark::from_str(SLOT_KEY).into_glib(),
                Box::into_raw(Box::new(slot)).cast(),
            );
            gobject::g_object_class_install_property(class, id, param.as_ptr());
        }
    }
}

/// # Safety
///
/// `param` must have been installed by [`install`], on the class of `object`.
unsafe fn resolve(
    object: *mut GObject,
    param: *mut GParamSpec,
) -> (Option<std::sync::Arc<Hosted>>, &'static Slot) {
    // SAFETY: the caller vouches for both.
    unsafe {
        let slot =
            gobject::g_param_spec_get_qdata(param, glib::Quark::from_str(SLOT_KEY).into_glib());
        (Hosted::of(&glib::Object::from_glib_borrow(object)), &*slot.cast::<Slot>())
    }
}

unsafe extern "C" fn set_property(
    object: *mut GObject,
    _: u32,
    value: *mut GValue,
    param: *mut GParamSpec,
) {
    // SAFETY: GObject calls this with live arguments, for a property of ours.
    let ((hosted, slot), value) =
        unsafe { (resolve(object, param), from_gvalue(glib::Value::from_glib_ptr_borrow(value))) };
    let Some(hosted) = hosted else { return };
    let outcome = match slot {
        Slot::Host(setting, _) => hosted.host.set_setting(*setting, &value),
        Slot::Class(property) => hosted.host.set_property(&property.attribute, &value),
    };
    if let Err(cause) = outcome {
        hosted.warn_while_running(&cause);
    }
}

unsafe extern "C" fn get_property(
    object: *mut GObject,
    _: u32,
    target: *mut GValue,
    param: *mut GParamSpec,
) {
    // SAFETY: GObject calls this with live arguments, for a property of ours.
    let ((hosted, slot), target) =
        unsafe { (resolve(object, param), &mut *target.cast::<glib::Value>()) };
    let Some(hosted) = hosted else { return };
    let (value, property) = match slot {
        Slot::Host(Setting::HookStats, _) => {
            return *target = message::structure(hosted.host.stats().report()).to_value();
        }
        Slot::Host(setting, _) => (Ok(hosted.host.setting(*setting)), setting.spec()),
        Slot::Class(property) => (hosted.host.property(&property.attribute), property),
    };
    match value {
        Ok(value) => *target = to_gvalue(&value, &property.kind, target.type_()),
        Err(cause) => hosted.warn_while_running(&cause),
    }
}

fn from_gvalue(value: &glib::Value) -> Value {
    None.or_else(|| value.get().ok().map(Value::Bool))
        .or_else(|| value.get::<i32>().ok().map(|number| Value::Int(number.into())))
        .or_else(|| value.get().ok().map(Value::Int))
        .or_else(|| value.get().ok().map(Value::Float))
        .or_else(|| value.get().ok().map(Value::Str))
        .or_else(|| {
            glib::EnumValue::from_value(value).map(|(_, member)| Value::Int(member.value().into()))
        })
        .unwrap_or(Value::None)
}

fn number_of(choices: &[Choice], value: &Value) -> i32 {
    let chosen = choices
        .iter()
        .find(|choice| matches!(value, Value::Str(member) if *member == choice.member));
    chosen.or(choices.first()).map_or(0, |choice| choice.number)
}

/// A value that does not suit `type_`, such as a missing number, becomes that type's zero.
fn to_gvalue(value: &Value, kind: &Kind, type_: glib::Type) -> glib::Value {
    let plain = match (value, kind) {
        (_, Kind::Enum(choices)) => glib::EnumClass::with_type(type_)
            .and_then(|class| class.to_value(number_of(choices, value))),
        (Value::Bool(value), _) => Some(value.to_value()),
        (Value::Int(value), _) => Some(value.to_value()),
        (Value::Float(value), _) => Some(value.to_value()),
        (Value::Str(value), _) => Some(value.replace('\0', "").to_value()),
        (Value::None, _) => None,
    };
    plain
        .and_then(|plain| plain.transform_with_type(type_).ok())
        .unwrap_or_else(|| glib::Value::from_type(type_))
}

/// `None` for a name that GObject does not allow.
fn param_spec(slot: &Slot) -> Option<glib::ParamSpec> {
    let (name, property, is_live) = match slot {
        Slot::Host(setting, name) => {
            (name.clone(), setting.spec(), setting.changes_while_playing())
        }
        Slot::Class(property) => (property.name(), property, true),
    };
    if !name.starts_with(|c: char| c.is_ascii_alphabetic()) || !name.is_ascii() {
        return None;
    }
    let flags = match (property.writable, is_live) {
        (false, _) => glib::ParamFlags::READABLE,
        (true, true) => glib::ParamFlags::READWRITE | gst::PARAM_FLAG_MUTABLE_PLAYING,
        (true, false) => glib::ParamFlags::READWRITE | gst::PARAM_FLAG_MUTABLE_READY,
    };
    let blurb = property.blurb.split_whitespace().collect::<Vec<_>>().join(" ").replace('\0', "");
    let (name_text, blurb) = (CString::new(name.as_str()).ok()?, CString::new(blurb).ok()?);
    let default = |type_| to_gvalue(&property.default, &property.kind, type_);
    // SAFETY: each parameter is cast to the structure of the type that it was just made with.
    unsafe {
        let new = |type_: glib::ffi::GType| {
            gobject::g_param_spec_internal(
                type_,
                name_text.as_ptr(),
                name_text.as_ptr(),
                blurb.as_ptr(),
                flags.into_glib(),
            )
        };
        macro_rules! number {
            ($structure:ident, $type:ty, $min:expr, $max:expr) => {{
                static UNCHECKED: LazyLock<glib::Type> =
                    LazyLock::new(|| unchecked(stringify!($structure)));
                let param = new(UNCHECKED.into_glib()).cast::<gobject::$structure>();
                ((*param).minimum, (*param).maximum) = ($min, $max);
                (*param).default_value = default(<$type>::static_type()).get().unwrap_or_default();
                param.cast::<GParamSpec>()
            }};
        }
        let (name, blurb, flags) = (name_text.as_ptr(), blurb.as_ptr(), flags.into_glib());
        Some(from_glib_none(match &property.kind {
            _ if matches!(slot, Slot::Host(Setting::HookStats, _)) => gobject::g_param_spec_boxed(
                name,
                name,
                blurb,
                gst::Structure::static_type().into_glib(),
                flags,
            ),
            Kind::Bool => gobject::g_param_spec_boolean(
                name,
                name,
                blurb,
                (property.default == Value::Bool(true)).into_glib(),
                flags,
            ),
            Kind::Int { min, max } => match (i32::try_from(*min), i32::try_from(*max)) {
                (Ok(min), Ok(max)) => number!(GParamSpecInt, i32, min, max),
                _ => number!(GParamSpecInt64, i64, *min, *max),
            },
            Kind::Float { min, max } => number!(GParamSpecDouble, f64, *min, *max),
            Kind::Str | Kind::List | Kind::Dict => {
                let default = default(glib::Type::STRING);
                gobject::g_param_spec_string(
                    name,
                    name,
                    blurb,
                    gobject::g_value_get_string(default.to_glib_none().0),
                    flags,
                )
            }
            Kind::Enum(choices) => {
                let type_ = enum_type(&property.name(), choices);
                gobject::g_param_spec_enum(
                    name,
                    name,
                    blurb,
                    type_,
                    number_of(choices, &property.default),
                    flags,
                )
            }
        }))
    }
}

/// A kind of number parameter that shows its range but delivers any value.
/// GObject would answer a value out of range with a warning, and carry on
/// with the default. The core refuses to start instead.
fn unchecked(structure: &str) -> glib::Type {
    let parent = glib::Type::from_name(structure.replace("Spec", ""))
        .expect("GObject registers its parameter types");
    derive_type(parent, &format!("GstPyml{structure}"), |class| {
        let class = class.cast::<gobject::GParamSpecClass>();
        // SAFETY: the parent is a parameter type. Both functions are optional.
        unsafe { ((*class).value_validate, (*class).value_is_valid) = (None, None) };
    })
}

fn enum_type(property: &str, choices: &[Choice]) -> glib::ffi::GType {
    let leak = |text: String| CString::new(text).unwrap_or_default().into_raw().cast_const();
    let members = choices.iter().map(|choice| gobject::GEnumValue {
        value: choice.number,
        value_name: leak(choice.member.clone()),
        value_nick: leak(choice.nick()),
    });
    let end = gobject::GEnumValue { value: 0, value_name: ptr::null(), value_nick: ptr::null() };
    let members = members.chain([end]).collect::<Vec<_>>().leak();
    let _naming = NAMING.lock();
    // SAFETY: the members end with an empty one, and live for ever.
    unsafe {
        gobject::g_enum_register_static(
            free_name(&format!("GstPymlEnum+{property}")).as_ptr(),
            members.as_ptr(),
        )
    }
}
