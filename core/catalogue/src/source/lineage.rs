//! A class's ancestors, in Python's method resolution order.

use std::rc::Rc;

use super::Program;
use super::term::{Class, Id, Term};

/// The most generations that are followed.
const MAX_GENERATIONS: usize = 100;

#[derive(Debug, Clone)]
pub(super) enum Ancestor {
    Class(Rc<Class>),
    /// A class of a module that is not read, such as `pyml.Sink`.
    Known(Rc<str>),
    /// A base that cannot be found.
    Missing,
}

impl PartialEq for Ancestor {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Class(a), Self::Class(b)) => Rc::ptr_eq(a, b),
            (Self::Known(a), Self::Known(b)) => a == b,
            (Self::Missing, Self::Missing) => true,
            _ => false,
        }
    }
}

#[derive(Debug)]
pub(super) struct Lineage {
    /// The class itself, then its ancestors.
    pub(super) order: Vec<Ancestor>,
    /// Whether run time may give another order.
    is_doubtful: bool,
}

impl Lineage {
    pub(super) fn classes(&self) -> impl DoubleEndedIterator<Item = &Rc<Class>> {
        self.order.iter().filter_map(|ancestor| match ancestor {
            Ancestor::Class(class) => Some(class),
            _ => None,
        })
    }

    pub(super) fn known(&self) -> impl Iterator<Item = &str> {
        self.order.iter().filter_map(|ancestor| match ancestor {
            Ancestor::Known(name) => Some(&**name),
            _ => None,
        })
    }

    /// An attribute, from the nearest class that states it.
    pub(super) fn find(&self, name: &str) -> Option<Id> {
        self.classes().find_map(|class| class.scope.get(name))
    }

    pub(super) fn has_class(&self, name: &str) -> bool {
        self.classes().any(|class| class.name == name)
    }

    pub(super) fn lacks_a_base(&self) -> bool {
        self.order.contains(&Ancestor::Missing)
    }

    pub(super) fn is_enum(&self) -> bool {
        self.known().any(|name| name.starts_with("enum."))
    }
}

impl Program<'_, '_> {
    /// Notes a doubt if the lineage is not certain.
    pub(super) fn lineage(&mut self, class: &Rc<Class>) -> Rc<Lineage> {
        let key = Rc::as_ptr(class);
        if !self.lineages.contains_key(&key) {
            // Stands in while the bases are followed, in case they lead back here.
            let order = vec![Ancestor::Class(class.clone()), Ancestor::Missing];
            self.lineages.insert(key, Rc::new(Lineage { order, is_doubtful: true }));
            if self.generations < MAX_GENERATIONS {
                self.generations += 1;
                let lineage = self.linearise(class);
                self.generations -= 1;
                if lineage.order.len() <= MAX_GENERATIONS {
                    self.lineages.insert(key, Rc::new(lineage));
                }
            }
        }
        let lineage = self.lineages[&key].clone();
        self.in_doubt |= lineage.is_doubtful;
        lineage
    }

    /// C3 linearisation.
    fn linearise(&mut self, class: &Rc<Class>) -> Lineage {
        let outer_doubt = std::mem::take(&mut self.in_doubt);
        let bases = class.bases.iter().take(MAX_GENERATIONS + 1);
        let mut lines: Vec<_> = bases.filter_map(|base| self.line_of(*base)).collect();
        lines.push(lines.iter().map(|line| line[0].clone()).collect());

        let mut order = vec![Ancestor::Class(class.clone())];
        lines.retain(|line| !line.is_empty());
        self.budget.spend(lines.len() * lines.iter().map(Vec::len).sum::<usize>());
        while !lines.is_empty() && order.len() <= MAX_GENERATIONS {
            let mut heads = lines.iter().map(|line| &line[0]);
            let free = heads.find(|head| !lines.iter().any(|line| line[1..].contains(head)));
            // Python refuses bases that allow no order. Importing gives its words.
            self.in_doubt |= free.is_none();
            let next = free.unwrap_or(&lines[0][0]).clone();
            lines.iter_mut().for_each(|line| line.retain(|ancestor| *ancestor != next));
            lines.retain(|line| !line.is_empty());
            order.push(next);
        }
        let is_doubtful = std::mem::replace(&mut self.in_doubt, outer_doubt)
            || order.contains(&Ancestor::Missing);
        Lineage { order, is_doubtful }
    }

    /// A base and its ancestors. `None` for `object`, which ends every line.
    fn line_of(&mut self, base: Id) -> Option<Vec<Ancestor>> {
        Some(match self.resolve(base) {
            Term::Class(class) if !self.budget.is_spent() => self.lineage(&class).order.clone(),
            Term::Known(name) => match name.strip_prefix("builtins.") {
                Some("object") => return None,
                // It may come from an `import *` that cannot be followed.
                Some(name) if name.starts_with(char::is_uppercase) => vec![Ancestor::Missing],
                _ => vec![Ancestor::Known(name.into())],
            },
            _ => vec![Ancestor::Missing],
        })
    }
}
