//! Finds the element class in a module, and reads what it declares.

use std::path::PathBuf;
use std::sync::Arc;

use pyml_host::runtime::{Class, Instance, Recipe, Setup};
use pyml_host::{
    ClassSpec, Convention, Error, ErrorKind, PropertySpec, Result, Role, Value, error,
};
use pyo3::conversion::FromPyObjectOwned;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyType};

use crate::exception::Blame;
use crate::instance::PyInstance;
use crate::per_stream::PerStream;
use crate::testing::Witness;
use crate::{g2g, gil, import, lifetime, native, properties};

/// Names a class's code in errors.
pub(crate) struct Origin {
    pub(crate) class: String,
    file: Option<PathBuf>,
    /// Present under `pyml.testing`.
    witness: Option<Arc<Witness>>,
}

impl Origin {
    /// The error for an exception from the class's `member`.
    pub(crate) fn blame(&self, py: Python, member: &str, cause: &PyErr) -> Error {
        self.blame_action(py, ErrorKind::Hook, &format!("{}.{member}", self.class), cause)
    }

    pub(crate) fn properties(
        &self,
        read: impl FnOnce(Python) -> PyResult<Vec<PropertySpec>>,
    ) -> Result<Vec<PropertySpec>> {
        let action = format!("reading the properties of {}", self.class);
        gil::attach(|py| {
            read(py).map_err(|cause| self.blame_action(py, ErrorKind::Load, &action, &cause))
        })
    }

    pub(crate) fn blame_action(
        &self,
        py: Python,
        kind: ErrorKind,
        action: &str,
        cause: &PyErr,
    ) -> Error {
        let error = Blame::new(kind, action).in_file(self.file.as_deref()).error(py, cause);
        self.witness.iter().for_each(|witness| witness.see_exception(py, &error, cause));
        error
    }
}

pub(crate) struct PyClass {
    module: Py<PyAny>,
    recipe: Recipe,
    keeps_state: Option<bool>,
    class: Py<PyType>,
    spec: ClassSpec,
    origin: Arc<Origin>,
}

impl PyClass {
    pub(crate) fn load(
        py: Python,
        module: &str,
        name: Option<&str>,
        folders: &[PathBuf],
    ) -> Result<Self> {
        let imported = import::import(py, module, folders);
        lifetime::outlast_imports(py);
        let imported = imported?;
        let path = py.import("sys").and_then(|sys| sys.getattr("path")?.extract());
        let recipe = Recipe {
            module: import::file_named(module)
                .map_or(module.into(), |file| file.display().to_string()),
            class: name.map(String::from),
            folders: folders.into(),
            file: imported.getattr("__file__").and_then(|file| file.extract()).ok(),
            path: path.unwrap_or_default(),
        };
        Self::find(imported, module, recipe)
    }

    fn find(module: Bound<PyAny>, module_name: &str, recipe: Recipe) -> Result<Self> {
        let class = choose(&module, module_name, recipe.class.as_deref())?;
        Self::read(module, class, recipe, None)
    }

    /// A class that a test holds, which no other process could import.
    pub(crate) fn watched(class: &Bound<PyType>, witness: Arc<Witness>) -> Result<Self> {
        let module = class.py().None().into_bound(class.py());
        Self::read(module, class.clone(), Recipe::default(), Some(witness))
    }

    fn read(
        module: Bound<PyAny>,
        class: Bound<PyType>,
        recipe: Recipe,
        witness: Option<Arc<Witness>>,
    ) -> Result<Self> {
        let py = module.py();
        let origin = Origin {
            class: class.name().map(|name| name.to_string()).unwrap_or_default(),
            file: recipe.file.clone(),
            witness,
        };
        let reading = format!("reading {}", origin.class);
        let blame = |cause| origin.blame_action(py, ErrorKind::Load, &reading, &cause);
        let spec = read_spec(&class)
            .map_err(blame)?
            .ok_or_else(|| not_an_element(&class, &origin.class))?;
        let keeps_state = constant(&class, "KEEPS_STATE", "True or False").map_err(blame)?;
        let (module, class) = (module.unbind(), class.unbind());
        Ok(Self { module, recipe, keeps_state, class, spec, origin: Arc::new(origin) })
    }

    fn construct<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyAny>> {
        self.class.bind(py).call0().map_err(|cause| self.origin.blame(py, "__init__", &cause))
    }
}

impl Class for PyClass {
    fn spec(&self) -> &ClassSpec {
        &self.spec
    }

    fn check_cuda_hooks(&self) -> Result<()> {
        let ClassSpec { name, convention, reads_pixels, .. } = &self.spec;
        let has_hook = || gil::attach(|py| Ok(has_any(self.class.bind(py), g2g::CUDA_HOOKS)));
        if *convention == Convention::G2g && *reads_pixels && !has_hook()? {
            let hooks = g2g::CUDA_HOOKS.join(", ");
            return Err(error!(Memory, "{name} cannot take CUDA frames: it has none of {hooks}"));
        }
        Ok(())
    }

    fn properties(&self) -> Result<Vec<PropertySpec>> {
        match self.spec.convention {
            Convention::Pyml => {
                self.origin.properties(|py| properties::declared(self.class.bind(py)))
            }
            Convention::G2g => gil::attach(|py| {
                let object = self.construct(py)?;
                self.origin.properties(|_| properties::inferred(&object))
            }),
        }
    }

    fn keeps_state(&self, values: &[(PropertySpec, Value)]) -> Option<bool> {
        let is_known_to = || gil::attach(|py| Ok(g2g::keeps_state(self.class.bind(py), values)));
        self.keeps_state.or_else(|| is_known_to().ok().filter(|keeps| *keeps))
    }

    fn recipe(&self) -> &Recipe {
        &self.recipe
    }

    fn reload(&self) -> Result<Arc<dyn Class>> {
        gil::attach(|py| {
            let find = |module| Self::find(module, &self.recipe.module, self.recipe.clone());
            let class = import::again(self.module.bind(py), find);
            lifetime::outlast_imports(py);
            Ok(Arc::new(class?) as _)
        })
    }

    fn instantiate(&self, setup: Setup) -> Result<Box<dyn Instance>> {
        let class = gil::attach(|py| Ok(self.class.clone_ref(py)))?;
        let (spec, origin) = (self.spec.clone(), self.origin.clone());
        let make = move || {
            gil::attach(|py| {
                let object = class.bind(py).call0();
                object
                    .and_then(|object| {
                        origin.witness.iter().for_each(|witness| witness.see_instance(&object));
                        PyInstance::new(object, &spec, origin.clone(), setup.clone())
                    })
                    .map_err(|cause| origin.blame(py, "__init__", &cause))
            })
        };
        if self.spec.convention == Convention::G2g && self.keeps_state(&[]) == Some(true) {
            return Ok(Box::new(PerStream::new(Box::new(make))?));
        }
        Ok(Box::new(make()?))
    }
}

fn has_any(class: &Bound<PyType>, names: &[&str]) -> bool {
    names.iter().any(|name| class.hasattr(*name).unwrap_or(false))
}

/// The role that a `pyml` base gives a class.
fn base_role(class: &Bound<PyType>) -> PyResult<Option<Role>> {
    let package = class.py().import("pyml")?;
    let bases = [
        ("Transform", Role::Transform),
        ("Sink", Role::Sink),
        ("Source", Role::Source),
        ("Aggregator", Role::Aggregator),
    ];
    for (base, role) in bases {
        if class.is_subclass(&package.getattr(base)?)? {
            return Ok(Some(role));
        }
    }
    Ok(None)
}

/// A class, and the name that a module has it under.
type Member<'py> = (String, Bound<'py, PyType>);

fn choose<'py>(
    module: &Bound<'py, PyAny>,
    module_name: &str,
    name: Option<&str>,
) -> Result<Bound<'py, PyType>> {
    if let Some(class) = name.and_then(|name| module.getattr(name).ok()?.cast_into().ok()) {
        return Ok(class);
    }
    let members =
        module.getattr("__dict__").ok().and_then(|members| members.cast_into::<PyDict>().ok());
    let mut classes: Vec<Member> = Vec::new();
    for (key, value) in members.iter().flat_map(|members| members.iter()) {
        if let Ok(class) = value.cast_into::<PyType>()
            && (has_any(&class, g2g::HOOKS) || matches!(base_role(&class), Ok(Some(_))))
            && !class.module().is_ok_and(|home| home == "pyml._element")
            && !classes.iter().any(|(_, known)| known.is(&class))
        {
            classes.push((key.to_string(), class));
        }
    }
    // Imported, private and hookless classes count only if there is no other.
    let own_name = module.getattr("__name__").ok();
    let tests: [&dyn Fn(&Member) -> bool; 3] = [
        &|(_, class)| class.module().is_ok_and(|home| home.as_any().eq(&own_name).unwrap_or(false)),
        &|(key, _)| !key.starts_with('_'),
        &|(_, class)| has_any(class, g2g::HOOKS) || has_any(class, native::HOOKS),
    ];
    for test in tests {
        if classes.iter().any(test) {
            classes.retain(test);
        }
    }

    let names = classes.iter().map(|(key, _)| key.as_str()).collect::<Vec<_>>().join(", ");
    match (name, &classes[..]) {
        (None, [(_, only)]) => Ok(only.clone()),
        (Some(name), []) => Err(error!(Load, "{module_name} has no class {name}")),
        (Some(name), _) => Err(error!(Load, "{module_name} has no class {name}; it has {names}")),
        (None, []) => Err(error!(
            Load,
            "{module_name} has no element class: derive one from pyml.Transform, or give it a g2g_process hook"
        )),
        (None, _) => Err(error!(
            Load,
            "{module_name} has several element classes; set \"class\" to one of {names}"
        )),
    }
}

fn not_an_element(class: &Bound<PyType>, name: &str) -> Error {
    if class.hasattr("__gtype__").unwrap_or(false) {
        return error!(
            Load,
            "{name} is a PyGObject class, which only gst-python can host. If it is ModelPipe's, gst-python \
             has loaded ModelPipe into this process already: run the line with pyml-launch, or take \
             ModelPipe's folder out of GST_PLUGIN_PATH"
        );
    }
    error!(
        Load,
        "{name} is not an element: derive it from pyml.Transform, Sink, Source or Aggregator, or give it a g2g_process hook"
    )
}

fn constant<T>(class: &Bound<PyType>, name: &str, expected: &str) -> PyResult<Option<T>>
where
    T: for<'py> FromPyObjectOwned<'py>,
{
    let value = class.getattr_opt(name)?.filter(|value| !value.is_none());
    let extract = |value: Bound<PyAny>| {
        value
            .extract()
            .map_err(|_| PyTypeError::new_err(format!("{name} must be {expected}, not {value:?}")))
    };
    value.map(extract).transpose()
}

fn read_spec(class: &Bound<PyType>) -> PyResult<Option<ClassSpec>> {
    let (convention, role, batch_hooks) = match base_role(class)? {
        Some(role) => (Convention::Pyml, role, &[native::BATCH_HOOK][..]),
        None if has_any(class, g2g::HOOKS) => (Convention::G2g, g2g::role(class), g2g::BATCH_HOOKS),
        None => return Ok(None),
    };
    let flag = |name| constant::<bool>(class, name, "True or False");
    let caps = |name| constant::<String>(class, name, "caps text");
    let doc = constant::<String>(class, "__doc__", "text").ok().flatten().unwrap_or_default();
    Ok(Some(ClassSpec {
        name: class.name()?.to_string(),
        doc: doc.trim().lines().map(str::trim).collect::<Vec<_>>().join("\n"),
        role,
        convention,
        input_caps: caps("INPUT_CAPS")?,
        output_caps: caps("OUTPUT_CAPS")?,
        reads_pixels: flag("READS_PIXELS")?.unwrap_or(true),
        writes_pixels: flag("WRITES_PIXELS")?.unwrap_or(role != Role::Sink),
        device_frames: flag("ACCEPTS_DEVICE_FRAMES")? == Some(true)
            || flag("DRAWS_ON_DEVICE_FRAMES")? == Some(true),
        batches: has_any(class, batch_hooks),
    }))
}
