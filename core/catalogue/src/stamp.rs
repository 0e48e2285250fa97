//! Tells whether files have changed, without reading them.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, thread};

use serde::{Deserialize, Serialize};

/// The longest tick of the clock that the kernel dates files by.
const TICK: Duration = Duration::from_millis(10);

/// Size, then modification and change time as seconds and nanoseconds.
type Stamp = (u64, [i64; 4]);

/// The state of some files and folders, each of which may be absent.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Stamps(BTreeMap<PathBuf, Option<Stamp>>);

impl Stamps {
    /// Notes the state of `path`. Call it before reading the file.
    pub fn add(&mut self, path: &Path) {
        if self.has(path) || path.to_str().is_none() {
            return;
        }
        // A second write within the same tick could leave the stamp as it is.
        let modified = fs::metadata(path).and_then(|metadata| metadata.modified());
        if let Some(age) = modified.ok().and_then(|time| time.elapsed().ok()) {
            thread::sleep(TICK.saturating_sub(age));
        }
        self.0.insert(path.into(), stamp(path));
    }

    /// Takes in `other`'s, for the paths that have no stamp yet.
    pub(super) fn merge(&mut self, other: &Self) {
        for (path, stamp) in &other.0 {
            self.0.entry(path.clone()).or_insert(*stamp);
        }
    }

    pub(super) fn has(&self, path: &Path) -> bool {
        self.0.contains_key(path)
    }

    pub fn are_current(&self) -> bool {
        self.0.iter().all(|(path, noted)| stamp(path) == *noted)
    }

    pub(super) fn paths(&self) -> impl Iterator<Item = &Path> {
        self.0.keys().map(PathBuf::as_path)
    }
}

pub(super) fn stamp(path: &Path) -> Option<Stamp> {
    let m = fs::metadata(path).ok()?;
    Some((m.size(), [m.mtime(), m.mtime_nsec(), m.ctime(), m.ctime_nsec()]))
}

/// What a folder holds, in order. Nothing, if it cannot be read.
pub(super) fn list(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}
