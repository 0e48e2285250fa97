//! Where an interpreter finds its packages. It is asked once for each change.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use pyml_media::Result;
use serde::{Deserialize, Serialize};

use super::child::Child;
use crate::cache::{CacheFile, fingerprint};
use crate::stamp::{Stamps, list};
use crate::{Environment, Interpreter, Problem};

const QUERY: &str = include_str!("site_query.py");

#[derive(Debug, Default, Hash, Serialize, Deserialize)]
pub(crate) struct Site {
    /// `sys.executable`, which is not the chosen command if that is a script.
    pub(crate) executable: PathBuf,
    /// `sys.path`, then the site folders that would be on it if they existed.
    pub(crate) path: Vec<PathBuf>,
    /// The modules that `pyml.elements` entry points name.
    pub(crate) entry_points: Vec<String>,
    /// The folder or file of their top-level modules, and of ModelPipe's.
    pub(crate) locations: BTreeMap<String, PathBuf>,
    /// Changes when a package is installed, upgraded or removed.
    #[serde(default)]
    pub(crate) packages: u64,
    /// The files that all of this depends on.
    #[serde(default)]
    pub(crate) stamps: Stamps,
}

impl Site {
    pub(crate) fn of(
        environment: &Environment,
        interpreter: &Result<Interpreter>,
    ) -> Result<Self, Problem> {
        let Interpreter { executable, origin } = interpreter
            .as_ref()
            .map_err(|error| Problem::new("python".as_ref(), error.to_string()))?;

        let mut variables = vec!["PYTHONHOME", "PYTHONUSERBASE", "PYTHONNOUSERSITE", "HOME"];
        let mut deciders = vec![executable.clone()];
        let around = || executable.ancestors().skip(1).take(2);
        deciders.extend(around().map(|folder| folder.join("pyvenv.cfg")));
        if is_script(executable) {
            // A version manager's shim, which picks an interpreter each time it runs.
            variables.extend(["PYENV_VERSION", "ASDF_PYTHON_VERSION", "PATH"]);
            deciders.extend(around().map(|folder| folder.join("version")));
            for folder in environment.current_dir.ancestors() {
                deciders
                    .extend([".python-version", ".tool-versions"].map(|name| folder.join(name)));
            }
        }
        let values: Vec<_> = variables.iter().map(|name| environment.variable(name)).collect();
        let key = (QUERY, &deciders, values, environment.paths("PYTHONPATH"));
        let cache_file = CacheFile::new(environment, "site", key);
        if let Some(site) = cache_file.load().filter(|site: &Self| site.stamps.are_current()) {
            return Ok(site);
        }

        let mut site: Self = Child::start(environment, executable, QUERY)
            .and_then(|mut child| child.receive())
            .map_err(|failure| {
                let message =
                    format!("cannot use this Python (chosen through {origin}): {failure}");
                Problem::new(executable, message)
            })?;
        deciders.push(site.executable.clone());
        deciders.iter().for_each(|file| site.stamps.add(file));
        site.note_packages();
        cache_file.store(&site);
        Ok(site)
    }

    fn note_packages(&mut self) {
        let mut records = Vec::new();
        for folder in &self.path {
            self.stamps.add(folder);
            for path in list(folder) {
                match path.extension().and_then(|extension| extension.to_str()) {
                    Some("pth") => self.stamps.add(&path),
                    // Rewritten in place when an editable package is installed again.
                    Some("egg-info") => self.stamps.add(&path.join("entry_points.txt")),
                    Some("dist-info") => {}
                    _ => continue,
                }
                records.push(path);
            }
        }
        self.packages = fingerprint(records);
    }
}

fn is_script(executable: &Path) -> bool {
    let mut start = [0; 2];
    let read = File::open(executable).and_then(|mut file| file.read_exact(&mut start));
    read.is_ok() && start == *b"#!"
}
