//! Another program called `pyml-launch`. gst-python-ml installs one.

use std::path::Path;
use std::{env, fs};

use pyml_catalogue::{installation, locate};

use super::report::{Report, Scope, word};

const NAME: &str = "pyml-launch";
/// What a wheel installs under that name.
const FORWARDER: &str = include_str!("../../forward.sh");

pub(super) fn check(report: &mut Report) {
    let Some(first) = locate(NAME.as_ref()) else { return };
    let script = fs::read_to_string(&first).unwrap_or_default();
    let is_ours = match script == FORWARDER {
        true => forwards_here(&first),
        false => first.canonicalize().ok() == env::current_exe().ok(),
    };
    if !is_ours {
        let whose = match script.contains("gst_python_ml") {
            true => "gst-python-ml's",
            false => "not this one",
        };
        report.fault(
            Scope::Few,
            format!("the {NAME} on PATH, {}, is {whose}", first.display()),
            format!("export PATH={}:$PATH", word(installation::package().join("bin"))),
        );
    }
}

/// The script runs the package that was installed under its own prefix.
fn forwards_here(script: &Path) -> bool {
    let script = script.canonicalize().unwrap_or_default();
    script.ancestors().nth(2).is_some_and(|prefix| installation::package().starts_with(prefix))
}
