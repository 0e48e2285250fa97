//! Links libpython for this workspace's own example and tests. The workspace
//! tells pyo3 not to, for the sake of the runtime library. An application that
//! depends on this crate does not, so there pyo3 links it and this does nothing.

use std::env;
use std::process::Command;

const QUERY: &str =
    "import sysconfig; print(*sysconfig.get_config_vars('LIBDIR', 'LDVERSION'), sep='\\n')";

fn main() {
    for variable in ["PYML_LINK_LIBPYTHON", "PYML_PYTHON"] {
        println!("cargo::rerun-if-env-changed={variable}");
    }
    if ["CARGO_FEATURE_LINKED_PYTHON", "PYML_LINK_LIBPYTHON"].map(env::var_os).contains(&None) {
        return;
    }
    let python = env::var_os("PYML_PYTHON").unwrap_or("python3".into());
    let answer = Command::new(&python).args(["-c", QUERY]).output();
    let answer = answer.map(|output| String::from_utf8_lossy(&output.stdout).into_owned());
    match answer.unwrap_or_default().trim().split_once('\n') {
        Some((folder, version)) => {
            println!("cargo::rustc-link-search=native={folder}");
            println!("cargo::rustc-link-lib=python{version}");
            println!("cargo::rustc-link-arg=-Wl,-rpath,{folder}");
        }
        None => {
            println!("cargo::error={python:?} does not say where its libpython is; set PYML_PYTHON")
        }
    }
}
