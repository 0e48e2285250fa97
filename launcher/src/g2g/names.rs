//! Names that were meant as named elements, and are none.

use pyml_catalogue::{Catalogue, Problem, has_modelpipe_prefix};
use pyml_media::suggestion;

use super::companions;
use super::line::Line;
use super::runner::Runner;
use crate::failure::{Failure, refuse};
use crate::list;

/// Refuses what was meant as a named element and is none. A runner answers for its own names.
pub(super) fn check_elements(
    line: &Line,
    catalogue: &Catalogue,
    runner: &Runner,
) -> Result<(), Failure> {
    let entries = catalogue.entries.iter().map(|entry| entry.name.clone());
    let known: Vec<_> = entries.chain(companions::names()).collect();
    for place in line.places() {
        let name = &line[place].factory;
        if known.contains(name) || line[place].role().is_some() {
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
