//! A class's ancestors, in Python's method resolution order.

use std::rc::Rc;

use ruff_python_ast::Expr;
use ruff_python_ast::helpers::map_subscript;

use super::eval::Object;
use super::reader::SourceReader;
use super::scope::{Binding, Scope};
use crate::Role;

const MAX_ANCESTORS: usize = 100;

#[derive(Clone, PartialEq)]
pub(super) enum Ancestor<'a> {
    Class(Rc<Scope<'a>>),
    /// A class of a module that is not read, such as `pyml.Sink`.
    Known(Rc<str>),
    /// A base that cannot be found.
    Missing,
}

pub(super) struct Mro<'a> {
    /// The class itself, then its ancestors.
    pub(super) order: Vec<Ancestor<'a>>,
    /// Whether run time may give another order.
    is_uncertain: bool,
}

impl<'a> Mro<'a> {
    pub(super) fn classes(&self) -> impl DoubleEndedIterator<Item = &Rc<Scope<'a>>> {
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

    /// An attribute, and the nearest class that has it.
    pub(super) fn find(&self, name: &str) -> Option<(&Rc<Scope<'a>>, &Binding<'a>)> {
        self.classes().find_map(|class| Some((class, class.get(name)?)))
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.find(name).is_some()
    }

    pub(super) fn lacks_a_base(&self) -> bool {
        self.order.contains(&Ancestor::Missing)
    }

    /// The roles that its `pyml` bases give.
    pub(super) fn pyml_roles(&self) -> impl Iterator<Item = Role> {
        let bases =
            || self.known().filter_map(|name| name.strip_prefix("pyml.")?.rsplit('.').next());
        let derives_from = move |(base, role)| bases().any(|name| name == base).then_some(role);
        Role::BASES.into_iter().filter_map(derives_from)
    }
}

impl<'a> SourceReader<'a, '_> {
    pub(super) fn mro(&mut self, class: &Rc<Scope<'a>>) -> Rc<Mro<'a>> {
        let key = Rc::as_ptr(class);
        if !self.mros.contains_key(&key) {
            let mro = self.nested(&**class, |this| this.linearise(class)).unwrap_or_else(|| {
                let order = vec![Ancestor::Class(class.clone()), Ancestor::Missing];
                Mro { order, is_uncertain: true }
            });
            self.mros.insert(key, Rc::new(mro));
        }
        let mro = self.mros[&key].clone();
        self.needs_import |= mro.is_uncertain;
        mro
    }

    /// C3 linearisation. `None` if there are too many ancestors.
    fn linearise(&mut self, class: &Rc<Scope<'a>>) -> Option<Mro<'a>> {
        let module = self.module(&class.file).filter(|_| class.bases.len() < MAX_ANCESTORS)?;
        let outer = std::mem::take(&mut self.needs_import);
        let mut lists: Vec<_> =
            class.bases.iter().filter_map(|base| self.base_mro(&module, base)).collect();
        let mut is_uncertain = std::mem::replace(&mut self.needs_import, outer);
        lists.push(lists.iter().map(|list| list[0].clone()).collect());
        self.spend(lists.len() * lists.iter().map(Vec::len).sum::<usize>(), 0);

        let mut order = vec![Ancestor::Class(class.clone())];
        while order.len() <= MAX_ANCESTORS {
            lists.retain(|list| !list.is_empty());
            let Some(first) = lists.first() else {
                is_uncertain |= order.contains(&Ancestor::Missing);
                return Some(Mro { order, is_uncertain });
            };
            let mut heads = lists.iter().map(|list| &list[0]);
            let free = heads.find(|head| !lists.iter().any(|list| list[1..].contains(head)));
            // Python refuses bases that allow no order, and an import gives its message.
            is_uncertain |= free.is_none();
            let next = free.unwrap_or(&first[0]).clone();
            lists.iter_mut().for_each(|list| list.retain(|ancestor| *ancestor != next));
            order.push(next);
        }
        None
    }

    /// A base and its ancestors. `None` for `object`, which every class has.
    fn base_mro(&mut self, module: &Rc<Scope<'a>>, base: &'a Expr) -> Option<Vec<Ancestor<'a>>> {
        Some(match self.eval(module, map_subscript(base)) {
            Object::Class(class) => self.mro(&class).order.clone(),
            Object::Known(name) => match name.strip_prefix("builtins.") {
                Some("object") => return None,
                // It may come from an `import *` that cannot be followed.
                Some(name) if name.starts_with(char::is_uppercase) => vec![Ancestor::Missing],
                _ => vec![Ancestor::Known(name.into())],
            },
            _ => vec![Ancestor::Missing],
        })
    }
}
