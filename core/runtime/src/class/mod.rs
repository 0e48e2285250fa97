//! An imported class, from which instances are made.

pub(crate) mod attributes;
mod choice;
mod context;
mod instance;
pub(crate) mod observer;
mod per_stream;
mod properties;
mod spec;

use std::path::PathBuf;
use std::sync::Arc;

use pyml_catalogue::{ClassSpec, Convention, G2gHook, PropertySpec, Value};
use pyml_host::runtime::{Class, ImportSpec, Instance, Interrupter, Setup};
use pyml_media::{ErrorKind, Result, error};
use pyo3::prelude::*;
use pyo3::types::PyType;

use self::choice::choose;
use self::context::ClassContext;
use self::instance::PyInstance;
use self::observer::TestObserver;
use self::per_stream::PerStream;
use self::spec::{constant, has_any, not_an_element, read_spec};
use crate::interpreter::{gil, import, interrupt, lifetime};
use crate::modelpipe;

const CUDA_HOOKS: [&str; 3] =
    [G2gHook::ProcessCuda.name(), G2gHook::BatchCuda.name(), G2gHook::ProduceCuda.name()];

pub(crate) struct PyClass {
    module: Py<PyAny>,
    import_spec: ImportSpec,
    keeps_state: Option<bool>,
    class: Py<PyType>,
    spec: ClassSpec,
    context: Arc<ClassContext>,
}

impl PyClass {
    pub(crate) fn load(
        py: Python,
        module: &str,
        name: Option<&str>,
        folders: &[PathBuf],
    ) -> Result<Self> {
        let imported = import::import(py, module, folders);
        lifetime::refresh_exit_handler(py);
        let imported = imported?;
        let path = py.import("sys").and_then(|sys| sys.getattr("path")?.extract());
        let import_spec = ImportSpec {
            module: import::file_named(module)
                .map_or(module.into(), |file| file.display().to_string()),
            class: name.map(String::from),
            folders: folders.into(),
            file: imported.getattr("__file__").and_then(|file| file.extract()).ok(),
            source: None,
            path: path.unwrap_or_default(),
        };
        Self::find(imported, module, import_spec)
    }

    fn find(module: Bound<PyAny>, module_name: &str, mut import_spec: ImportSpec) -> Result<Self> {
        import_spec.source =
            import_spec.file.as_ref().and_then(|file| import::source(&module, file));
        let class = choose(&module, module_name, import_spec.class.as_deref())?;
        Self::read(module, class, import_spec, None)
    }

    /// A class that a test holds, which no other process could import.
    pub(crate) fn under_test(class: &Bound<PyType>, observer: Arc<TestObserver>) -> Result<Self> {
        let module = class.py().None().into_bound(class.py());
        Self::read(module, class.clone(), ImportSpec::default(), Some(observer))
    }

    fn read(
        module: Bound<PyAny>,
        class: Bound<PyType>,
        import_spec: ImportSpec,
        observer: Option<Arc<TestObserver>>,
    ) -> Result<Self> {
        let py = module.py();
        let context = ClassContext {
            class: class.name().map(|name| name.to_string()).unwrap_or_default(),
            file: import_spec.file.clone(),
            observer,
        };
        let reading = format!("reading {}", context.class);
        let to_error = |cause| context.action_error(py, ErrorKind::Load, &reading, &cause);
        let spec = read_spec(&class)
            .map_err(to_error)?
            .ok_or_else(|| not_an_element(&class, &context.class))?;
        let keeps_state = constant(&class, "KEEPS_STATE", "True or False").map_err(to_error)?;
        let (module, class) = (module.unbind(), class.unbind());
        Ok(Self { module, import_spec, keeps_state, class, spec, context: Arc::new(context) })
    }
}

impl Class for PyClass {
    fn spec(&self) -> &ClassSpec {
        &self.spec
    }

    fn check_cuda_hooks(&self) -> Result<()> {
        let ClassSpec { name, convention, reads_pixels, .. } = &self.spec;
        let has_hook = || gil::attach(|py| Ok(has_any(self.class.bind(py), &CUDA_HOOKS)));
        if *convention == Convention::G2g && *reads_pixels && !has_hook()? {
            let hooks = CUDA_HOOKS.join(", ");
            return Err(error!(Memory, "{name} cannot take CUDA frames: it has none of {hooks}"));
        }
        Ok(())
    }

    fn properties(&self) -> Result<Vec<PropertySpec>> {
        match self.spec.convention {
            Convention::G2g => gil::attach(|py| {
                let object = self.class.bind(py).call0();
                let object =
                    object.map_err(|cause| self.context.hook_error(py, "__init__", &cause))?;
                self.context.properties(|_| properties::inferred(&object))
            }),
            _ => self.context.properties(|py| properties::declared(self.class.bind(py))),
        }
    }

    fn keeps_state(&self, values: &[(PropertySpec, Value)]) -> Option<bool> {
        let is_known_to =
            || gil::attach(|py| Ok(modelpipe::keeps_state(self.class.bind(py), values)));
        self.keeps_state.or_else(|| is_known_to().ok().filter(|keeps| *keeps))
    }

    fn import_spec(&self) -> &ImportSpec {
        &self.import_spec
    }

    fn reload(&self) -> Result<Arc<dyn Class>> {
        gil::attach(|py| {
            let find =
                |module| Self::find(module, &self.import_spec.module, self.import_spec.clone());
            let class = import::reload(self.module.bind(py), find);
            lifetime::refresh_exit_handler(py);
            Ok(Arc::new(class?) as _)
        })
    }

    fn interrupter(&self) -> Result<Option<Arc<dyn Interrupter>>> {
        interrupt::install().map(Some)
    }

    fn instantiate(&self, setup: Setup) -> Result<Box<dyn Instance>> {
        let class = gil::attach(|py| Ok(self.class.clone_ref(py)))?;
        let (spec, context) = (self.spec.clone(), self.context.clone());
        let make = move || {
            gil::attach(|py| {
                PyInstance::new(class.bind(py), &spec, &context, &setup)
                    .map_err(|cause| context.hook_error(py, "__init__", &cause))
            })
        };
        let may_keep_state = self.keeps_state(&[]) == Some(true)
            || gil::attach(|py| Ok(modelpipe::is_detector(self.class.bind(py))))?;
        if self.spec.convention == Convention::G2g && may_keep_state {
            return Ok(Box::new(PerStream::new(Box::new(make))?));
        }
        Ok(Box::new(make()?))
    }
}
