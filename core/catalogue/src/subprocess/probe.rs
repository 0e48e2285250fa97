//! Imports classes in another process, and caches the results.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::child::Child;
use super::site::Site;
use crate::cache::{CacheFile, fingerprint};
use crate::search::Search;
use crate::stamp::{Stamps, list, stamp};
use crate::{Description, Environment, Problem};

const SCRIPT: &str = include_str!("probe.py");

/// A class to import.
#[derive(Debug, Clone)]
pub(crate) struct ImportRequest {
    pub(crate) module: String,
    pub(crate) file: PathBuf,
    pub(crate) class: String,
    /// The files of the class and its ancestors.
    pub(crate) ancestor_files: BTreeSet<PathBuf>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
enum ImportResult {
    Described(Description),
    /// Python raised an exception, often for want of another module.
    Raised(String),
    /// Python crashed or hung.
    Crashed(String),
}

/// What importing one file showed.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
struct ImportedFile {
    /// A fingerprint of the interpreter, its packages and the runtime.
    context: u64,
    /// A fingerprint of the modules that could be imported, if a class raised.
    importable: Option<u64>,
    stamps: Stamps,
    classes: BTreeMap<String, ImportResult>,
}

#[derive(Deserialize)]
enum ProbeMessage {
    Ready,
    Reads(PathBuf),
    Described(String),
    Raised(String),
}

/// Changes when pyml is installed again.
pub(crate) fn runtime_fingerprint(package: &Path) -> u64 {
    let stamps: Vec<_> =
        crate::installation::runtime_files(package).iter().map(|f| stamp(f)).collect();
    fingerprint((SCRIPT, stamps))
}

pub(crate) struct Prober<'a> {
    environment: &'a Environment,
    site: &'a Site,
    package: &'a Path,
    folders: Vec<PathBuf>,
    cache_file: CacheFile,
    files: BTreeMap<PathBuf, ImportedFile>,
    /// The files whose answers are known to hold.
    current: BTreeSet<PathBuf>,
    child: Option<Child>,
}

impl<'a> Prober<'a> {
    pub(crate) fn new(
        environment: &'a Environment,
        site: &'a Site,
        package: &'a Path,
        search: &Search,
    ) -> Self {
        let cache_file =
            CacheFile::new(environment, "probes", (&site.executable, &site.path, package));
        Self {
            environment,
            site,
            package,
            folders: search.folders(),
            files: cache_file.load().unwrap_or_default(),
            cache_file,
            current: BTreeSet::new(),
            child: None,
        }
    }

    /// The class's description or the cause of its failure, if it was asked for.
    pub(crate) fn result(&self, request: &ImportRequest) -> Option<Result<&Description, &str>> {
        let imported = &self.files[self.current.get(&request.file)?];
        Some(match imported.classes.get(&request.class)? {
            ImportResult::Described(description) => Ok(description),
            ImportResult::Raised(cause) | ImportResult::Crashed(cause) => Err(cause),
        })
    }

    /// Imports what has no answer yet. Fails if Python cannot run pyml at all.
    pub(crate) fn import_all<'r>(
        &mut self,
        requests: impl Iterator<Item = &'r ImportRequest>,
        search: &mut Search,
    ) -> Result<(), Problem> {
        let mut by_file = BTreeMap::<_, Vec<_>>::new();
        requests.for_each(|request| by_file.entry(&request.file).or_default().push(request));
        let roots: Vec<_> = search.roots().cloned().collect();
        let importable = LazyCell::new(|| importable(&roots));
        let setting =
            (stamp(&self.site.executable), self.site.packages, runtime_fingerprint(self.package));

        let (mut has_changed, mut last_home) = (false, None);
        for (file, requests) in by_file {
            // A process for each folder, since two may use one name for different modules.
            let home = search.home_of(file).cloned();
            if home != last_home {
                (self.child, last_home) = (None, home);
            }
            let ancestor_files: BTreeSet<_> =
                requests.iter().flat_map(|request| &request.ancestor_files).collect();
            let context = fingerprint((setting, &requests[0].module));
            let known = self.files.get(file).filter(|imported| {
                imported.context == context
                    && imported.importable.is_none_or(|then| then == *importable)
                    && ancestor_files.iter().all(|file| imported.stamps.has(file))
                    && imported.stamps.are_current()
            });
            let mut imported = ImportedFile { context, ..known.cloned().unwrap_or_default() };
            if requests.iter().any(|request| !imported.classes.contains_key(&request.class)) {
                ancestor_files.iter().for_each(|file| imported.stamps.add(file));
                self.import(&requests, &mut imported).map_err(|failure| {
                    Problem::new(&self.site.executable, format!("cannot import pyml: {failure}"))
                })?;
                let raised =
                    imported.classes.values().any(|it| matches!(it, ImportResult::Raised(_)));
                imported.importable = raised.then(|| *importable);
                has_changed = true;
            }
            search.stamps.merge(&imported.stamps);
            self.files.insert(file.clone(), imported);
            self.current.insert(file.clone());
        }
        self.child = None;
        if has_changed {
            self.files.retain(|file, _| self.current.contains(file) || file.exists());
            self.cache_file.store(&self.files);
        }
        Ok(())
    }

    /// Describes the classes of one module. A crash or hang fails the rest of them.
    fn import(&mut self, requests: &[&ImportRequest], file: &mut ImportedFile) -> io::Result<()> {
        for request in requests {
            while !file.classes.contains_key(&request.class) {
                let is_used = self.child.is_some();
                let mut child = self.child.take().map_or_else(|| self.start(), Ok)?;
                match describe(&mut child, request, &mut file.stamps) {
                    Ok(outcome) => {
                        file.classes.insert(request.class.clone(), outcome);
                        self.child = Some(child);
                    }
                    // An earlier module may be to blame, so try in a new process.
                    Err(failure) if is_used && failure.kind() != io::ErrorKind::TimedOut => {}
                    Err(failure) => {
                        let crashed = ImportResult::Crashed(failure.to_string());
                        for request in requests {
                            file.classes.entry(request.class.clone()).or_insert(crashed.clone());
                        }
                    }
                }
            }
        }
        Ok(())
    }

    fn start(&self) -> io::Result<Child> {
        let mut child = Child::start(self.environment, &self.site.executable, SCRIPT)?;
        child.send(&(crate::installation::stand_ins(self.package), &self.folders))?;
        child.receive::<ProbeMessage>()?;
        Ok(child)
    }
}

fn describe(
    child: &mut Child,
    request: &ImportRequest,
    stamps: &mut Stamps,
) -> io::Result<ImportResult> {
    child.send(&(&request.module, &request.file, &request.class))?;
    loop {
        match child.receive()? {
            ProbeMessage::Ready => {}
            ProbeMessage::Reads(file) => stamps.add(&file),
            ProbeMessage::Raised(cause) => return Ok(ImportResult::Raised(cause)),
            ProbeMessage::Described(json) => {
                return Ok(match serde_json::from_str(&json) {
                    Ok(description) => ImportResult::Described(description),
                    Err(e) => ImportResult::Raised(format!("its description cannot be read: {e}")),
                });
            }
        }
    }
}

/// A fingerprint of the top-level modules below `roots`.
fn importable(roots: &[PathBuf]) -> u64 {
    let mut modules: Vec<_> = roots.iter().flat_map(|root| list(root)).collect();
    modules.retain(|path| match path.extension() {
        Some(extension) => extension == "py" || extension == "so",
        None => !path.ends_with("__pycache__"),
    });
    fingerprint(modules)
}
