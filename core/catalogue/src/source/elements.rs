//! Which classes of a file are elements.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::budget::{Budget, DESCRIPTION, LOOKUP};
use super::draft::{Draft, Layer, admit_default};
use super::lineage::Lineage;
use super::outline::REGISTER;
use super::templates::is_modelpipe_base;
use super::term::{Class, Id, Outline, Term};
use super::{Program, parse};
use crate::subprocess::probe::ImportRequest;
use crate::{Convention, Kind, Value};

const ELEMENT: &str = "ELEMENT";

/// A file, or one class of it, that cannot be understood until it is fixed.
#[derive(Debug)]
pub(crate) struct Unreadable {
    pub(crate) file: PathBuf,
    pub(crate) class: Option<String>,
}

/// A statement that a class is an element.
struct Claim {
    name: Id,
    class: Id,
    is_registered: bool,
}

impl Program<'_, '_> {
    /// The elements of `file`. It is parsed only if it has the words that
    /// declare one, or `had_elements`.
    pub(crate) fn elements(
        &mut self,
        file: &Path,
        had_elements: bool,
    ) -> Vec<Result<Draft, Unreadable>> {
        self.search.stamps.add(file);
        if !had_elements
            && parse::read(file)
                .is_ok_and(|text| !has_word(&text, ELEMENT) && !has_word(&text, REGISTER))
        {
            return Vec::new();
        }
        let Some(outline) = self.outline(file) else {
            return vec![Err(Unreadable { file: file.into(), class: None })];
        };
        let stated = outline.scope.iter().filter_map(|(bound, id)| {
            let class = self.defined_class(id).filter(|class| class.name == bound)?;
            Some(Claim { name: class.scope.get(ELEMENT)?, class: id, is_registered: false })
        });
        let registered = outline.registrations.iter().filter_map(|call| {
            Some(Claim {
                name: call.argument(0, "name")?,
                class: call.argument(1, "cls")?,
                is_registered: true,
            })
        });
        let claims: Vec<_> = stated.chain(registered).collect();
        self.budget = Budget::default();
        let mut found = Vec::new();
        for claim in &claims {
            found.extend(self.examine(file, &outline, claim).transpose());
            if let Err(cause) = self.budget.check() {
                // Some were cut short, and other files may share them.
                self.lineages.clear();
                self.complain(file, parse::unsearched(cause));
                return vec![Err(Unreadable { file: file.into(), class: None })];
            }
        }
        found
    }

    fn defined_class(&self, id: Id) -> Option<&Rc<Class>> {
        match &self.terms[id] {
            Term::Class(class) => Some(class),
            Term::Doubtful(inner) => self.defined_class(*inner),
            _ => None,
        }
    }

    fn examine(
        &mut self,
        file: &Path,
        outline: &Outline,
        claim: &Claim,
    ) -> Result<Option<Draft>, Unreadable> {
        self.in_doubt = false;
        let setback =
            |class: Option<&str>| Unreadable { file: file.into(), class: class.map(Into::into) };
        let Term::Class(class) = self.resolve(claim.class) else {
            self.complain(file, format!("cannot find the class that is passed to {REGISTER}"));
            return Err(setback(Some(self.terms.last_name(claim.class).unwrap_or_default())));
        };
        let lineage = self.lineage(&class);
        self.budget.spend(DESCRIPTION);
        self.budget.spend_on_text(class.name.len() + class.doc.len());
        let (is_pyml, lacks_a_base) = (lineage.pyml_role().is_some(), lineage.lacks_a_base());
        let from_gi = lineage.known().any(|name| name.starts_with("gi."));
        if !claim.is_registered && !is_pyml && (from_gi || !lacks_a_base) {
            return Ok(None);
        }

        let name = match self.value(claim.name) {
            Some(Value::Str(name)) => name,
            Some(Value::None) => return Ok(None),
            _ if !claim.is_registered && !is_pyml => return Err(setback(Some(&class.name))),
            _ => {
                self.complain(
                    file,
                    format!("the element name of {} is not constant text", class.name),
                );
                return Err(setback(Some(&class.name)));
            }
        };
        if claim.is_registered && !is_pyml {
            let obstacle = if from_gi || self.needs_gi(&lineage) {
                Some("it needs PyGObject, so only gst-python can run it")
            } else {
                (!lacks_a_base && !lineage.has_g2g_hook())
                    .then_some("it has neither a pyml base nor a g2g hook")
            };
            if let Some(obstacle) = obstacle {
                self.complain(file, format!("{name} ({}) is left out: {obstacle}", class.name));
                return Ok(None);
            }
        }

        let convention =
            if is_pyml || !claim.is_registered { Convention::Pyml } else { Convention::G2g };
        let spec = self.class_spec(&class, &lineage, convention);
        let layers = self.layers(&lineage, convention);
        // The declaring file is the one to import, unless it knows the class by another name.
        let home =
            if outline.scope.get(&class.name) == Some(claim.class) { file } else { &class.file };
        let request = self.request(home, &class, &lineage);
        Ok(Some(Draft {
            module: request.module.clone(),
            request: self.in_doubt.then_some(request),
            file: file.into(),
            is_registered: claim.is_registered,
            lacks_a_base,
            is_plausible: is_pyml
                || claim.is_registered
                || lineage.has_any(&["process", "process_batch", "frames"]),
            name,
            class: spec,
            layers,
            pads: self.pads(&lineage),
        }))
    }

    fn needs_gi(&mut self, lineage: &Lineage) -> bool {
        lineage.classes().any(|class| {
            self.outline(&class.file).is_some_and(|outline| {
                let is_gst_only = outline.scope.get(&class.name).is_none()
                    && outline.scope.get_any(&class.name).is_some();
                outline.imports_gi || is_gst_only
            })
        })
    }

    fn layers(&mut self, lineage: &Lineage, convention: Convention) -> Vec<Layer> {
        let is_pyml = convention == Convention::Pyml;
        self.in_doubt |=
            !is_pyml && !lineage.has_any(&["g2g_properties"]) && self.has_public_data(lineage);
        let initialised = self.initialised(lineage);
        self.budget.spend_on_text(initialised.iter().map(|name| name.len() + 16).sum());
        let (mut layers, mut inherited) = (Vec::new(), HashMap::new());
        for class in lineage.classes().rev() {
            let mut properties = Vec::new();
            for (name, id) in class.scope.iter() {
                if self.budget.is_spent() {
                    return layers;
                }
                self.budget.spend(1);
                self.budget.spend_on_text(name.len());
                let spec = self
                    .property(name, id)
                    .or_else(|| self.with_default(inherited.get(name).filter(|_| is_pyml)?, id));
                let Some(mut spec) = spec else {
                    self.in_doubt |= inherited.contains_key(name);
                    continue;
                };
                let choices = if let Kind::Enum(choices) = &spec.kind { choices.len() } else { 0 };
                self.budget.spend(DESCRIPTION + choices);
                self.budget.spend_on_text(spec.blurb.len());
                inherited.insert(name, spec.clone());
                self.in_doubt |= !admit_default(&mut spec) || initialised.contains(name);
                properties.push(spec);
            }
            let is_opaque = class.scope.is_opaque
                || class.is_processed
                || class.scope.get("__init_subclass__").is_some()
                || (class.scope.get("g2g_properties").is_some() && !is_modelpipe_base(class))
                || self
                    .outline(&class.file)
                    .is_some_and(|outline| outline.patched.contains(&Rc::as_ptr(class)));
            self.in_doubt |= is_opaque;
            let opaque = is_opaque.then(|| {
                let own_lineage = self.lineage(class);
                self.request(&class.file, class, &own_lineage)
            });
            layers.push(Layer { properties, opaque });
        }
        layers
    }

    fn request(&mut self, file: &Path, class: &Class, lineage: &Lineage) -> ImportRequest {
        self.budget.spend(LOOKUP);
        self.budget.spend_on_text(class.name.len());
        let files = lineage.classes().map(|class| &*class.file).chain([file]);
        ImportRequest {
            module: self.search.module_of(file),
            file: file.into(),
            class: class.name.clone(),
            lineage: files.map(Into::into).collect(),
        }
    }
}

/// Whether `word` occurs other than as a part of a longer name.
fn has_word(text: &str, word: &str) -> bool {
    let is_name = |c: char| c.is_alphanumeric() || c == '_';
    text.match_indices(word).any(|(at, _)| {
        !text[..at].ends_with(is_name) && !text[at + word.len()..].starts_with(is_name)
    })
}
