//! Where element classes are found.

use std::path::PathBuf;

use crate::{Description, Interpreter, Result};

/// A class that is an element under a name of its own.
#[derive(Debug, Clone)]
pub struct Entry {
    pub name: String,
    pub module: String,
    pub description: Description,
}

/// The folders in which `module` resolves.
pub fn folders(_: &Result<Interpreter>) -> Vec<PathBuf> {
    std::env::var_os("PYML_PATH").map_or(Vec::new(), |path| std::env::split_paths(&path).collect())
}
