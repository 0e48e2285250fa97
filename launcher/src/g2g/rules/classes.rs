//! The properties of hosted classes, which have no `py::` in g2g's spelling.

use pyml_catalogue::{Kind, PropertySpec, Role, Value};
use pyml_host::Setting;

use super::unknown_property;
use crate::failure::{Failure, refuse, say};
use crate::g2g::pipeline::{Element, Pipeline};
use crate::g2g::spell;

pub(crate) const PREFIX: &str = "py::";

/// What g2g's parser keeps for itself, on every element.
const RESERVED: [&str; 2] = ["name", "log-category"];

/// What a source has on both backends, from outside the core.
const SOURCE_PROPERTY: &str = "num-buffers";

/// What a generic host has on GStreamer from its base class, and lacks on g2g.
fn base_properties(role: Role) -> impl Iterator<Item = &'static str> {
    let names = match role {
        Role::Sink => {
            "qos max-lateness blocksize enable-last-sample ts-offset render-delay throttle-time \
             max-bitrate processing-deadline"
        }
        Role::Source => "blocksize do-timestamp typefind automatic-eos",
        Role::Transform | Role::Aggregator => "",
    };
    names.split_whitespace()
}

pub(crate) fn spell_properties(pipeline: &mut Pipeline) -> Result<(), Failure> {
    let mut omissions = Vec::new();
    for element in pipeline.elements_mut() {
        if let Some(role) = element.role() {
            for name in base_properties(role) {
                if element.entry.is_none() && element.take(name).is_some() {
                    let factory = &element.factory;
                    omissions.push(format!(
                        "g2g's {factory} runs without {name}; a class's own is {PREFIX}{name}"
                    ));
                }
            }
            drop_prefixes(element, role);
            if element.entry.is_some() {
                check(element, role)?;
            }
        }
    }
    pipeline.omissions.extend(omissions);
    Ok(())
}

/// The class gets the plain name. Where a generic host or g2g's parser has that name, the prefix
/// stays, which `pyml-g2g` understands.
fn drop_prefixes(element: &mut Element, role: Role) {
    let is_generic = element.entry.is_none();
    let is_hosts = |name: &str| {
        Setting::of(role, false).any(|setting| setting.spec().is_called(name))
            || (role == Role::Source && name == SOURCE_PROPERTY)
            || base_properties(role).any(|base| base == name)
    };
    for (name, _) in &mut element.properties {
        if let Some(plain) = name.strip_prefix(PREFIX)
            && !(RESERVED.contains(&plain) || (is_generic && is_hosts(plain)))
        {
            *name = plain.into();
        }
    }
}

/// Checks a named element's properties, which are known without an import.
fn check(element: &mut Element, role: Role) -> Result<(), Failure> {
    let (declared, entry) = (element.declared().to_vec(), element.entry.clone());
    let settings = Setting::of_element(role, entry.as_deref())
        .map(|setting| (setting.name_beside(&declared), setting.spec()));
    let known: Vec<_> = declared.iter().map(|spec| (spec.name(), spec)).chain(settings).collect();

    let factory = &element.factory;
    for (name, text) in &mut element.properties {
        match known.iter().find(|(known, _)| known == name.trim_start_matches(PREFIX)) {
            _ if RESERVED.contains(&name.as_str()) => {}
            Some((_, spec)) => match spec.check(&Value::Str(text.clone())) {
                Ok(value) => respell(text, spec, &value),
                Err(cause) => refuse!("{factory}: {cause}"),
            },
            None if role == Role::Source && name == SOURCE_PROPERTY => {}
            None => {
                let names: Vec<_> = known.iter().map(|(name, _)| name.as_str()).collect();
                return Err(unknown_property(factory, name, &names));
            }
        }
    }
    Ok(())
}

fn respell(text: &mut String, spec: &PropertySpec, value: &Value) {
    match (&spec.kind, value) {
        (Kind::Bool, _) => spell::respell_bool(text),
        (Kind::Enum(choices), Value::Str(member)) => {
            if let Some(choice) = choices.iter().find(|choice| choice.member == *member) {
                *text = choice.nick();
            }
        }
        (Kind::Str, _) if text.trim() != text => {
            say(&format!("g2g drops the white space at the ends of {}={text:?}", spec.name()));
        }
        _ => {}
    }
}
