//! The host's [`Runtime`] trait, implemented with Python.

use std::path::PathBuf;
use std::sync::Arc;

use pyml_catalogue::Embedding;
use pyml_host::runtime::{Class, Interrupter, Runtime};
use pyml_media::Result;

use crate::class;
use crate::interpreter::{gil, interrupt, lifetime};

pub(crate) struct PythonRuntime;

impl Runtime for PythonRuntime {
    fn bound(&self, module: &str) -> Result<Arc<dyn Class>> {
        pyml_host::application::classes::find(module)
    }

    fn load(
        &self,
        module: &str,
        class: Option<&str>,
        folders: &[PathBuf],
    ) -> Result<Arc<dyn Class>> {
        gil::attach(|py| Ok(Arc::new(class::PyClass::load(py, module, class, folders)?) as _))
    }

    fn interrupter(&self) -> Result<Arc<dyn Interrupter>> {
        interrupt::install()
    }
}

/// The entry point for code that Python called through `pyml._native`, so that the package is
/// already imported.
pub(crate) fn linked_entry(embedding: Option<&Embedding>) -> Result<&'static dyn Runtime> {
    lifetime::start(embedding, |_| Ok(()))?;
    Ok(&PythonRuntime)
}
