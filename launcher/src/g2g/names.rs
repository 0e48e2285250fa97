//! Unknown element names that look like those of the catalogue.

use pyml_catalogue::{Catalogue, Problem, has_modelpipe_prefix};
use pyml_media::suggestion;

use super::pipeline::Pipeline;
use super::runner::Runner;
use crate::failure::{Failure, refuse};
use crate::list;

/// Refuses a misspelt or missing named element. The runner checks its own element names.
pub(super) fn check_elements(
    pipeline: &Pipeline,
    catalogue: &Catalogue,
    runner: &Runner,
) -> Result<(), Failure> {
    let entries = catalogue.entries.iter().map(|entry| entry.name.clone());
    let companions =
        pyml_companions::stems().flat_map(|it| pyml_companions::names_of(it, catalogue));
    let known: Vec<_> = entries.chain(companions).collect();
    for place in pipeline.places() {
        let name = &pipeline[place].factory;
        if known.contains(name) || pipeline[place].role().is_some() {
            continue;
        }
        let is_left_out = |problem: &&Problem| problem.message.starts_with(&format!("{name} ("));
        if let Some(problem) = catalogue.problems.iter().find(is_left_out) {
            refuse!("there is no element {name:?} on g2g: {problem}");
        }
        let hint = suggestion(name, &known);
        if has_modelpipe_prefix(name) || (!hint.is_empty() && !runner.knows(name)) {
            refuse!("there is no element {name:?} on g2g{hint}. {}", advice(catalogue));
        }
    }
    Ok(())
}

fn advice(catalogue: &Catalogue) -> String {
    if catalogue.entries.is_empty() {
        let problems = catalogue.problems.iter().map(|problem| format!("\n{problem}"));
        return [list::why_empty(catalogue)].into_iter().chain(problems).collect();
    }
    "pyml-launch --list shows the named elements, and what is broken among them".into()
}
