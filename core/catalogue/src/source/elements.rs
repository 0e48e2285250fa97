//! Which classes of a file are elements, and what their source says about them.

use std::collections::HashMap;
use std::convert::Infallible;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use pyml_media::limits::SOURCE_STEPS;
use ruff_python_ast::Expr;
use ruff_text_size::Ranged;

use super::draft::{Draft, Layer, admit_default};
use super::eval::Object;
use super::modelpipe::{REGISTER, is_modelpipe_base};
use super::mro::{Ancestor, Mro};
use super::parse;
use super::reader::{DESCRIPTION_STEPS, LOOKUP_STEPS, SourceReader};
use super::scope::{Binding, Definition, END, Scope};
use crate::subprocess::probe::ImportRequest;
use crate::{
    ClassReader, ClassSpec, Description, Entry, G2gHook, Kind, PYML_HOOKS, Role, SOURCE_HOOK, Value,
};

const ELEMENT: &str = "ELEMENT";

/// A file, or one class of it, that cannot be understood until it is fixed.
pub(crate) struct Unreadable {
    pub(crate) file: PathBuf,
    pub(crate) class: Option<String>,
}

/// A statement that a class is an element.
enum Declaration<'s, 'a> {
    /// A class with `ELEMENT` in its body.
    Constant { class: &'s Binding<'a>, name: &'s Binding<'a> },
    /// The arguments of `register_gst_element`.
    Registration { class: &'a Expr, name: &'a Expr },
}

impl<'a> SourceReader<'a, '_> {
    /// The elements of `file`. It is parsed only if it has the words that
    /// declare one, or `had_elements`.
    pub(crate) fn elements(
        &mut self,
        file: &Path,
        had_elements: bool,
    ) -> Vec<Result<Draft, Unreadable>> {
        self.search.stamps.add(file);
        let declares_none = |text: String| !has_word(&text, ELEMENT) && !has_word(&text, REGISTER);
        if !had_elements && parse::read(file).is_ok_and(declares_none) {
            return Vec::new();
        }
        let unreadable =
            |class: Option<&str>| Unreadable { file: file.into(), class: class.map(Into::into) };
        let Some(module) = self.module(file) else { return vec![Err(unreadable(None))] };
        let constants = module.iter().filter_map(|(_, class)| match &class.definition {
            Definition::Class(body) => {
                Some(Declaration::Constant { class, name: body.get(ELEMENT)? })
            }
            _ => None,
        });
        let calls = module
            .calls
            .iter()
            .filter(|call| self.last_name(&module, &call.func) == Some(REGISTER));
        let registrations = calls.filter_map(|call| {
            let name = call.arguments.find_argument_value("name", 0)?;
            Some(Declaration::Registration {
                class: call.arguments.find_argument_value("cls", 1)?,
                name,
            })
        });
        let declarations: Vec<_> = constants.chain(registrations).collect();
        self.steps = 0;
        let mut found = Vec::new();
        for declaration in declarations {
            let draft = self.draft(&module, declaration);
            found.extend(draft.map_err(|class| unreadable(Some(class))).transpose());
            if let Err(cause) = SOURCE_STEPS.check(self.steps) {
                // Some were cut short, and other files may share them.
                self.mros.clear();
                self.report(file, parse::unsearched(cause));
                return vec![Err(unreadable(None))];
            }
        }
        found
    }

    /// `None` for a class that is no element. The error is the name of a class that cannot be read.
    fn draft(
        &mut self,
        module: &Rc<Scope<'a>>,
        declaration: Declaration<'_, 'a>,
    ) -> Result<Option<Draft>, &'a str> {
        self.needs_import = false;
        let file = &module.file;
        let (class, argument) = match declaration {
            Declaration::Constant { class, .. } => (self.eval_binding(module, class), None),
            Declaration::Registration { class, .. } => (self.eval(module, class), Some(class)),
        };
        let Object::Class(class) = class else {
            self.report(file, format!("cannot find the class that is passed to {REGISTER}"));
            return Err(argument
                .and_then(|class| self.last_name(module, class))
                .unwrap_or_default());
        };
        let (mro, doc) = (self.mro(&class), parse::docstring(class.body));
        self.spend(DESCRIPTION_STEPS, class.name.len() + doc.len());
        let (is_registered, lacks_a_base) = (argument.is_some(), mro.lacks_a_base());
        let base_role = mro.pyml_roles().next();
        let is_plausible = is_registered || base_role.is_some();
        let from_gi = mro.known().any(|name| name.starts_with("gi."));
        if !is_plausible && (from_gi || !lacks_a_base) {
            return Ok(None);
        }

        let name = match declaration {
            Declaration::Constant { name, .. } => self.eval_binding(&class, name),
            Declaration::Registration { name, .. } => self.eval(module, name),
        };
        let name = match name {
            Object::Value(Value::Str(name)) => name,
            Object::Value(Value::None) => return Ok(None),
            _ if !is_plausible => return Err(class.name),
            _ => {
                self.report(
                    file,
                    format!("the element name of {} is not constant text", class.name),
                );
                return Err(class.name);
            }
        };
        let is_g2g = is_registered && base_role.is_none();
        let obstacle = if is_g2g && (from_gi || self.needs_gi(&mro)) {
            Some("it needs PyGObject, so only gst-python can run it")
        } else {
            (is_g2g && !lacks_a_base && !G2gHook::ALL.iter().any(|hook| mro.has(hook.name())))
                .then_some("it has neither a pyml base nor a g2g hook")
        };
        if let Some(obstacle) = obstacle {
            self.report(file, format!("{name} ({}) is left out: {obstacle}", class.name));
            return Ok(None);
        }

        // The constants of one `pyml` base may hide those of a subclass of another.
        self.needs_import |= mro.pyml_roles().count() > 1;
        let likely_role = if mro.has(SOURCE_HOOK) { Role::Source } else { Role::Transform };
        let pyml_role = base_role.or((!is_g2g).then_some(likely_role));
        let Ok(spec) = ClassSpec::read(class.name, doc, pyml_role, &mut SourceClass(self, &mro));
        let description = Description { class: spec, properties: Vec::new() };
        let layers = self.layers(&mro, is_g2g);
        // The declaring file is the one to import, unless it knows the class by another name.
        let is_here = argument.and_then(Expr::as_name_expr).is_some_and(|name| {
            name.id == class.name
                && module.get(class.name).is_some_and(|it| it.from <= name.start())
        });
        let request = self.import_request(if is_here { file } else { &class.file }, &class);
        Ok(Some(Draft {
            entry: Entry { name, module: request.module.clone(), file: file.into(), description },
            request: self.needs_import.then_some(request),
            is_registered,
            lacks_a_base,
            is_plausible: is_plausible || PYML_HOOKS.iter().any(|hook| mro.has(hook)),
            layers,
            pads: self.pads(&mro),
        }))
    }

    fn needs_gi(&mut self, mro: &Mro) -> bool {
        mro.classes().any(|class| {
            self.module(&class.file).is_some_and(|module| {
                let is_gst_only =
                    module.get(class.name).is_none() && module.get_any(class.name, END).is_some();
                module.imports_gi || is_gst_only
            })
        })
    }

    fn layers(&mut self, mro: &Mro<'a>, is_g2g: bool) -> Vec<Layer> {
        let initialised = mro.initialised();
        self.spend(initialised.len(), initialised.iter().map(|name| name.len()).sum());
        // Without `g2g_properties`, every public attribute of an instance is a property.
        let is_public = |name: &str| !name.starts_with('_') && name.contains(char::is_lowercase);
        self.needs_import |= is_g2g
            && !mro.has("g2g_properties")
            && mro.data_members().chain(initialised.iter().copied()).any(is_public);

        let (mut layers, mut inherited) = (Vec::new(), HashMap::new());
        for class in mro.classes().rev() {
            let mut properties = Vec::new();
            for (name, binding) in class.iter() {
                if self.is_over_budget() {
                    return layers;
                }
                self.spend(1, name.len());
                let spec = self.property(class, name, binding).or_else(|| {
                    self.with_default(class, binding, inherited.get(name).filter(|_| !is_g2g)?)
                });
                let Some(mut spec) = spec else {
                    self.needs_import |= inherited.contains_key(name);
                    continue;
                };
                let choices = if let Kind::Enum(choices) = &spec.kind { choices.len() } else { 0 };
                self.spend(DESCRIPTION_STEPS + choices, spec.blurb.len());
                inherited.insert(name, spec.clone());
                self.needs_import |= !admit_default(&mut spec) || initialised.contains(name);
                properties.push(spec);
            }
            let is_opaque = class.is_opaque
                || class.get("__init_subclass__").is_some()
                || (class.get("g2g_properties").is_some() && !is_modelpipe_base(class))
                || self
                    .module(&class.file)
                    .is_some_and(|module| module.patched.contains(class.name));
            self.needs_import |= is_opaque;
            let opaque = is_opaque.then(|| self.import_request(&class.file, class));
            layers.push(Layer { properties, opaque });
        }
        layers
    }

    fn import_request(&mut self, file: &Path, class: &Rc<Scope<'a>>) -> ImportRequest {
        self.spend(LOOKUP_STEPS, class.name.len());
        let mro = self.mro(class);
        let files = mro.classes().map(|class| &*class.file).chain([file]);
        ImportRequest {
            module: self.search.module_of(file),
            file: file.into(),
            class: class.name.into(),
            ancestor_files: files.map(Into::into).collect(),
        }
    }
}

struct SourceClass<'r, 'a, 'site>(&'r mut SourceReader<'a, 'site>, &'r Mro<'a>);

impl SourceClass<'_, '_, '_> {
    fn constant(&mut self, name: &str) -> Option<Value> {
        let Self(reader, mro) = self;
        let (class, binding) = mro.find(name)?;
        // The `pyml` bases have their own default for all but this one, which hides later classes.
        let mut nearer = mro.order.iter().take_while(|it| **it != Ancestor::Class(class.clone()));
        let is_hidden = name != "DRAWS_ON_DEVICE_FRAMES"
            && nearer.any(|it| matches!(it, Ancestor::Known(name) if name.starts_with("pyml.")));
        let object = (!is_hidden).then(|| reader.eval_binding(class, binding))?;
        reader.require_value(object)
    }
}

impl ClassReader for SourceClass<'_, '_, '_> {
    type Error = Infallible;

    fn has(&self, attribute: &str) -> bool {
        self.1.has(attribute)
    }

    fn descends_from(&self, name: &str) -> bool {
        self.1.classes().any(|class| class.name == name)
    }

    fn flag(&mut self, name: &str) -> Result<Option<bool>, Infallible> {
        let value = self.constant(name);
        self.0.needs_import |= !matches!(value, None | Some(Value::Bool(_)));
        Ok(if let Some(Value::Bool(flag)) = value { Some(flag) } else { None })
    }

    fn caps(&mut self, name: &str) -> Result<Option<String>, Infallible> {
        Ok(if let Some(Value::Str(caps)) = self.constant(name) { Some(caps) } else { None })
    }
}

/// Whether `word` occurs other than as a part of a longer name.
fn has_word(text: &str, word: &str) -> bool {
    let is_name = |c: char| c.is_alphanumeric() || c == '_';
    text.match_indices(word).any(|(at, _)| {
        !text[..at].ends_with(is_name) && !text[at + word.len()..].starts_with(is_name)
    })
}
