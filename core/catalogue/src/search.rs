//! Which files may declare elements, and which file a module's name means.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use crate::stamp::{Stamps, list};
use crate::subprocess::site::Site;
use crate::{Environment, Problem};

const INIT: &str = "__init__.py";

#[derive(Debug, Clone, Hash)]
pub(super) struct Folder {
    pub(super) path: PathBuf,
    pub(super) is_modelpipe: bool,
}

/// The folders that the user names, each once, whether they exist or not.
pub(super) fn named_folders(environment: &Environment) -> Vec<Folder> {
    let own = environment.paths("PYML_PATH").into_iter();
    let plugins = ["GST_PLUGIN_PATH_1_0", "GST_PLUGIN_PATH"].map(|name| environment.paths(name));
    let shared = plugins.iter().flatten().map(|path| path.join("python"));

    let mut folders: Vec<Folder> = Vec::new();
    for path in own.chain(shared) {
        let path = path.canonicalize().unwrap_or(path);
        if !folders.iter().any(|folder| folder.path == path) {
            folders.push(Folder::new(path));
        }
    }
    folders
}

impl Folder {
    fn new(path: PathBuf) -> Self {
        let is_modelpipe = path.join("backend/g2g/shims.py").is_file();
        Self { path, is_modelpipe }
    }
}

/// A module on disk. A namespace package has no file, and a plain module no folder.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Location {
    pub(super) file: Option<PathBuf>,
    pub(super) folder: Option<PathBuf>,
}

pub(super) struct Search<'a> {
    pub(super) folders: Vec<Folder>,
    site: &'a Site,
    /// Every file and folder that was consulted.
    pub(super) stamps: Stamps,
    /// The folders in which every `.py` file was a candidate.
    pub(super) listed: HashSet<PathBuf>,
    pub(super) problems: Vec<Problem>,
}

impl<'a> Search<'a> {
    pub(super) fn new(environment: &Environment, site: &'a Site) -> Self {
        let mut folders = named_folders(environment);
        let installed = ["modelpipe", "gst_python_ml"].iter().filter_map(|name| {
            site.locations.get(*name)?.join("plugins/python").canonicalize().ok()
        });
        folders.extend(installed.map(Folder::new).filter(|f| f.is_modelpipe));
        // ModelPipe's modules have top-level names, so a process can hold only one copy.
        let mut has_copy = false;
        folders.retain(|folder| !folder.is_modelpipe || !std::mem::replace(&mut has_copy, true));
        Self {
            folders,
            site,
            stamps: Stamps::default(),
            listed: HashSet::new(),
            problems: Vec::new(),
        }
    }

    pub(super) fn folders(&self) -> Vec<PathBuf> {
        let paths = self.folders.iter().map(|folder| folder.path.clone());
        paths.filter(|path| path.is_dir() && path.to_str().is_some()).collect()
    }

    /// The folder that holds `file` directly.
    pub(super) fn folder_of(&self, file: &Path) -> Option<&Folder> {
        self.folders.iter().find(|folder| file.parent() == Some(&folder.path))
    }

    /// The nearest folder that holds `file` at any depth.
    pub(super) fn home_of(&self, file: &Path) -> Option<&PathBuf> {
        file.ancestors().find_map(|path| self.folder_of(path)).map(|folder| &folder.path)
    }

    /// Where top-level modules are found, in order.
    pub(super) fn roots(&self) -> impl Iterator<Item = &PathBuf> {
        self.folders.iter().map(|folder| &folder.path).chain(&self.site.path)
    }

    /// The files that may declare elements, in order of precedence.
    pub(super) fn candidates(&mut self) -> Vec<PathBuf> {
        let mut files = Vec::new();
        for folder in self.folders.clone() {
            self.gather(&folder.path, !folder.is_modelpipe, &mut files);
        }
        for module in &self.site.entry_points {
            match self.locate(module, None) {
                Some(Location { folder: Some(folder), .. }) => {
                    self.gather(&folder, true, &mut files)
                }
                Some(Location { file, .. }) => files.extend(file),
                None => {
                    let message = format!(
                        "there is no module {module}, which a pyml.elements entry point names"
                    );
                    self.problems.push(Problem::new(&self.site.executable, message));
                }
            }
        }
        let mut seen = HashSet::new();
        files.retain(|file| seen.insert(file.canonicalize().unwrap_or_else(|_| file.clone())));
        files
    }

    fn gather(&mut self, folder: &Path, with_packages: bool, files: &mut Vec<PathBuf>) {
        self.stamps.add(folder);
        if !self.listed.insert(folder.canonicalize().unwrap_or_else(|_| folder.into())) {
            return;
        }
        for path in list(folder) {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            if name.starts_with('.') || name == "__pycache__" {
                continue;
            }
            if name.ends_with(".py") {
                self.stamps.add(&path);
                if path.to_str().is_none() {
                    self.problems.push(Problem::new(&path, "its path is not UTF-8"));
                } else if path.is_file() {
                    files.push(path);
                }
            } else if with_packages && !name.contains('.') && path.is_dir() {
                self.stamps.add(&path.join(INIT));
                if path.join(INIT).is_file() {
                    self.gather(&path, true, files);
                }
            }
        }
    }

    /// Finds a module by its absolute, dotted name. The importer's own folder comes first.
    pub(super) fn locate(&mut self, module: &str, importer: Option<&Path>) -> Option<Location> {
        let (top, rest) = module.split_once('.').unwrap_or((module, ""));
        let home = importer.and_then(|file| self.home_of(file));
        let mut roots: Vec<_> = home.into_iter().chain(self.roots()).cloned().collect();
        roots.extend(self.site.locations.get(top).and_then(|path| Some(path.parent()?.into())));
        // Each root may hold a part of a namespace package, which any real module beats.
        let mut parts = Vec::new();
        for root in roots {
            match self.locate_in(&root, top) {
                Some(found) if found.file.is_some() => return self.descend(found, rest),
                part => parts.extend(part),
            }
        }
        parts.into_iter().find_map(|part| self.descend(part, rest))
    }

    /// Finds a module by its dotted name within `folder`. No name means the folder itself.
    pub(super) fn locate_below(&mut self, folder: &Path, module: &str) -> Option<Location> {
        let package = self.package(folder)?;
        self.descend(package, module)
    }

    fn descend(&mut self, from: Location, module: &str) -> Option<Location> {
        let mut names = module.split('.').filter(|name| !name.is_empty());
        names.try_fold(from, |parent, name| self.locate_in(&parent.folder?, name))
    }

    fn locate_in(&mut self, folder: &Path, name: &str) -> Option<Location> {
        self.stamps.add(folder);
        let package = self.package(&folder.join(name));
        let file = folder.join(format!("{name}.py"));
        if package.as_ref().is_none_or(|package| package.file.is_none()) && file.is_file() {
            return Some(Location { file: Some(file), folder: None });
        }
        package
    }

    fn package(&mut self, folder: &Path) -> Option<Location> {
        folder.is_dir().then(|| {
            let init = folder.join(INIT);
            self.stamps.add(&init);
            Location { file: init.is_file().then_some(init), folder: Some(folder.into()) }
        })
    }

    /// What the runtime imports to get `file`: its dotted name, unless that means
    /// another file. A user's top-level files go by path, as their names may repeat.
    pub(super) fn module_of(&mut self, file: &Path) -> String {
        let editable = self.site.locations.values().filter_map(|path| path.parent());
        let roots = self.roots().map(PathBuf::as_path).chain(editable);
        let within = roots.filter_map(|root| file.strip_prefix(root).ok());
        let dotted = within.min_by_key(|relative| relative.iter().count()).map(|relative| {
            let relative = relative.with_extension("");
            let names = relative.iter().map(OsStr::to_string_lossy);
            names.filter(|name| name != "__init__").collect::<Vec<_>>().join(".")
        });
        dotted
            .filter(|_| self.folder_of(file).is_none_or(|folder| folder.is_modelpipe))
            .filter(|name| {
                self.locate(name, None).is_some_and(|found| found.file.as_deref() == Some(file))
            })
            .unwrap_or_else(|| file.to_string_lossy().into_owned())
    }
}
