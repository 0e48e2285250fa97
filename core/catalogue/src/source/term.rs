//! What source says that a name stands for, short of running it.

use std::collections::{HashMap, HashSet};
use std::ops::Index;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use ruff_python_ast::Operator;

use crate::Value;

/// A term's place in [`Terms`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Id(usize);

/// The terms of all files. They refer to each other by [`Id`], so that no
/// chain of them is copied or dropped by recursion.
#[derive(Default)]
pub(super) struct Terms(Vec<Term>);

impl Terms {
    pub(super) fn add(&mut self, term: Term) -> Id {
        self.0.push(term);
        Id(self.0.len() - 1)
    }

    /// The last name in `a.b.c`, however it was imported.
    pub(super) fn last_name(&self, id: Id) -> Option<&str> {
        match &self[id] {
            Term::Member(_, name) | Term::Free(name, _) => Some(name),
            Term::Function(function) => Some(&function.name),
            Term::Doubtful(inner) => self.last_name(*inner),
            _ => None,
        }
    }

    /// Whether the term is spelt `owner.name`.
    pub(super) fn is_member(&self, id: Id, owner: &str, name: &str) -> bool {
        matches!(&self[id], Term::Member(of, member) if member == name && self.last_name(*of) == Some(owner))
    }
}

impl Index<Id> for Terms {
    type Output = Term;

    fn index(&self, id: Id) -> &Term {
        &self.0[id.0]
    }
}

#[derive(Debug, Clone)]
pub(super) enum Term {
    Literal(Value),
    /// A module's dotted name.
    Module(Anchor, String),
    /// A name that its file does not bind: a builtin, or from one of these `import *`.
    Free(String, Rc<[Id]>),
    /// A dotted name in a module that is known without reading it, such as `pyml.Sink`.
    Known(String),
    Member(Id, String),
    Call(Rc<Call>),
    /// A tuple or list.
    Items(Rc<[Id]>),
    /// The parts of an f-string.
    Text(Rc<[Id]>),
    Binary(Id, Operator, Id),
    Class(Rc<Class>),
    /// A member of an enum class.
    Choice(Rc<Class>, String),
    Function(Rc<Function>),
    /// A method made a property by `@GObject.Property`.
    Getter(Rc<Getter>),
    /// The likeliest meaning of a name that depends on what happens at run time.
    Doubtful(Id),
    /// A value of no interest, such as a dict, which is surely not a property.
    Inert,
    Unknown,
}

impl Term {
    /// The length of the text that a clone copies.
    pub(super) fn text_len(&self) -> usize {
        match self {
            Self::Literal(Value::Str(text))
            | Self::Module(_, text)
            | Self::Free(text, _)
            | Self::Known(text)
            | Self::Member(_, text)
            | Self::Choice(_, text) => text.len(),
            _ => 0,
        }
    }
}

/// Where a module's name is looked up.
#[derive(Debug, Clone)]
pub(super) enum Anchor {
    /// Everywhere, for an absolute import in this file.
    Importer(Rc<Path>),
    /// In this package, for a relative one.
    Package(PathBuf),
}

#[derive(Debug)]
pub(super) struct Call {
    pub(super) callee: Id,
    pub(super) positional: Vec<Id>,
    pub(super) keywords: HashMap<String, Id>,
    /// Whether `*` or `**` adds arguments that cannot be seen.
    pub(super) is_open: bool,
}

impl Call {
    pub(super) fn argument(&self, position: usize, keyword: &str) -> Option<Id> {
        self.positional.get(position).or(self.keywords.get(keyword)).copied()
    }
}

#[derive(Debug)]
pub(super) struct Function {
    pub(super) name: String,
    pub(super) is_decorated: bool,
    /// The attributes of `self` that it assigns or calls.
    pub(super) touches: HashSet<String>,
}

#[derive(Debug, Clone)]
pub(super) struct Getter {
    /// The decorator, if it has arguments.
    pub(super) call: Option<Rc<Call>>,
    pub(super) doc: Rc<str>,
    pub(super) has_setter: bool,
}

#[derive(Debug)]
pub(super) struct Class {
    pub(super) name: String,
    pub(super) file: Rc<Path>,
    pub(super) doc: String,
    pub(super) bases: Vec<Id>,
    pub(super) scope: Scope,
    /// Whether it has a decorator or a metaclass, which may change anything.
    pub(super) is_processed: bool,
}

/// The names that a module or class body binds.
#[derive(Debug, Default)]
pub(super) struct Scope {
    /// In the order in which they were first bound.
    order: Vec<String>,
    bound: HashMap<String, Id>,
    /// Those under `if BACKEND == "gst"`, which do not exist when pyml is the host.
    pub(super) gst_only: HashMap<String, Id>,
    /// Whether it may bind names that cannot be seen, as `locals().update(…)` does.
    pub(super) is_opaque: bool,
}

impl Scope {
    pub(super) fn bind(&mut self, name: &str, id: Id) {
        if self.bound.insert(name.into(), id).is_none() {
            self.order.push(name.into());
        }
    }

    pub(super) fn get(&self, name: &str) -> Option<Id> {
        self.bound.get(name).copied()
    }

    /// What `name` means, or else would mean under gst-python.
    pub(super) fn get_any(&self, name: &str) -> Option<Id> {
        self.get(name).or_else(|| self.gst_only.get(name).copied())
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (&str, Id)> {
        self.order.iter().map(|name| (name.as_str(), self.bound[name]))
    }
}

/// The top level of a file.
#[derive(Debug, Default)]
pub(super) struct Outline {
    pub(super) scope: Scope,
    /// The modules of its `import *`.
    pub(super) stars: Rc<[Id]>,
    /// Its calls of `register_gst_element`.
    pub(super) registrations: Vec<Rc<Call>>,
    /// The classes that it changes after defining them.
    pub(super) patched: HashSet<*const Class>,
    /// Whether it imports PyGObject even when pyml is the host.
    pub(super) imports_gi: bool,
}
