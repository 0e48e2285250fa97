//! A temporary home with a venv, a folder of elements and a cache.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use pyml_catalogue::{Catalogue, Entry, Environment, Interpreter, PropertySpec, Value};
use pyml_media::Result;
use tempfile::TempDir;

pub(crate) struct World {
    root: TempDir,
    pub(crate) environment: Environment,
    pub(crate) interpreter: Result<Interpreter>,
}

impl World {
    /// `PYML_PATH` is the folder `mine`, and `site` links to the venv's packages.
    pub(crate) fn new() -> Self {
        let root = TempDir::new_in(std::env::temp_dir().canonicalize().unwrap()).unwrap();
        let mut environment = Environment::of_process();
        environment.variables.retain(|name, _| name == "PATH");
        environment.current_dir = root.path().into();
        let executable = root.path().join("venv/bin/python");
        let mut world = Self {
            root,
            environment,
            interpreter: Ok(Interpreter { executable, origin: "the test" }),
        };
        world.set("HOME", world.path("home"));
        world.set("IMPORT_LOG", world.path("imports.log"));
        world.set("PYML_PATH", "mine");
        std::os::unix::fs::symlink(world.make_venv("venv"), world.path("site")).unwrap();
        world
            .write("runtime/pyml/__init__.py", include_str!("../../../../python/pyml/__init__.py"));
        world.write(
            "runtime/pyml/_application.py",
            include_str!("../../../../python/pyml/_application.py"),
        );
        world
            .write("runtime/pyml/_element.py", include_str!("../../../../python/pyml/_element.py"));
        world.write("runtime/pyml/_native.py", include_str!("native.py"));
        world.write(
            "runtime/pyml/_pipeline.py",
            include_str!("../../../../python/pyml/_pipeline.py"),
        );
        world.write(
            "runtime/pyml/_stand_ins/pyml.py",
            include_str!("../../../../python/stand_in.py"),
        );
        world
    }

    /// Returns its site folder.
    pub(crate) fn make_venv(&self, name: &str) -> PathBuf {
        let made = Command::new("python3")
            .args(["-m", "venv", "--without-pip"])
            .arg(self.path(name))
            .status();
        assert!(made.unwrap().success());
        let version = fs::read_dir(self.path(name).join("lib")).unwrap().next().unwrap().unwrap();
        version.path().join("site-packages")
    }

    /// Installs as much of a package like ModelPipe as the catalogue relies on.
    pub(crate) fn install_modelpipe(&self, package: &str) -> String {
        let folder = format!("site/{package}/plugins/python");
        self.write(&format!("site/{package}/__init__.py"), "");
        self.write(&format!("{folder}/backend/g2g/__init__.py"), "");
        self.write(
            &format!("{folder}/backend/__init__.py"),
            "
BACKEND = 'g2g'
if BACKEND == 'gst':
    from gi.repository.GstBase import BaseTransform as VideoTransform
elif BACKEND == 'g2g':
    from backend.g2g.bases import *
    from backend.g2g.shims import GObject
",
        );
        self.write(
            &format!("{folder}/backend/g2g/shims.py"),
            "
class Property:
    def __init__(self, *, default=None, **ignored): self.default = default
    def __get__(self, instance, owner): return self if instance is None else self.default
class GObject:
    Property = Property
",
        );
        self.write(
            &format!("{folder}/backend/g2g/bases.py"),
            "
from backend.g2g.shims import GObject
class Batching:
    def g2g_properties(self): pass
    def g2g_process_batch(self): pass
class VideoTransform(Batching): pass
class BaseAggregator(Batching): pass
class BaseSink:
    def g2g_process(self): pass
class Tunable(Batching):
    locals().update(stride=GObject.Property(type=int, default=1, minimum=1, blurb='Step'))
",
        );
        folder
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    pub(crate) fn set(&mut self, name: &str, value: impl AsRef<Path>) {
        self.environment.variables.insert(name.into(), value.as_ref().into());
    }

    pub(crate) fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    pub(crate) fn scan(&self) -> Catalogue {
        Catalogue::scan_in(&self.environment, &self.interpreter, &self.path("runtime/pyml"))
    }

    /// The classes that were imported since the last call.
    pub(crate) fn imports(&self) -> Vec<String> {
        let log = fs::read_to_string(self.path("imports.log")).unwrap_or_default();
        self.write("imports.log", "");
        log.lines().map(Into::into).collect()
    }
}

/// A module with one element, whose class has the same name and this body.
pub(crate) fn element(name: &str, body: &str) -> String {
    format!("import pyml\nclass {name}(pyml.Transform):\n    ELEMENT = '{name}'\n    {body}\n")
}

pub(crate) fn names(catalogue: &Catalogue) -> Vec<&str> {
    catalogue.entries.iter().map(|entry| entry.name.as_str()).collect()
}

#[track_caller]
pub(crate) fn entry<'a>(catalogue: &'a Catalogue, name: &str) -> &'a Entry {
    catalogue.get(name).unwrap_or_else(|| panic!("no {name} in {catalogue:#?}"))
}

#[track_caller]
pub(crate) fn properties<'a>(catalogue: &'a Catalogue, name: &str) -> &'a [PropertySpec] {
    &entry(catalogue, name).description.properties
}

#[track_caller]
pub(crate) fn defaults(catalogue: &Catalogue, name: &str) -> Vec<Value> {
    properties(catalogue, name).iter().map(|spec| spec.default.clone()).collect()
}

#[track_caller]
pub(crate) fn assert_problem(catalogue: &Catalogue, file: &str, words: &str) {
    let mut problems = catalogue.problems.iter();
    let found =
        problems.any(|problem| problem.file.ends_with(file) && problem.message.contains(words));
    assert!(found, "no {words:?} for {file} in {:#?}", catalogue.problems);
}
