//! The catalogue, and the files in it that are broken.

use pyml_catalogue::Problem;

use super::python::Python;
use super::report::{REINSTALL, Report, Scope, word};

pub(super) fn check(report: &mut Report, python: Option<&Python>) {
    let catalogue = crate::installed::catalogue();
    report.found("Catalogue", format!("named elements: {}", catalogue.entries.len()));
    for folder in &catalogue.folders {
        report.note(folder.to_string_lossy());
    }
    for problem in &catalogue.problems {
        let is_source = problem.file.extension().is_some_and(|end| end.eq_ignore_ascii_case("py"));
        // gst-python's classes are not broken, and a Python that does not run was reported already.
        if problem.message.contains("needs PyGObject") || (!is_source && python.is_none()) {
            continue;
        }
        let fix = if is_source { fix(problem, python) } else { REINSTALL.into() };
        report.fault(Scope::Few, problem, fix);
    }
    let modelpipe = python.map(|python| python.fact("modelpipe")).filter(|name| !name.is_empty());
    report.found("ModelPipe", modelpipe.unwrap_or("not installed, and not needed"));
}

fn fix(problem: &Problem, python: Option<&Python>) -> String {
    let after = |start, is_part: fn(char) -> bool| {
        let (_, rest) = problem.message.rsplit_once(start)?;
        rest.split(|letter| !is_part(letter)).next().filter(|found| !found.is_empty())
    };
    let module = after("No module named '", |letter| letter.is_alphanumeric() || letter == '_');
    if let Some((module, python)) = module.zip(python) {
        return format!("{}  # or the package that has this module", python.install(module));
    }
    let line = after("line ", |letter| letter.is_ascii_digit()).unwrap_or("1");
    format!("${{EDITOR:-vi}} +{line} {}", word(&problem.file))
}
