//! Works out what a term is, through imports, attributes and simple arithmetic.

use std::path::Path;

use ruff_python_ast::Operator;

use super::Program;
use super::budget::LOOKUP;
use super::term::{Anchor, Id, Term};
use crate::Value;

/// Modules whose names mean enough, and whose files are never read.
const KNOWN_MODULES: [&str; 6] = ["abc", "builtins", "enum", "gi", "pyml", "typing"];

/// What `from pyml import *` and `from enum import *` bring, of the names that matter.
const STARRED: [&str; 9] = [
    "pyml.Aggregator",
    "pyml.Property",
    "pyml.Sink",
    "pyml.Source",
    "pyml.Transform",
    "enum.Enum",
    "enum.IntEnum",
    "enum.StrEnum",
    "enum.auto",
];

/// Bounds on following one term. Past them it is unknown, and left to an import.
const MAX_DEPTH: usize = 200;
const MAX_STEPS: usize = 10_000;
const MAX_TEXT: usize = 1 << 16;

/// The state of following one term.
#[derive(Default)]
pub(super) struct Trail {
    /// The terms that are being followed, to break cycles of imports.
    open: Vec<Id>,
    steps: usize,
}

impl Program<'_, '_> {
    /// The term with its outermost references followed. Notes any doubt on the way.
    pub(super) fn resolve(&mut self, id: Id) -> Term {
        let Trail { open, steps } = &mut self.trail;
        *steps = if open.is_empty() { 0 } else { *steps + 1 };
        self.budget.spend(1);
        if self.budget.is_spent()
            || *steps > MAX_STEPS
            || open.len() > MAX_DEPTH
            || open.contains(&id)
        {
            return Term::Unknown;
        }
        open.push(id);
        let term = match self.terms[id].clone() {
            Term::Doubtful(inner) => {
                self.in_doubt = true;
                self.resolve(inner)
            }
            Term::Module(Anchor::Importer(_), name)
                if KNOWN_MODULES.contains(&name.split('.').next().unwrap_or_default()) =>
            {
                Term::Known(name)
            }
            Term::Free(name, stars) => {
                self.starred(&stars, &name).unwrap_or(Term::Known(format!("builtins.{name}")))
            }
            Term::Member(owner, name) => {
                let owner = self.resolve(owner);
                self.member(owner, &name).unwrap_or(Term::Unknown)
            }
            Term::Text(parts) => self.join(&parts).map_or(Term::Inert, Term::Literal),
            Term::Binary(left, operator, right) => {
                let operands = self.value(left).zip(self.value(right));
                operands
                    .and_then(|(a, b)| compute(a, operator, b))
                    .map_or(Term::Unknown, Term::Literal)
            }
            term => term,
        };
        self.trail.open.pop();
        self.budget.spend_on_text(self.terms[id].text_len() + term.text_len());
        term
    }

    /// The term's value. Notes a doubt if source does not give one.
    pub(super) fn value(&mut self, id: Id) -> Option<Value> {
        if let Term::Literal(value) = self.resolve(id) {
            return Some(value);
        }
        self.in_doubt = true;
        None
    }

    pub(super) fn text(&mut self, id: Id) -> Option<String> {
        match self.value(id)? {
            Value::Str(text) => Some(text),
            _ => None,
        }
    }

    fn member(&mut self, owner: Term, name: &str) -> Option<Term> {
        match owner {
            Term::Known(module) => Some(Term::Known(format!("{module}.{name}"))),
            Term::Module(anchor, module) => {
                self.budget.spend(LOOKUP);
                let location = match &anchor {
                    Anchor::Package(folder) => self.search.locate_below(folder, &module),
                    Anchor::Importer(file) => self.search.locate(&module, Some(file)),
                }?;
                let bound = location.file.and_then(|file| self.global(&file, name));
                bound.filter(|term| !matches!(term, Term::Unknown)).or_else(|| {
                    self.search.locate_below(location.folder.as_ref()?, name)?;
                    Some(Term::Module(Anchor::Package(location.folder?), name.into()))
                })
            }
            Term::Class(class) => {
                let lineage = self.lineage(&class);
                let id = lineage.find(name)?;
                Some(if lineage.is_enum() {
                    Term::Choice(class, name.into())
                } else {
                    self.resolve(id)
                })
            }
            _ => None,
        }
    }

    fn global(&mut self, file: &Path, name: &str) -> Option<Term> {
        let outline = self.outline(file)?;
        let Some(id) = outline.scope.get(name) else {
            let starred = self.starred(&outline.stars, name);
            return starred.or_else(|| Some(self.resolve(outline.scope.get_any(name)?)));
        };
        Some(self.resolve(id))
    }

    /// What `name` is in the last of these modules that has it.
    fn starred(&mut self, stars: &[Id], name: &str) -> Option<Term> {
        stars.iter().rev().find_map(|star| match self.resolve(*star) {
            Term::Known(module) => {
                let name = format!("{module}.{name}");
                STARRED.contains(&name.as_str()).then_some(Term::Known(name))
            }
            module => {
                self.trail.open.push(*star);
                let found = self.member(module, name);
                self.trail.open.pop();
                found
            }
        })
    }

    fn join(&mut self, parts: &[Id]) -> Option<Value> {
        let mut joined = String::new();
        for part in parts {
            match self.value(*part)? {
                Value::Int(number) => joined += &number.to_string(),
                Value::Str(text) if joined.len() + text.len() <= MAX_TEXT => joined += &text,
                _ => return None,
            }
        }
        Some(Value::Str(joined))
    }
}

fn compute(left: Value, operator: Operator, right: Value) -> Option<Value> {
    let real = |value: &Value| match value {
        Value::Int(number) => Some(*number as f64),
        Value::Float(number) => Some(*number),
        _ => None,
    };
    match (&left, operator, &right) {
        (Value::Str(a), Operator::Add, Value::Str(b)) if a.len() + b.len() <= MAX_TEXT => {
            Some(Value::Str(format!("{a}{b}")))
        }
        (Value::Int(a), _, Value::Int(b)) if operator != Operator::Div => match operator {
            Operator::Add => a.checked_add(*b),
            Operator::Sub => a.checked_sub(*b),
            Operator::Mult => a.checked_mul(*b),
            Operator::Pow => a.checked_pow((*b).try_into().ok()?),
            _ => None,
        }
        .map(Value::Int),
        _ => {
            let (a, b) = (real(&left)?, real(&right)?);
            let result = match operator {
                Operator::Add => a + b,
                Operator::Sub => a - b,
                Operator::Mult => a * b,
                Operator::Div => a / b,
                _ => return None,
            };
            result.is_finite().then_some(Value::Float(result))
        }
    }
}
