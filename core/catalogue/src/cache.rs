//! Keeps results between runs. A cache that cannot be used is an empty one.

use std::fs;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tempfile::NamedTempFile;

use crate::Environment;

/// How long a file stays after it was last written.
const LIFETIME: Duration = Duration::from_secs(90 * 24 * 60 * 60);

/// A hash that is the same in every run of this build.
pub(super) fn fingerprint(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(value)
}

/// One file of the cache.
pub(super) struct CacheFile(Option<PathBuf>);

impl CacheFile {
    pub(super) fn new(environment: &Environment, kind: &str, key: impl Hash) -> Self {
        let absolute = |name| environment.variable(name).map(Path::new).filter(|p| p.is_absolute());
        let home = absolute("XDG_CACHE_HOME")
            .map(PathBuf::from)
            .or_else(|| Some(absolute("HOME")?.join(".cache")));
        let name = format!("{kind}-{:016x}.json", fingerprint((env!("CARGO_PKG_VERSION"), key)));
        Self(home.map(|home| home.join("pyml/catalogue").join(name)))
    }

    pub(super) fn load<T: DeserializeOwned>(&self) -> Option<T> {
        serde_json::from_slice(&fs::read(self.0.as_ref()?).ok()?).ok()
    }

    pub(super) fn store(&self, value: &impl Serialize) {
        // Failing to write only makes the next scan slower.
        let _ = self.0.as_ref().map(|path| replace(path, value));
    }
}

/// Writes through a rename, so that a reader sees a whole file, old or new.
fn replace(path: &Path, value: &impl Serialize) -> io::Result<()> {
    let folder = path.parent().expect("the file is in the cache's folder");
    fs::create_dir_all(folder)?;
    let mut file = NamedTempFile::new_in(folder)?;
    file.write_all(&serde_json::to_vec(value)?)?;
    file.persist(path)?;
    remove_expired(folder)
}

fn remove_expired(folder: &Path) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if entry.metadata()?.modified()?.elapsed().is_ok_and(|age| age > LIFETIME) {
            fs::remove_file(entry.path())?;
        }
    }
    Ok(())
}
