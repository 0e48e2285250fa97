//! Puts what a program has bound in the place of each `$name`.

use std::collections::BTreeSet;
use std::sync::Arc;

use pyml_catalogue::{GENERIC_HOSTS, Role};
use pyml_media::{Result, error, limits, suggestion};

use super::classes::Registration;
use crate::Setting;
use crate::line::{Element, Line, Node, is_identifier};
use crate::runtime::Class;

/// The arguments of a pipeline that are not names.
const RESERVED: [&str; 2] = ["backend", "format"];

pub trait Bindings {
    fn names(&self) -> Vec<String>;

    /// What is bound to `name`, as the value of a property.
    fn text(&self, name: &str) -> Result<String>;

    /// What is bound to `name`, as an element with the properties of `element`.
    /// It `has_input` if anything is linked to it.
    fn class(&self, name: &str, element: &Element, has_input: bool) -> Result<Arc<dyn Class>>;
}

/// An element that hosts a class of the program's.
pub(super) struct BoundElement {
    pub(super) name: String,
    pub(super) registration: Registration,
    /// Those of the class, which are set once the graph is built.
    pub(super) properties: Vec<(String, String)>,
}

fn placeholder(word: &str) -> Option<&str> {
    let name = word.strip_prefix('$')?;
    let is_letter = |c: char| c.is_alphabetic() || c == '_';
    (name.starts_with(is_letter) && name.chars().all(|c| is_letter(c) || c.is_numeric()))
        .then_some(name)
}

pub(super) fn generic_host(role: Role) -> &'static str {
    GENERIC_HOSTS.iter().find(|row| row.1 == role).expect("each role has a host").0
}

pub(super) fn bind(line: &mut Line, bindings: &dyn Bindings) -> Result<Vec<BoundElement>> {
    check_names(line, &bindings.names())?;
    let mut fed = BTreeSet::new();
    for chain in &line.chains {
        if let [_, .., Node::Reference { name, .. }] = &chain[..] {
            fed.insert(name.clone());
        }
    }
    let mut bound = Vec::<BoundElement>::new();
    for (place, node) in line.chains.iter_mut().flat_map(|chain| chain.iter_mut().enumerate()) {
        let Node::Element(element) = node else { continue };
        for property in &mut element.properties {
            let Some(name) = placeholder(&property.value) else { continue };
            let text = bindings.text(name)?;
            let refuse = |why: &str| Err(error!(Property, "${name} {why}"));
            if text.contains('\0') {
                return refuse("has a NUL, which no property can hold");
            } else if property.name == "name" && !is_identifier(&text) {
                return refuse("names an element, so it can have only letters, digits, _ and -");
            } else if let Err(excess) = limits::PIPELINE_BYTES.check(text.len()) {
                return refuse(&format!("is too long: {excess}"));
            }
            (property.value, property.is_bound) = (text, property.name != "name");
        }
        let Some(binding) = placeholder(&element.factory).map(String::from) else { continue };
        let name = element.get("name").unwrap_or(&binding).to_owned();
        if bound.iter().any(|other| other.name == name) {
            return Err(error!(
                Property,
                "two elements would be named {name}; give one another name, as in ${binding} name=other"
            ));
        }
        let class = bindings.class(&binding, element, place > 0 || fed.contains(&name))?;
        bound.push(host(element, name, class)?);
    }
    Ok(bound)
}

fn check_names(line: &Line, names: &[String]) -> Result<()> {
    let words = line.chains.iter().flatten().filter_map(|node| match node {
        Node::Element(Element { factory, properties }) => {
            Some(properties.iter().map(|property| &property.value).chain([factory]))
        }
        _ => None,
    });
    let used: BTreeSet<_> = words.flatten().filter_map(|word| placeholder(word)).collect();
    if let Some(name) = used.iter().find(|name| RESERVED.contains(name)) {
        return Err(error!(
            Property,
            "${name} cannot be bound, since {name} is the pipeline's own argument; use another name"
        ));
    }
    if let Some(name) = used.iter().find(|name| !names.iter().any(|given| given == *name)) {
        let hint = suggestion(name, names);
        return Err(error!(
            Property,
            "${name} is not bound: pass {name}=... to the pipeline{hint}"
        ));
    }
    match names.iter().find(|name| !used.contains(name.as_str())) {
        Some(name) => Err(error!(
            Property,
            "{name} is bound but not used: ${name} must be a whole element, or a property's whole value"
        )),
        None => Ok(()),
    }
}

/// Makes `element` the host of `class`. As on a named element, the class wins a clash of names.
fn host(element: &mut Element, name: String, class: Arc<dyn Class>) -> Result<BoundElement> {
    let (role, declared) = (class.spec().role, class.properties()?);
    let registration = Registration::new(class);
    let given = std::mem::replace(element, Element::new(generic_host(role))).properties;
    element.add("name", &name);
    element.add("module", &registration.module);
    let mut properties = Vec::new();
    for mut property in given.into_iter().filter(|property| property.name != "name") {
        let plain = property.name.trim_start_matches("py::");
        let setting = Setting::of(role, true).find(|it| it.name_beside(&declared) == property.name);
        if let Some(setting) = setting {
            property.name = setting.spec().name();
        } else if declared.iter().any(|it| it.is_called(plain)) || !is_frameworks(role, plain) {
            properties.push((plain.into(), property.value));
            continue;
        }
        element.properties.push(property);
    }
    Ok(BoundElement { name, registration, properties })
}

/// Whether a host has the property on both backends, from outside the core.
fn is_frameworks(role: Role, property: &str) -> bool {
    matches!((role, property), (Role::Source, "num-buffers") | (Role::Sink, "sync"))
}
