//! The interpreter, its shared library and its numpy.

use std::collections::HashMap;
use std::env;
use std::path::PathBuf;
use std::process::Command;

use pyml_catalogue::Interpreter;
use pyml_host::loader;

use super::ask::ask;
use super::report::{Report, Scope, word};

const QUERY: &str = include_str!("facts.py");

pub(super) struct Python {
    executable: PathBuf,
    facts: HashMap<String, String>,
}

impl Python {
    fn ask(interpreter: &Interpreter) -> Result<Self, String> {
        let executable = interpreter.executable.clone();
        let answer = ask(Command::new(&executable).args(["-c", QUERY]).env("PYTHONSAFEPATH", "1"))?;
        let facts = answer.lines().filter_map(|line| line.split_once('='));
        Ok(Self { executable, facts: facts.map(|(a, b)| (a.into(), b.into())).collect() })
    }

    /// Empty for what this Python lacks.
    pub(super) fn fact(&self, name: &str) -> &str {
        self.facts.get(name).map_or("", String::as_str)
    }

    fn has(&self, name: &str) -> bool {
        !self.fact(name).is_empty()
    }

    /// The command that gives this Python a package.
    pub(super) fn install(&self, package: &str) -> String {
        let (python, name) = (word(&self.executable), word(package));
        if self.has("managed") {
            format!("sudo apt-get install {}", word(format!("python3-{package}")))
        } else if self.has("pip") {
            format!("{python} -m pip install {name}")
        } else if self.has("ensurepip") {
            format!("{python} -m ensurepip && {python} -m pip install {name}")
        } else {
            format!("pip --python {python} install {name}")
        }
    }

    /// The command that gives this Python its shared library, or else chooses another.
    fn get_library(&self) -> String {
        match self.fact("base") {
            "/usr" => format!("sudo apt-get install libpython{}", self.fact("minor")),
            base if base.contains("pyenv/versions/") => format!(
                "PYTHON_CONFIGURE_OPTS=--enable-shared pyenv install --force {}",
                self.fact("number")
            ),
            _ => choose_another(),
        }
    }
}

/// Returns the interpreter, if it runs at all.
pub(super) fn check(report: &mut Report) -> Option<Python> {
    let answered =
        crate::installed::interpreter().map_err(|cause| cause.to_string()).and_then(|chosen| {
            // An old Python cannot run the query, and is better explained by the loader.
            let explain =
                |said| chosen.embedding().map_or_else(|cause| cause.to_string(), |_| said);
            Ok((Python::ask(&chosen).map_err(explain)?, chosen))
        });
    let (python, chosen) = match answered {
        Ok(answered) => answered,
        Err(cause) => {
            report.found("Python", "none that runs");
            report.fault(Scope::All, cause, choose_another());
            return None;
        }
    };

    let kind = if python.has("free_threaded") { " free-threaded" } else { "" };
    let (number, path) = (python.fact("number"), chosen.executable.display());
    report.found("Python", format!("{number}{kind}, {path}, chosen through {}", chosen.origin));
    match (chosen.embedding(), loader::runtime_file(python.fact("version"))) {
        (Err(cause), _) => report.fault(Scope::All, cause, python.get_library()),
        (_, Err(cause)) => report.fault(Scope::All, cause, choose_another()),
        (Ok(embedding), _) => report.note(embedding.libpython.to_string_lossy()),
    }

    report.found("numpy", if python.has("numpy") { python.fact("numpy") } else { "none" });
    if !python.has("numpy") {
        let again = python.has("numpy_present") && !python.has("managed");
        let fix = python.install("numpy") + if again { " --force-reinstall" } else { "" };
        let what = format!("frames are numpy arrays, but: {}", python.fact("numpy_error"));
        report.fault(Scope::All, what, fix);
    }
    Some(python)
}

/// The command that chooses a Python on `PATH` that pyml can use, with numpy if one has it.
fn choose_another() -> String {
    let path = env::var_os("PATH").unwrap_or_default();
    let usable: Vec<_> = env::split_paths(&path)
        .map(|folder| Interpreter { executable: folder.join("python3"), origin: "PATH" })
        .filter(|other| other.embedding().is_ok())
        .filter_map(|other| Python::ask(&other).ok())
        .filter(|other| loader::runtime_file(other.fact("version")).is_ok())
        .collect();
    match usable.iter().find(|other| other.has("numpy")).or(usable.first()) {
        Some(other) => format!("export PYML_PYTHON={}", word(&other.executable)),
        None => {
            "sudo apt-get install python3-dev python3-numpy && export PYML_PYTHON=/usr/bin/python3"
                .into()
        }
    }
}
