//! Names a clip's file. The name depends only on the pattern and the time.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

const TIME: &str = "%s";

/// Finds out at the start what would otherwise show only at the first alert.
pub(super) fn check(pattern: &str) -> Result<(), String> {
    if pattern.is_empty() || pattern.ends_with('/') || Path::new(pattern).is_dir() {
        return Err(format!("location must name a file, such as alert-%s.webm, not {pattern:?}"));
    }
    let fixed = pattern.split(TIME).next().unwrap_or_default();
    let folder = fixed.rfind('/').map_or(".", |slash| &fixed[..=slash]);
    let trial = tempfile::tempfile_in(folder);
    trial.map(drop).map_err(|cause| format!("cannot write clips in {folder}: {}", cause.kind()))
}

/// Makes an empty file for a clip that starts now. A name that is taken gets a number.
pub(super) fn reserve(pattern: &str) -> Result<PathBuf, String> {
    let now = jiff::Zoned::now().strftime("%Y%m%d-%H%M%S").to_string();
    let wanted = PathBuf::from(pattern.replace(TIME, &now));
    create(&wanted).map_err(|cause| format!("cannot create {}: {cause}", wanted.display()))
}

fn create(wanted: &Path) -> io::Result<PathBuf> {
    wanted.parent().map(fs::create_dir_all).transpose()?;
    let (mut path, mut number) = (wanted.to_owned(), 1_u64);
    loop {
        match File::create_new(&path) {
            Err(cause) if cause.kind() == ErrorKind::AlreadyExists => number += 1,
            created => return created.map(|_| path),
        }
        let mut name = OsString::from(wanted.file_stem().unwrap_or_default());
        name.push(format!("_{number:03}"));
        path = wanted
            .with_file_name(name)
            .with_added_extension(wanted.extension().unwrap_or_default());
    }
}
