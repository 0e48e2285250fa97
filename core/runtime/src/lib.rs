//! The half of the pyml hosting core that calls Python.
//!
//! As a shared library it is both what a backend opens and the extension module
//! `pyml._native`, so a process has one `Frame` type however it was entered.

mod alarm;
mod arrays;
mod attributes;
mod class;
mod cuda;
mod data;
mod exception;
mod findings;
mod g2g;
mod gil;
mod import;
mod instance;
mod lifetime;
mod loan;
mod message;
mod native;
mod package;
mod per_stream;
mod properties;
mod source;
mod testing;
mod worker;

use std::ffi::c_char;
use std::path::PathBuf;
use std::sync::Arc;

use pyml_catalogue::Embedding;
use pyml_host::runtime::{BUILD, Class, Entry, Interrupter, Runtime};
use pyml_media::Result;

struct PythonRuntime;

impl Runtime for PythonRuntime {
    fn load(
        &self,
        module: &str,
        class: Option<&str>,
        folders: &[PathBuf],
    ) -> Result<Arc<dyn Class>> {
        gil::attach(|py| Ok(Arc::new(class::PyClass::load(py, module, class, folders)?) as _))
    }

    fn interrupter(&self) -> Result<Arc<dyn Interrupter>> {
        alarm::arm()
    }
}

/// The library's [`Entry`].
#[unsafe(no_mangle)]
pub fn pyml_entry(embedding: Option<&Embedding>) -> Result<&'static dyn Runtime> {
    lifetime::start(embedding)?;
    Ok(&PythonRuntime)
}

const _: Entry = pyml_entry;

#[unsafe(no_mangle)]
extern "C" fn pyml_build() -> *const c_char {
    BUILD.as_ptr().cast()
}
