//! What a scan finds: elements, and problems with files.

use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::{Convention, Description};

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

impl Entry {
    /// Whether the class is a companion, which has no module and no file.
    pub fn is_builtin(&self) -> bool {
        self.description.class.convention == Convention::Builtin
    }
}

/// Why a file gives fewer elements, or less exact ones, than it declares.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Problem {
    pub file: PathBuf,
    pub message: String,
}

impl Problem {
    pub(crate) fn new(file: &Path, message: impl Into<String>) -> Self {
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
