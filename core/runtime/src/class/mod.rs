//! An imported class, from which instances are made.

pub(crate) mod attributes;
mod call_lock;
mod choice;
mod context;
mod instance;
pub(crate) mod observer;
mod per_stream;
mod properties;
mod shared;
mod spec;
pub(crate) mod tasks;
pub(crate) mod values;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use pyml_catalogue::{ClassSpec, Convention, G2gHook, PROCESS_HOOK, PropertySpec, Value};
use pyml_host::runtime::{Class, ImportSpec, Instance, Interrupter, ModuleSource, Setup};
use pyml_media::{ErrorKind, Result, error};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyType;

use self::choice::choose;
use self::context::ClassContext;
use self::instance::PyInstance;
use self::observer::TestObserver;
use self::per_stream::PerStream;
use self::shared::Share;
use self::spec::{check_hooks, constant, has_any, not_an_element, read_spec};
use self::tasks::Callee;
use crate::interpreter::import::{self, Imported};
use crate::interpreter::{gil, interrupt, lifetime};
use crate::modelpipe;

const CUDA_HOOKS: [&str; 3] =
    [G2gHook::ProcessCuda.name(), G2gHook::BatchCuda.name(), G2gHook::ProduceCuda.name()];

pub(crate) struct PyClass {
    module: Py<PyAny>,
    /// Its `Project` of `pyml/_imports.py`, or `None` under test.
    project: Py<PyAny>,
    import_spec: ImportSpec,
    keeps_state: Option<bool>,
    awaits_frames: bool,
    class: Py<PyType>,
    spec: ClassSpec,
    context: Arc<ClassContext>,
    /// For one that a program has bound, why no other process can have it.
    local_because: Option<&'static str>,
    /// Present if the program has bound an instance, which is used in place of new ones.
    share: Option<Share>,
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
        let path = imported.project.call_method0("search_path").and_then(|path| path.extract());
        let import_spec = ImportSpec {
            module: import::file_named(module)
                .map_or(module.into(), |file| file.display().to_string()),
            class: name.map(String::from),
            folders: folders.into(),
            file: imported.module.getattr("__file__").and_then(|file| file.extract()).ok(),
            path: path.unwrap_or_default(),
        };
        Self::find(imported, module, import_spec)
    }

    fn find(imported: Imported, module_name: &str, import_spec: ImportSpec) -> Result<Self> {
        let class = choose(&imported.module, module_name, import_spec.class.as_deref())?;
        Self::read(imported, class, import_spec, None)
    }

    /// A class that a test holds, which no other process could import.
    pub(crate) fn under_test(class: &Bound<PyType>, observer: Arc<TestObserver>) -> Result<Self> {
        Self::held(class, Some(observer))
    }

    /// A class that a program has bound. No other process can have it, `because` of this.
    pub(crate) fn local(class: &Bound<PyType>, because: &'static str) -> Result<Self> {
        Ok(Self { local_because: Some(because), ..Self::held(class, None)? })
    }

    /// An instance that a program has bound.
    pub(crate) fn of_instance(object: &Bound<PyAny>) -> Result<Self> {
        let because = "it is bound as an instance, which exists only in this process; bind its \
            class, and give the properties on the line";
        let class = Self::local(&object.get_type(), because)?;
        Ok(Self { share: Some(Share::new(object)), ..class })
    }

    /// Whether `class` is the one that was imported.
    pub(crate) fn is(&self, class: &Bound<PyType>) -> bool {
        self.class.is(class)
    }

    fn held(class: &Bound<PyType>, observer: Option<Arc<TestObserver>>) -> Result<Self> {
        let none = class.py().None().into_bound(class.py());
        let imported = Imported { module: none.clone(), project: none };
        Self::read(imported, class.clone(), ImportSpec::default(), observer)
    }

    fn read(
        Imported { module, project }: Imported,
        class: Bound<PyType>,
        import_spec: ImportSpec,
        observer: Option<Arc<TestObserver>>,
    ) -> Result<Self> {
        let py = module.py();
        let mut context = ClassContext {
            class: class.name().map(|name| name.to_string()).unwrap_or_default(),
            file: import_spec.file.clone(),
            observer,
            is_async: false,
            is_reloaded: AtomicBool::new(false),
        };
        let reading = format!("reading {}", context.class);
        let to_error = |cause| context.action_error(py, ErrorKind::Load, &reading, &cause);
        let spec = read_spec(&class)
            .map_err(to_error)?
            .ok_or_else(|| not_an_element(&class, &context.class))?;
        let keeps_state = constant(&class, "KEEPS_STATE", "True or False").map_err(to_error)?;
        check_hooks(&class, &spec)?;
        let is_pyml = spec.convention == Convention::Pyml;
        let awaited = is_pyml.then(|| tasks::async_hooks(&class)).transpose().map_err(to_error)?;
        context.is_async = awaited.as_ref().is_some_and(|hooks| !hooks.is_empty());
        let awaits_frames = awaited.iter().flatten().any(|hook| hook.starts_with(PROCESS_HOOK));
        let (module, project, class) = (module.unbind(), project.unbind(), class.unbind());
        let context = Arc::new(context);
        let (local_because, share) = (None, None);
        Ok(Self {
            module,
            project,
            import_spec,
            keeps_state,
            awaits_frames,
            class,
            spec,
            context,
            local_because,
            share,
        })
    }

    /// What an instance holds, to keep the modules beside the class in `sys.modules`.
    fn claim_modules(&self, py: Python) -> Result<Arc<Py<PyAny>>> {
        let claim = match self.project.is_none(py) {
            true => Ok(py.None()),
            false => import::with_import_lock(py, || self.project.call_method0(py, "claim")),
        };
        let refusal =
            |cause: PyErr| error!(Load, "{} cannot start: {}", self.spec.name, cause.value(py));
        claim.map(Arc::new).map_err(refusal)
    }
}

/// Whether a class has the base or the hooks of an element.
pub(crate) fn is_element(class: &Bound<PyType>) -> bool {
    spec::has_g2g_hook(class) || matches!(spec::base_role(class), Ok(Some(_)))
}

/// For `Element.__init__`: checks `value` as a pipeline would, and sets it.
#[pyfunction]
pub(crate) fn set_property(object: &Bound<PyAny>, name: &str, value: Bound<PyAny>) -> PyResult<()> {
    let declared = properties::declared(&object.get_type())?;
    let Some(property) = declared.iter().find(|property| property.attribute == name) else {
        let names = Vec::from_iter(declared.iter().map(|property| &property.attribute));
        let (class, hint) = (object.get_type().name()?, pyml_media::suggestion(name, &names));
        return Err(PyTypeError::new_err(format!("{class} has no property {name:?}{hint}")));
    };
    let value = property.check(&values::value(&format!("property {name:?}"), value)?);
    attributes::assign(object, property, &value.map_err(observer::plain)?)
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
                let shared = self.share.as_ref().map(|share| share.object(py));
                let object = shared.map_or_else(|| self.class.bind(py).call0(), Ok);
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

    fn delegates_interval(&self) -> bool {
        let asks = || gil::attach(|py| Ok(modelpipe::delegates_interval(self.class.bind(py))));
        self.spec.convention == Convention::G2g && asks().unwrap_or(false)
    }

    fn import_spec(&self) -> &ImportSpec {
        &self.import_spec
    }

    fn check_instances(&self, instances: usize, is_remote: bool) -> Result<()> {
        let name = &self.spec.name;
        match self.local_because {
            Some(because) if is_remote => {
                Err(error!(Property, "a worker process cannot have {name}: {because}"))
            }
            _ if instances > 1 && self.share.is_some() => Err(error!(
                Property,
                "{name} is bound as one instance, whose hooks never overlap, so \"workers\" must be \
                 1; bind its class, and each worker gets an instance"
            )),
            _ => Ok(()),
        }
    }

    fn awaits_frames(&self) -> bool {
        self.awaits_frames
    }

    fn unbind(&self) -> Result<()> {
        self.share.as_ref().map_or(Ok(()), Share::end)
    }

    fn sources(&self, is_local: bool) -> Result<Vec<ModuleSource>> {
        gil::attach(|py| {
            let sources = self.project.bind(py).call_method1("sources", (is_local,));
            sources.and_then(|sources| sources.extract()).map_err(|cause| {
                self.context.action_error(py, ErrorKind::Load, "reading the source", &cause)
            })
        })
    }

    fn reload(&self) -> Result<Arc<dyn Class>> {
        gil::attach(|py| {
            let find = |new| Self::find(new, &self.import_spec.module, self.import_spec.clone());
            let [module, project] = [&self.module, &self.project].map(|it| it.bind(py).clone());
            let class = import::reload(&Imported { module, project }, find);
            lifetime::refresh_exit_handler(py);
            let class = class?;
            for edition in [self, &class] {
                edition.context.is_reloaded.store(true, Ordering::Relaxed);
            }
            Ok(Arc::new(class) as _)
        })
    }

    fn interrupter(&self) -> Result<Option<Arc<dyn Interrupter>>> {
        interrupt::install().map(Some)
    }

    fn instantiate(&self, setup: Setup) -> Result<Box<dyn Instance>> {
        let (spec, context) = (self.spec.clone(), self.context.clone());
        let callee = Callee { spec, context, setup, user: None };
        if let Some(share) = &self.share {
            return share.instantiate(callee);
        }
        let (class, claim) =
            gil::attach(|py| Ok((self.class.clone_ref(py), self.claim_modules(py)?)))?;
        let make = move || {
            gil::attach(|py| {
                let object = class.bind(py).call0();
                object
                    .and_then(|it| PyInstance::new(it, &callee, Some(claim.clone())))
                    .map_err(|cause| callee.context.hook_error(py, "__init__", &cause))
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
