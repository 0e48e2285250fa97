//! Which Python to use, for a process that is not Python already.

use std::env;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use pyml_media::{Result, error};

/// The oldest minor version of Python 3 whose stable ABI the runtime can use.
const OLDEST_MINOR: u32 = 11;

/// Prints the facts of [`Embedding`], separated by NUL bytes. Importing
/// `sysconfig` for them would double the time that it takes.
const EMBEDDING_QUERY: &str = "\
import sys
libraries = f'{sys.base_prefix}/{sys.platlibdir}/' + getattr(sys.implementation, '_multiarch', '')
facts = sys.executable, sys.version_info[1], sys.flags.utf8_mode, sys.abiflags, libraries
text = '\\0'.join(map(str, facts))
sys.stdout.buffer.write(text.encode(sys.getfilesystemencoding(), 'surrogateescape'))";

/// A Python executable, and why it was chosen.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Interpreter {
    /// Symbolic links are left alone, since a venv is found through its link.
    pub executable: PathBuf,
    /// Completes "chosen through ...".
    pub origin: &'static str,
}

/// What it takes to run an [`Interpreter`] inside this process.
#[derive(Debug, Clone)]
pub struct Embedding {
    /// Becomes `sys.executable`, and so decides `sys.prefix`.
    pub executable: PathBuf,
    pub utf8_mode: bool,
    pub libpython: PathBuf,
}

impl Interpreter {
    /// Chooses without starting anything. `package` is the folder of the
    /// installed `pyml` package.
    pub fn choose(package: &Path) -> Result<Self> {
        let variable = |name| env::var_os(name).filter(|it| !it.is_empty()).map(PathBuf::from);
        let python = |prefix: PathBuf| prefix.join("bin/python");
        // A venv holds the package at lib/pythonX.Y/site-packages/pyml.
        let own_venv = package.ancestors().nth(4).filter(|venv| venv.join("pyvenv.cfg").is_file());
        let candidates = [
            (variable("PYML_PYTHON"), "PYML_PYTHON"),
            (own_venv.map(PathBuf::from).map(python), "the venv that pyml is installed in"),
            (variable("VIRTUAL_ENV").map(python), "VIRTUAL_ENV"),
            (variable("CONDA_PREFIX").map(python).filter(|file| file.exists()), "CONDA_PREFIX"),
        ];
        let chosen = candidates.into_iter().find_map(|(name, origin)| Some((name?, origin)));
        let (name, origin) = chosen.unwrap_or(("python3".into(), "PATH"));

        match locate(name.as_os_str()) {
            Some(executable) => Ok(Self { executable, origin }),
            None => Err(error!(
                Interpreter,
                "there is no Python at {} (chosen through {origin}); \
                 set PYML_PYTHON to a Python 3.{OLDEST_MINOR} or later",
                name.display()
            )),
        }
    }

    /// Asks the interpreter where its shared library is.
    pub fn embedding(&self) -> Result<Embedding> {
        let unusable = |cause: String| {
            error!(
                Interpreter,
                "cannot use {} (chosen through {}): {cause}; fix it or set PYML_PYTHON to another",
                self.executable.display(),
                self.origin
            )
        };
        let answer = Command::new(&self.executable)
            .args(["-S", "-c", EMBEDDING_QUERY])
            .env("PYTHONSAFEPATH", "1")
            .stdin(Stdio::null())
            .output()
            .map_err(|cause| unusable(cause.to_string()))?;
        let facts: Vec<_> = answer.stdout.split(|byte| *byte == 0).map(OsStr::from_bytes).collect();
        let [executable, minor, utf8_mode, abi_flags, libraries] = facts[..] else {
            let said = String::from_utf8_lossy(&answer.stderr);
            return Err(unusable(format!(
                "it does not run as Python ({}) {}",
                answer.status,
                said.trim()
            )));
        };

        let (minor, abi_flags) = (minor.to_string_lossy(), abi_flags.to_string_lossy());
        if minor.parse().is_ok_and(|minor: u32| minor < OLDEST_MINOR) {
            return Err(unusable(format!(
                "it is Python 3.{minor}, and pyml needs 3.{OLDEST_MINOR} or later"
            )));
        }
        // Debian has a folder for each architecture, and others have only the one above it.
        let file = format!("libpython3.{minor}{abi_flags}.so.1.0");
        let mut places = Path::new(libraries).ancestors().take(2).map(|folder| folder.join(&file));
        let libpython = places.find(|path| path.exists()).ok_or_else(|| {
            unusable(format!(
                "its shared library {file} is not in {} or the folder above",
                libraries.display()
            ))
        })?;

        Ok(Embedding { executable: executable.into(), utf8_mode: utf8_mode != "0", libpython })
    }
}

/// The absolute path of a command, as a shell would find it.
pub fn locate(name: &OsStr) -> Option<PathBuf> {
    let found = if name.as_bytes().contains(&b'/') {
        Some(PathBuf::from(name)).filter(|path| path.is_file())
    } else {
        env::split_paths(&env::var_os("PATH")?)
            .map(|folder| folder.join(name))
            .find(|path| path.is_file())
    };
    std::path::absolute(found?).ok()
}
