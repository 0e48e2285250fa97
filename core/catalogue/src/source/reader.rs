//! The state that the steps of reading share.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use pyml_media::limits::SOURCE_STEPS;
use ruff_python_ast::ModModule;
use typed_arena::Arena;

use super::mro::Mro;
use super::parse;
use super::scope::Scope;
use crate::Problem;
use crate::search::Search;

/// The steps that describing an element or a property takes.
pub(super) const DESCRIPTION_STEPS: usize = 200;
/// The steps that looking for a module on disk takes.
pub(super) const LOOKUP_STEPS: usize = 100;
const BYTES_PER_STEP: usize = 16;

pub(crate) struct SourceReader<'a, 'site> {
    pub(super) search: &'a mut Search<'site>,
    trees: &'a Arena<ModModule>,
    /// `None` for a file that cannot be parsed.
    modules: HashMap<PathBuf, Option<Rc<Scope<'a>>>>,
    pub(super) mros: HashMap<*const Scope<'a>, Rc<Mro<'a>>>,
    /// The addresses of what is being evaluated, outermost first.
    pub(super) stack: Vec<*const ()>,
    /// The work done for the current file. Its size does not bound that, since each of many
    /// elements may inherit many properties, or copy a long text.
    pub(super) steps: usize,
    /// Whether something about the current class is known only to an import.
    pub(super) needs_import: bool,
}

impl<'a, 'site> SourceReader<'a, 'site> {
    pub(crate) fn new(search: &'a mut Search<'site>, trees: &'a Arena<ModModule>) -> Self {
        let (modules, mros, stack) = Default::default();
        Self { search, trees, modules, mros, stack, steps: 0, needs_import: false }
    }

    pub(super) fn module(&mut self, file: &Path) -> Option<Rc<Scope<'a>>> {
        if let Some(module) = self.modules.get(file) {
            return module.clone();
        }
        self.search.stamps.add(file);
        let module = parse::read(file)
            .and_then(|text| parse::parse(&text))
            .map(|tree| Scope::of_module(file, &self.trees.alloc(tree).body))
            .map_err(|message| self.report(file, message))
            .ok();
        self.modules.insert(file.into(), module.clone());
        module
    }

    pub(super) fn report(&mut self, file: &Path, message: String) {
        self.search.problems.push(Problem::new(file, message));
    }

    /// Counts `steps`, and the work of copying or hashing so many `bytes`.
    pub(super) fn spend(&mut self, steps: usize, bytes: usize) {
        self.steps = self.steps.saturating_add(steps + bytes / BYTES_PER_STEP);
    }

    /// Once it is, every value is unknown, and the file is refused.
    pub(super) fn is_over_budget(&self) -> bool {
        self.steps > SOURCE_STEPS.most
    }
}
