//! What a scan takes from the process around it.

use std::collections::BTreeMap;
use std::env;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::time::Duration;

/// The environment variables that a catalogue depends on.
pub const VARIABLES: &[&str] = &[
    // Where elements are.
    "PYML_PATH",
    "GST_PLUGIN_PATH",
    "GST_PLUGIN_PATH_1_0",
    // Which interpreter runs.
    "PYML_PYTHON",
    "VIRTUAL_ENV",
    "CONDA_PREFIX",
    "PATH",
    "PYENV_VERSION",
    "ASDF_PYTHON_VERSION",
    // Where it finds packages.
    "PYTHONPATH",
    "PYTHONHOME",
    "PYTHONUSERBASE",
    "PYTHONNOUSERSITE",
    "HOME",
];

#[derive(Debug, Clone)]
pub struct Environment {
    /// Read by the scan, and given to the processes that it starts.
    pub variables: BTreeMap<OsString, OsString>,
    /// What relative paths start from.
    pub current_dir: PathBuf,
    /// How long Python may take to start, or to import and describe one class.
    pub time_limit: Duration,
}

impl Environment {
    pub fn of_process() -> Self {
        Self {
            variables: env::vars_os().collect(),
            current_dir: env::current_dir().unwrap_or_else(|_| "/".into()),
            time_limit: Duration::from_secs(10),
        }
    }

    /// A variable's value, unless that is empty.
    pub(super) fn variable(&self, name: &str) -> Option<&OsStr> {
        let value = self.variables.get(OsStr::new(name))?;
        (!value.is_empty()).then_some(value)
    }

    /// The entries of a search path, made absolute.
    pub(super) fn paths(&self, name: &str) -> Vec<PathBuf> {
        env::split_paths(self.variable(name).unwrap_or_default())
            .filter(|path| path != Path::new(""))
            .map(|path| self.current_dir.join(path))
            .collect()
    }
}
