//! Who a property's name belongs to, and how g2g is told of each property.

use g2g_core::{PropKind, PropValue};
use pyml_catalogue::Role::{Aggregator, Source, Transform};
use pyml_catalogue::{Entry, Kind, PropertySpec, Role, Value};
use pyml_host::Setting;
use pyml_host::table::{flag, int, text};

/// Before a name, it means the host's property whatever the class has.
const HOST_PREFIX: &str = "host-";
/// Before a name, it means the class's property whatever the host has.
const CLASS_PREFIX: &str = "py::";

// On GStreamer, base classes, caps queries and events stand for these.
pyml_host::property_table! {
    pub(crate) enum Extra {
        /// How many buffers to give, or -1 for all
        NumBuffers: "num_buffers" = int(-1, -1, i64::MAX), on [Source];
        /// Width, where the caps leave it open
        Width: "width" = int(320, 1, u32::MAX.into()), on [Source];
        /// Height, where the caps leave it open
        Height: "height" = int(240, 1, u32::MAX.into()), on [Source];
        /// Frames a second, where the caps leave it open
        Framerate: "framerate" = text(Some("30/1")), on [Source];
        /// With several inputs, continue without one that is late
        LiveInputs: "live_inputs" = flag(false), on [Transform, Aggregator];
        /// Tell downstream of each dropped frame
        Gaps: "gaps" = flag(false), on [Transform, Aggregator];
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Owner<'a> {
    Host(Setting),
    Bridge(Extra),
    Class(&'a str),
}

impl<'a> Owner<'a> {
    /// A named element's class wins a clash. A generic host wins over any that it has on GStreamer.
    /// `declares` is asked only when the answer matters.
    pub(crate) fn of(
        name: &'a str,
        role: Role,
        entry: Option<&Entry>,
        declares: impl FnOnce() -> bool,
    ) -> Self {
        if let Some(name) = name.strip_prefix(CLASS_PREFIX) {
            return Self::Class(name);
        }
        let ours = |name: &str| {
            let setting =
                Setting::of_element(role, entry).find(|setting| setting.spec().is_called(name));
            let extra = Extra::on(role).find(|extra| extra.spec().is_called(name));
            setting.map(Self::Host).or(extra.map(Self::Bridge))
        };
        match (name.strip_prefix(HOST_PREFIX).and_then(ours), ours(name)) {
            (Some(owner), _) => owner,
            (None, Some(owner @ (Self::Host(_) | Self::Bridge(Extra::NumBuffers))))
                if entry.is_none() =>
            {
                owner
            }
            (None, Some(owner)) if !declares() => owner,
            _ => Self::Class(name),
        }
    }
}

/// An element's properties. `own` are its class's, if they are known.
pub(crate) fn specs(
    role: Role,
    entry: Option<&Entry>,
    own: Option<&[PropertySpec]>,
) -> Vec<g2g_core::PropertySpec> {
    let known = own.unwrap_or_default();
    let named = if entry.is_some() { known } else { &[] };
    let settings = Setting::of_element(role, entry)
        .map(|setting| (setting.name_beside(named), setting.spec()));
    let extras = Extra::on(role).filter(|_| !entry.is_some_and(Entry::is_builtin)).map(|extra| {
        (extra.name_beside(if extra == Extra::NumBuffers { named } else { known }), extra.spec())
    });
    let own_name = |property: &PropertySpec| match Owner::of(&property.name(), role, entry, || true)
    {
        Owner::Class(name) => name.into(),
        _ => format!("{CLASS_PREFIX}{}", property.name()),
    };
    let all = settings.chain(extras).chain(known.iter().map(|one| (own_name(one), one)));
    all.map(|(name, property)| spec(name, property)).chain(own.is_none().then_some(ANY)).collect()
}

/// Lets any name through g2g's parser, with its value as it was written.
pub(crate) const ANY: g2g_core::PropertySpec =
    g2g_core::PropertySpec::undeclared("Any other name is a property of the class");

/// g2g wants text that lives for ever, so this leaks.
fn spec(name: String, property: &PropertySpec) -> g2g_core::PropertySpec {
    let text = |value: &dyn ToString| &*value.to_string().leak();
    let new = |kind| g2g_core::PropertySpec::new(name.leak(), kind, text(&property.blurb));
    let mut spec = match &property.kind {
        Kind::Bool => new(PropKind::Bool),
        Kind::Int { min: i64::MIN, max: i64::MAX } => new(PropKind::Int),
        Kind::Int { min, max } => new(PropKind::Int).with_range(text(min), text(max)),
        Kind::Float { min: f64::MIN, max: f64::MAX } => new(PropKind::Double),
        Kind::Float { min, max } => {
            new(PropKind::Double).with_range(text(&format!("{min:?}")), text(&format!("{max:?}")))
        }
        Kind::Str | Kind::List | Kind::Dict => new(PropKind::Str),
        Kind::Enum(choices) => {
            let nicks: Vec<_> = choices.iter().map(|choice| choice.nick()).collect();
            new(PropKind::Str).with_enum_values(nicks.join(" | ").leak())
        }
    };
    if property.default != Value::None {
        spec = spec.with_default(text(&to_g2g(property.default.clone(), &property.kind)));
    }
    if property.writable { spec } else { spec.read_only() }
}

pub(crate) fn from_g2g(value: PropValue) -> Value {
    match value {
        PropValue::Bool(value) => Value::Bool(value),
        PropValue::Int(value) => Value::Int(value),
        PropValue::Double(value) => Value::Float(value),
        // The core parses text as the property's own type.
        other => Value::Str(other.to_string()),
    }
}

pub(crate) fn to_g2g(value: Value, kind: &Kind) -> PropValue {
    match (value, kind) {
        (Value::Str(member), Kind::Enum(choices)) => {
            let choice = choices.iter().find(|choice| choice.member == member);
            PropValue::Str(choice.map_or(member, |choice| choice.nick()))
        }
        (Value::None, _) => PropValue::Str(String::new()),
        (Value::Bool(value), _) => PropValue::Bool(value),
        (Value::Int(value), _) => PropValue::Int(value),
        (Value::Float(value), _) => PropValue::Double(value),
        (Value::Str(value), _) => PropValue::Str(value),
    }
}
