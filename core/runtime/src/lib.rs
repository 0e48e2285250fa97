//! The half of the pyml hosting core that calls Python.
//!
//! As a shared library it is both what a backend opens and the extension module
//! `pyml._native`, so a process has one `Frame` type however it was entered.
//!
//! A frame goes from `class::instance`, which leases its `memory`, to the `hooks` of one
//! calling convention (`pyml_hooks` or `g2g_hooks`). Results come back through `hooks::output`.

mod application;
mod class;
mod compat;
mod g2g_hooks;
mod hooks;
mod interpreter;
mod memory;
mod modelpipe;
mod package;
mod pyml_hooks;
mod runtime;
mod testing;
mod worker;

use pyml_catalogue::Embedding;
use pyml_host::runtime::{Entry, Runtime};
use pyml_media::Result;

use crate::interpreter::lifetime;
use crate::runtime::PythonRuntime;

/// The library's [`Entry`].
#[unsafe(no_mangle)]
pub fn pyml_entry(embedding: Option<&Embedding>) -> Result<&'static dyn Runtime> {
    lifetime::start(embedding, package::install)?;
    Ok(&PythonRuntime)
}

const _: Entry = pyml_entry;

#[unsafe(no_mangle)]
extern "C" fn pyml_fingerprint() -> u64 {
    pyml_host::runtime::fingerprint()
}
