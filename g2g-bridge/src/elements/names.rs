//! The names under which companions are registered.

use std::collections::BTreeSet;

use g2g_core::runtime::Registry;
use parking_lot::Mutex;
use pyml_catalogue::Catalogue;

/// The names of a companion that `registry` does not have yet.
pub(super) fn free_names(
    stem: &str,
    registry: &Registry,
    catalogue: &Catalogue,
) -> Vec<&'static str> {
    // g2g wants names that live for ever, and a program may make a registry for each pipeline.
    static LEAKED: Mutex<BTreeSet<&'static str>> = Mutex::new(BTreeSet::new());
    let mut leaked = LEAKED.lock();
    let names = pyml_companions::names_of(stem, catalogue).into_iter();
    names
        .filter(|name| !registry.knows_element(name))
        .map(|name| {
            let name = leaked.get(name.as_str()).copied().unwrap_or_else(|| name.leak());
            leaked.insert(name);
            name
        })
        .collect()
}
