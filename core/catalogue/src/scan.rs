//! One scan: from the cache if nothing has changed, else from the files.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;

use pyml_media::Result;
use serde::{Deserialize, Serialize};
use typed_arena::Arena;

use crate::cache::{CacheFile, fingerprint};
use crate::dependency::Dependency;
use crate::search::{Search, named_folders};
use crate::source::{Draft, STACK_SIZE, SourceReader, Unreadable};
use crate::stamp::Stamps;
use crate::subprocess::child;
use crate::subprocess::probe::{Prober, runtime_fingerprint};
use crate::subprocess::site::Site;
use crate::{Convention, Entry, Environment, Interpreter, Problem, dependency, names};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Catalogue {
    /// In the order of their names, which are distinct.
    pub entries: Vec<Arc<Entry>>,
    pub problems: Vec<Problem>,
    /// The folders that were searched, as [`folders`] gives them.
    pub folders: Vec<PathBuf>,
    /// With [`VARIABLES`](crate::VARIABLES), what to watch in order to know when to scan again.
    pub watched: Vec<Dependency>,
}

impl Catalogue {
    /// Finds the elements. `package` is the folder of the installed `pyml`
    /// package. Whatever goes wrong is among the `problems`.
    pub fn scan(interpreter: &Result<Interpreter>, package: &Path) -> Self {
        Self::scan_in(&Environment::of_process(), interpreter, package)
    }

    /// [`Self::scan`] in an environment other than the process's.
    pub fn scan_in(
        environment: &Environment,
        interpreter: &Result<Interpreter>,
        package: &Path,
    ) -> Self {
        if environment.variable(child::MARK).is_some() {
            return Self::default();
        }
        let named: Vec<_> =
            named_folders(environment).into_iter().map(|folder| folder.path).collect();
        let cache_file = CacheFile::new(environment, "elements", (named, package));
        let last: CachedScan = cache_file.load().unwrap_or_default();

        let (site, failure) = match Site::of(environment, interpreter) {
            Ok(site) => (site, None),
            Err(problem) => (Site::default(), Some(problem)),
        };
        let search = Search::new(environment, &site);
        let context = fingerprint((
            &site,
            &search.folders,
            &failure.as_ref().map(Problem::to_string),
            runtime_fingerprint(package),
        ));
        if last.context == Some(context) && last.stamps.are_current() {
            return last.catalogue;
        }

        let scan = Scan { environment, site: &site, package, last: &last, failure };
        let outcome = thread::scope(|scope| {
            let builder = thread::Builder::new().name("pyml-scan".into()).stack_size(STACK_SIZE);
            let thread = builder.spawn_scoped(scope, || scan.run(search, context));
            thread.map_err(|cause| cause.to_string())?.join().map_err(|_| "it panicked".to_owned())
        });
        match outcome {
            Ok(record) => {
                cache_file.store(&record);
                record.catalogue
            }
            Err(cause) => {
                let mut catalogue = last.catalogue;
                catalogue.problems.push(Problem::new(package, format!("the scan failed: {cause}")));
                catalogue
            }
        }
    }

    /// The element called `name`.
    pub fn get(&self, name: &str) -> Option<&Arc<Entry>> {
        self.entries.iter().find(|entry| entry.name == name)
    }
}

/// The folders to put on `sys.path`, so that every [`Entry::module`] resolves.
pub fn folders(interpreter: &Result<Interpreter>) -> Vec<PathBuf> {
    let environment = Environment::of_process();
    let site = Site::of(&environment, interpreter).unwrap_or_default();
    Search::new(&environment, &site).folders()
}

/// The folders of the interpreter's installed packages, for another Python to import from.
pub fn site_packages(interpreter: &Result<Interpreter>) -> Vec<PathBuf> {
    let mut path = Site::of(&Environment::of_process(), interpreter).unwrap_or_default().path;
    path.retain(|folder| folder.ends_with("site-packages") && folder.is_dir());
    path
}

/// The last scan of the same folders, with whichever interpreter.
#[derive(Default, Serialize, Deserialize)]
struct CachedScan {
    /// A fingerprint of all that it depends on besides `stamps`. `None` if it
    /// lacked a Python that could have worked.
    context: Option<u64>,
    stamps: Stamps,
    /// The elements as their files name them, clashes included.
    declared: Vec<Entry>,
    catalogue: Catalogue,
}

struct Scan<'a> {
    environment: &'a Environment,
    site: &'a Site,
    package: &'a Path,
    last: &'a CachedScan,
    /// Why the interpreter cannot be used.
    failure: Option<Problem>,
}

impl Scan<'_> {
    fn run(self, mut search: Search, context: u64) -> CachedScan {
        let files = search.candidates();
        let known: HashSet<_> = self.last.declared.iter().map(|entry| &entry.file).collect();
        let trees = Arena::new();
        let mut reader = SourceReader::new(&mut search, &trees);
        let found: Vec<_> =
            files.iter().flat_map(|file| reader.elements(file, known.contains(file))).collect();
        drop(reader);
        drop(trees);

        let mut prober = Prober::new(self.environment, self.site, self.package, &search);
        let drafts: Vec<_> = found.iter().flatten().collect();
        let failed_probe = match self.failure {
            None => probe(&drafts, &mut prober, &mut search).err(),
            Some(_) => None,
        };

        let mut declared = Vec::new();
        for outcome in &found {
            match outcome {
                Ok(draft) => declared.extend(self.best_entry(draft, &prober, &mut search.problems)),
                Err(Unreadable { file, class }) => {
                    declared.extend(self.known(file, class.as_deref()).cloned())
                }
            }
        }
        let mut watched = dependency::for_scan(&search, self.site);
        if let Some(failure) = &self.failure {
            // Without an interpreter, there is no telling what is installed.
            let is_installed = |entry: &&Entry| search.home_of(&entry.file).is_none();
            declared.extend(self.last.declared.iter().filter(is_installed).cloned());
            watched.extend(self.last.catalogue.watched.iter().cloned());
            watched.extend(dependency::for_repair(self.environment, &failure.file));
        }

        let entries = names::assign(&declared, &mut search);
        let (context, folders) = (failed_probe.is_none().then_some(context), search.folders());
        let mut problems = search.problems;
        problems.extend(self.failure.into_iter().chain(failed_probe));
        problems.sort();
        problems.dedup();
        let catalogue =
            Catalogue { entries, problems, folders, watched: watched.into_iter().collect() };
        CachedScan { context, stamps: search.stamps, declared, catalogue }
    }

    /// The elements that `file`, or one class of it, gave in the last scan.
    fn known(&self, file: &Path, class: Option<&str>) -> impl Iterator<Item = &Entry> {
        self.last.declared.iter().filter(move |entry| {
            entry.file == file && class.is_none_or(|class| entry.description.class.name == class)
        })
    }

    /// The best that source, the probe and the last scan tell of an element.
    fn best_entry(
        &self,
        draft: &Draft,
        prober: &Prober,
        problems: &mut Vec<Problem>,
    ) -> Option<Entry> {
        let Some(request) = &draft.request else {
            return Some(draft.completed(draft.described_by_source(|_| None)));
        };
        let answer = prober.result(request);
        if let Some(Ok(description)) = answer {
            let is_element =
                draft.is_registered || description.class.convention == Convention::Pyml;
            return is_element.then(|| draft.completed(description.clone()));
        }
        if let Some(Err(cause)) = answer {
            let message = format!("{} cannot be loaded: {cause}", request.class);
            problems.push(Problem::new(&draft.entry.file, message));
        }
        let known = || {
            self.known(&draft.entry.file, Some(&request.class))
                .find(|entry| entry.name == draft.entry.name)
        };
        if let Some(known) = (answer.is_none() || draft.lacks_a_base).then(known).flatten() {
            return Some(known.clone());
        }
        let description = || draft.described_by_source(|ancestor| prober.result(ancestor)?.ok());
        draft.is_plausible.then(|| draft.completed(description()))
    }
}

/// Imports the classes in doubt. For one that fails, imports the ancestors
/// whose properties source does not show.
fn probe(drafts: &[&Draft], prober: &mut Prober, search: &mut Search) -> Result<(), Problem> {
    prober.import_all(drafts.iter().flat_map(|draft| &draft.request), search)?;
    let has_failed = |draft: &Draft| {
        matches!(draft.request.as_ref().and_then(|q| prober.result(q)), Some(Err(_)))
    };
    let failed: Vec<_> = drafts.iter().filter(|draft| has_failed(draft)).collect();
    prober.import_all(failed.iter().flat_map(|draft| draft.opaque_ancestors()), search)
}
