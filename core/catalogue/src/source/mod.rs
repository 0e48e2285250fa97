//! Reads element classes from their source, without running it.
//!
//! A file is parsed (`parse`) and reduced to the terms that its names are bound
//! to (`outline`, `expression`). Imports are followed only when a term is needed
//! (`resolve`, `lineage`). `elements` picks the classes, and `class`,
//! `properties` and `templates` fill in a [`Draft`] of each.

mod budget;
mod class;
mod draft;
mod elements;
mod expression;
mod lineage;
mod outline;
mod parse;
mod properties;
mod resolve;
mod templates;
mod term;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use self::budget::Budget;
pub(super) use self::draft::Draft;
pub(super) use self::elements::Unreadable;
use self::lineage::Lineage;
pub(super) use self::parse::STACK_SIZE;
use self::resolve::Trail;
use self::term::{Class, Outline, Terms};
use crate::Problem;
use crate::search::Search;

/// The files that have been read so far.
pub(super) struct Program<'a, 'site> {
    search: &'a mut Search<'site>,
    terms: Terms,
    /// `None` for a file that cannot be parsed.
    outlines: HashMap<PathBuf, Option<Rc<Outline>>>,
    lineages: HashMap<*const Class, Rc<Lineage>>,
    trail: Trail,
    budget: Budget,
    /// How many lineages are being worked out, one within another.
    generations: usize,
    /// Whether only an import can settle something about the class at hand.
    in_doubt: bool,
}

impl<'a, 'site> Program<'a, 'site> {
    pub(super) fn new(search: &'a mut Search<'site>) -> Self {
        Self {
            search,
            terms: Terms::default(),
            outlines: HashMap::new(),
            lineages: HashMap::new(),
            trail: Trail::default(),
            budget: Budget::default(),
            generations: 0,
            in_doubt: false,
        }
    }

    fn outline(&mut self, file: &Path) -> Option<Rc<Outline>> {
        if let Some(outline) = self.outlines.get(file) {
            return outline.clone();
        }
        self.search.stamps.add(file);
        let outline = parse::read(file)
            .and_then(|text| parse::parse(&text))
            .map(|module| Rc::new(outline::outline(file, &module.body, &mut self.terms)))
            .map_err(|message| self.complain(file, message))
            .ok();
        self.outlines.insert(file.into(), outline.clone());
        outline
    }

    fn complain(&mut self, file: &Path, message: String) {
        self.search.problems.push(Problem::new(file, message));
    }
}
