//! The classes that are elements under names of their own.
//!
//! A scan lists the files that may declare one (`search`), reads their source
//! without running it (`source`), and imports in another process only the
//! classes that source leaves in doubt (`probe`). `scan` joins the three.

mod cache;
mod child;
mod class;
mod environment;
pub mod installation;
mod interpreter;
mod names;
mod probe;
mod property;
mod scan;
mod search;
mod site;
mod source;
pub mod stamp;
mod watch;

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use pyml_media::Result;
use serde::{Deserialize, Serialize};

pub use crate::class::{ClassSpec, Convention, Description, Role};
pub use crate::environment::{Environment, VARIABLES};
pub use crate::interpreter::{Embedding, Interpreter, locate};
pub use crate::names::{BACKEND_VARIABLES, CLAIM_TRACER, MODELPIPE_PREFIXES, has_modelpipe_prefix};
pub use crate::property::{Choice, Kind, PropertySpec, Value, parse_bool};
use crate::search::Search;
use crate::site::Site;
pub use crate::watch::Watch;

/// A class that is an element under a name of its own.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    /// The element's name.
    pub name: String,
    /// What to import: a dotted name, or the absolute path of a `.py` file.
    pub module: String,
    /// The file that declares the element.
    pub file: PathBuf,
    pub description: Description,
}

/// Why a file gives fewer elements, or less exact ones, than it declares.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Problem {
    pub file: PathBuf,
    pub message: String,
}

impl Problem {
    fn new(file: &Path, message: impl Into<String>) -> Self {
        Self {
            // The cache holds only text.
            file: file.to_string_lossy().as_ref().into(),
            message: message.into(),
        }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.file.display(), self.message)
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Catalogue {
    /// In the order of their names, which are distinct.
    pub entries: Vec<Arc<Entry>>,
    pub problems: Vec<Problem>,
    /// The folders that were searched, as [`folders`] gives them.
    pub folders: Vec<PathBuf>,
    /// With [`VARIABLES`], what to watch in order to know when to scan again.
    pub watched: Vec<Watch>,
}

impl Catalogue {
    /// Finds the elements. `package` is the folder of the installed `pyml`
    /// package. Whatever goes wrong is among the `problems`.
    pub fn scan(interpreter: &Result<Interpreter>, package: &Path) -> Self {
        Self::scan_in(&Environment::of_process(), interpreter, package)
    }

    /// [`Self::scan`] in an environment other than the process's.
    pub fn scan_in(
        environment: &Environment,
        interpreter: &Result<Interpreter>,
        package: &Path,
    ) -> Self {
        if environment.variable(child::MARK).is_some() {
            return Self::default();
        }
        scan::scan(environment, interpreter, package)
    }

    /// The element called `name`.
    pub fn get(&self, name: &str) -> Option<&Arc<Entry>> {
        self.entries.iter().find(|entry| entry.name == name)
    }
}

/// The folders to put on `sys.path`, so that every [`Entry::module`] resolves.
pub fn folders(interpreter: &Result<Interpreter>) -> Vec<PathBuf> {
    let environment = Environment::of_process();
    let site = Site::of(&environment, interpreter).unwrap_or_default();
    Search::new(&environment, &site).folders()
}

/// The folders of the interpreter's installed packages, for another Python to import from.
pub fn site_packages(interpreter: &Result<Interpreter>) -> Vec<PathBuf> {
    let mut path = Site::of(&Environment::of_process(), interpreter).unwrap_or_default().path;
    path.retain(|folder| folder.ends_with("site-packages") && folder.is_dir());
    path
}
