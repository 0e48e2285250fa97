//! The properties of hosted classes, which g2g has no `py::` to set apart.

use pyml_host::{Kind, PropertySpec, Role, Setting, Value};

use super::line::{Element, Line, displaced};
use super::names::suggestion;
use super::spell;
use crate::failure::{Failure, refuse};

const PREFIX: &str = "py::";

/// What g2g's parser keeps for itself, on every element.
const RESERVED: [&str; 2] = ["name", "log-category"];

pub(super) fn spell_properties(line: &mut Line) -> Result<(), Failure> {
    for element in line.elements_mut() {
        if let Some(role) = element.role() {
            drop_prefixes(element, role)?;
            check(element, role)?;
        }
    }
    Ok(())
}

/// The class gets the plain name, and a property of the host that had it makes way.
fn drop_prefixes(element: &mut Element, role: Role) -> Result<(), Failure> {
    let own = element.properties.iter().filter_map(|(name, _)| name.strip_prefix(PREFIX));
    let own: Vec<String> = own.map(String::from).collect();
    if let Some(name) = own.iter().find(|name| RESERVED.contains(&name.as_str())) {
        refuse!(
            "{} {PREFIX}{name} cannot be set on g2g, where {name:?} is the element's own; \
             give the class's property another name",
            element.factory
        );
    }
    let is_generic = element.entry.is_none();
    for (name, _) in &mut element.properties {
        let setting = Setting::of(role, false).find(|setting| setting.spec().is_called(name));
        if let Some(plain) = name.strip_prefix(PREFIX) {
            *name = plain.into();
        } else if let Some(setting) = setting.filter(|_| is_generic && own.contains(name)) {
            *name = displaced(setting);
        }
    }
    Ok(())
}

/// Checks what is known without an import: a named element's properties.
fn check(element: &mut Element, role: Role) -> Result<(), Failure> {
    let declared = element.declared().to_vec();
    let settings = Setting::of(role, element.entry.is_some())
        .map(|setting| (setting.name_beside(&declared), setting.spec()));
    let known: Vec<_> = declared.iter().map(|spec| (spec.name(), spec)).chain(settings).collect();

    let factory = &element.factory;
    for (name, text) in &mut element.properties {
        match known.iter().find(|(known, _)| known == name) {
            _ if element.entry.is_none() || RESERVED.contains(&name.as_str()) => {}
            Some((_, spec)) => match spec.check(&Value::Str(text.clone())) {
                Ok(value) => respell(text, spec, &value),
                Err(cause) => refuse!("{factory}: {cause}"),
            },
            None => {
                let names: Vec<_> = known.iter().map(|(name, _)| name.as_str()).collect();
                refuse!(
                    "{factory} has no property {name:?}{}. It has: {}",
                    suggestion(name, &names),
                    names.join(", ")
                );
            }
        }
    }
    Ok(())
}

fn respell(text: &mut String, spec: &PropertySpec, value: &Value) {
    match (&spec.kind, value) {
        (Kind::Bool, _) => spell::mend_bool(text),
        (Kind::Enum(choices), Value::Str(member)) => {
            if let Some(choice) = choices.iter().find(|choice| choice.member == *member) {
                *text = choice.nick();
            }
        }
        _ => {}
    }
}
