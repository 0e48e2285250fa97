//! What a plugin registry must look at, to know that a catalogue is out of date.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::Environment;
use crate::search::Search;
use crate::stamp::list;
use crate::subprocess::site::Site;

/// A second, and time for the scan that read the file.
const FRESHNESS: Duration = Duration::from_secs(2);

/// A path that need not exist. Each kind maps onto `gst_plugin_add_dependency`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Dependency {
    /// The file or folder itself: a path, with no names and no flags.
    Path(PathBuf),
    /// The `.py` files directly in a folder: a path, with the name `.py` and
    /// the flag `FILE_NAME_IS_SUFFIX`.
    PythonFiles(PathBuf),
}

impl Dependency {
    /// Whether it changed so lately that another change could leave its time,
    /// in whole seconds, as it is.
    pub fn is_fresh(&self) -> bool {
        let is_fresh = |path: &Path| {
            let age =
                path.metadata().and_then(|metadata| metadata.modified()).map(|time| time.elapsed());
            matches!(age, Ok(Ok(age)) if age < FRESHNESS)
        };
        match self {
            Self::Path(path) => path.is_file() && is_fresh(path),
            Self::PythonFiles(folder) => {
                list(folder).iter().any(|it| is_python(it) && is_fresh(it))
            }
        }
    }
}

fn is_python(path: &Path) -> bool {
    path.extension() == Some("py".as_ref())
}

/// Every GStreamer program looks at these as it starts, so an installed
/// package's files are left to their site folder, which installers touch.
pub(super) fn for_scan(search: &Search, site: &Site) -> BTreeSet<Dependency> {
    let is_installed = |path: &Path| {
        let is_site =
            |folder: &Path| folder.ends_with("site-packages") || folder.ends_with("dist-packages");
        path.ancestors()
            .skip(1)
            .any(|folder| is_site(folder) && site.path.iter().any(|p| p == folder))
    };
    let is_listed = |path: &Path| {
        is_python(path) && path.parent().is_some_and(|folder| search.listed.contains(folder))
    };
    let paths = search.stamps.paths().chain(site.stamps.paths());
    let paths = paths.filter(|path| !is_installed(path) && !is_listed(path));
    let folders =
        search.listed.iter().filter(|path| !is_installed(path) && path.to_str().is_some());
    paths
        .map(|path| Dependency::Path(path.into()))
        .chain(folders.cloned().map(Dependency::PythonFiles))
        .collect()
}

/// Where a missing or broken interpreter would be fixed.
pub(super) fn for_repair(
    environment: &Environment,
    culprit: &Path,
) -> impl Iterator<Item = Dependency> {
    let mut paths = environment.paths("PYML_PYTHON");
    paths.extend(environment.paths("VIRTUAL_ENV").iter().map(|venv| venv.join("bin/python")));
    paths.extend(culprit.is_absolute().then(|| culprit.into()));
    let configurations: Vec<_> = paths
        .iter()
        .filter_map(|python| Some(python.ancestors().nth(2)?.join("pyvenv.cfg")))
        .collect();
    paths.into_iter().chain(configurations).map(Dependency::Path)
}
