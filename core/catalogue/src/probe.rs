//! Imports classes in another process, and remembers what it learnt.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::cache::{Slot, fingerprint};
use crate::child::{Child, Silence};
use crate::search::{Search, list};
use crate::site::Site;
use crate::stamp::{Stamps, stamp};
use crate::{Description, Environment, Problem};

const SCRIPT: &str = include_str!("probe.py");

/// A class to import.
#[derive(Debug, Clone)]
pub(super) struct Question {
    pub(super) module: String,
    pub(super) file: PathBuf,
    pub(super) class: String,
    /// The files of the class and its ancestors.
    pub(super) lineage: BTreeSet<PathBuf>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
enum Outcome {
    Described(Description),
    /// Python raised an exception, often for want of another module.
    Raised(String),
    /// Python crashed or hung.
    Lost(String),
}

/// What importing one file showed.
#[derive(Debug, Serialize, Deserialize)]
struct Answer {
    /// A fingerprint of the interpreter, its packages and the runtime.
    context: u64,
    /// A fingerprint of the modules that could be imported, if a class raised.
    importable: Option<u64>,
    stamps: Stamps,
    classes: BTreeMap<String, Outcome>,
}

#[derive(Deserialize)]
enum Message {
    Ready,
    Reads(PathBuf),
    Described(String),
    Raised(String),
}

/// Changes when pyml is installed again.
pub(super) fn runtime_fingerprint(package: &Path) -> u64 {
    let stamps: Vec<_> =
        crate::installation::runtime_files(package).iter().map(|f| stamp(f)).collect();
    fingerprint((SCRIPT, stamps))
}

pub(super) struct Prober<'a> {
    environment: &'a Environment,
    site: &'a Site,
    package: &'a Path,
    folders: Vec<PathBuf>,
    slot: Slot,
    answers: BTreeMap<PathBuf, Answer>,
    /// The files whose answers are known to hold.
    current: BTreeSet<PathBuf>,
    child: Option<Child>,
}

impl<'a> Prober<'a> {
    pub(super) fn new(
        environment: &'a Environment,
        site: &'a Site,
        package: &'a Path,
        search: &Search,
    ) -> Self {
        let slot = Slot::new(environment, "probes", (&site.executable, &site.path, package));
        Self {
            environment,
            site,
            package,
            folders: search.folders(),
            answers: slot.load().unwrap_or_default(),
            slot,
            current: BTreeSet::new(),
            child: None,
        }
    }

    /// The class's description or the cause of its failure, if it was asked for.
    pub(super) fn answer(&self, question: &Question) -> Option<Result<&Description, &str>> {
        let answer = &self.answers[self.current.get(&question.file)?];
        Some(match answer.classes.get(&question.class)? {
            Outcome::Described(description) => Ok(description),
            Outcome::Raised(cause) | Outcome::Lost(cause) => Err(cause),
        })
    }

    /// Imports what has no answer yet. Fails if Python cannot run pyml at all.
    pub(super) fn ask<'q>(
        &mut self,
        questions: impl Iterator<Item = &'q Question>,
        search: &mut Search,
    ) -> Result<(), Problem> {
        let mut by_file = BTreeMap::<_, Vec<_>>::new();
        questions.for_each(|question| by_file.entry(&question.file).or_default().push(question));
        let roots: Vec<_> = search.roots().cloned().collect();
        let importable = LazyCell::new(|| importable(&roots));
        let setting =
            (stamp(&self.site.executable), self.site.packages, runtime_fingerprint(self.package));

        let (mut has_news, mut last_home) = (false, None);
        for (file, questions) in by_file {
            // A process for each folder, since two may use one name for different modules.
            let home = Some(search.home_of(file).cloned());
            if home != last_home {
                (self.child, last_home) = (None, home);
            }
            let lineage: BTreeSet<_> =
                questions.iter().flat_map(|question| &question.lineage).collect();
            let context = fingerprint((setting, &questions[0].module));
            let known = self.answers.get(file).filter(|answer| {
                answer.context == context
                    && answer.importable.is_none_or(|then| then == *importable)
                    && lineage.iter().all(|file| answer.stamps.has(file))
                    && answer.stamps.are_current()
            });
            let known = known.map(|answer| &answer.classes);
            if !known.is_some_and(|known| questions.iter().all(|q| known.contains_key(&q.class))) {
                let mut classes = known.cloned().unwrap_or_default();
                let mut stamps =
                    known.map(|_| self.answers[file].stamps.clone()).unwrap_or_default();
                lineage.iter().for_each(|file| stamps.add(file));
                self.import(&questions, &mut classes, &mut stamps).map_err(|silence| {
                    Problem::new(&self.site.executable, format!("cannot import pyml: {silence}"))
                })?;
                let raised = classes.values().any(|outcome| matches!(outcome, Outcome::Raised(_)));
                let importable = raised.then(|| *importable);
                self.answers.insert(file.clone(), Answer { context, importable, stamps, classes });
                has_news = true;
            }
            search.stamps.merge(&self.answers[file].stamps);
            self.current.insert(file.clone());
        }
        self.child = None;
        if has_news {
            self.answers.retain(|file, _| self.current.contains(file) || file.exists());
            self.slot.store(&self.answers);
        }
        Ok(())
    }

    /// Describes the classes of one module. A crash or hang costs the rest of them.
    fn import(
        &mut self,
        questions: &[&Question],
        classes: &mut BTreeMap<String, Outcome>,
        stamps: &mut Stamps,
    ) -> Result<(), Silence> {
        let mut lost = None;
        for question in questions {
            while !classes.contains_key(&question.class) {
                if let Some(cause) = &lost {
                    classes.insert(question.class.clone(), Outcome::Lost(String::clone(cause)));
                    break;
                }
                let is_used = self.child.is_some();
                let mut child = self.child.take().map_or_else(|| self.start(), Ok)?;
                match describe(&mut child, question, stamps) {
                    Ok(outcome) => {
                        classes.insert(question.class.clone(), outcome);
                        self.child = Some(child);
                    }
                    // An earlier module may be to blame, so try in a new process.
                    Err(Silence::Ended(_)) if is_used => {}
                    Err(silence) => lost = Some(silence.to_string()),
                }
            }
        }
        Ok(())
    }

    fn start(&self) -> Result<Child, Silence> {
        let mut child = Child::start(self.environment, &self.site.executable, SCRIPT)?;
        child.send(&(crate::installation::stand_ins(self.package), &self.folders))?;
        child.receive::<Message>()?;
        Ok(child)
    }
}

fn describe(
    child: &mut Child,
    question: &Question,
    stamps: &mut Stamps,
) -> Result<Outcome, Silence> {
    child.send(&(&question.module, &question.file, &question.class))?;
    loop {
        match child.receive()? {
            Message::Ready => {}
            Message::Reads(file) => stamps.add(&file),
            Message::Raised(cause) => return Ok(Outcome::Raised(cause)),
            Message::Described(json) => {
                return Ok(serde_json::from_str(&json).map_or_else(
                    |cause| Outcome::Raised(format!("its description cannot be read: {cause}")),
                    Outcome::Described,
                ));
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
