//! The main function of a worker's process.

use std::fs::File;
use std::os::fd::{FromRawFd, OwnedFd, RawFd};
use std::path::PathBuf;
use std::sync::atomic::Ordering;

use pyml_host::remote;
use pyml_host::runtime::{ImportSpec, ModuleSource};
use pyml_media::ErrorKind;
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyBytes, PyList};

use crate::interpreter::exception::{IS_WORKER, raise, to_error};
use crate::interpreter::{gil, import, interrupt};

/// Hosts one instance for the pipeline at the other end of `socket`, until that closes.
/// Takes the descriptors over. `scratch` is a folder for the class's source, on a machine that lacks it.
#[pyfunction]
#[pyo3(signature = (socket, shared = None, scratch = None))]
pub(crate) fn serve(
    py: Python,
    socket: RawFd,
    shared: Option<[RawFd; 4]>,
    scratch: Option<String>,
) -> PyResult<()> {
    let own = |descriptor| {
        py.import("os")?.call_method1("set_inheritable", (descriptor, false))?;
        // SAFETY: it is open, as that call shows, and the caller gives it up.
        PyResult::Ok(unsafe { OwnedFd::from_raw_fd(descriptor) })
    };
    let file = |descriptor| own(descriptor).map(File::from);
    let shared = shared.map(|[frames, results, arena, control]| {
        PyResult::Ok(([file(frames)?, file(results)?, file(arena)?], own(control)?.into()))
    });
    let (socket, shared) = (own(socket)?.into(), shared.transpose()?);
    let is_local = shared.is_some();
    interrupt::print_stack_on_crash(py)?;
    IS_WORKER.store(true, Ordering::Relaxed);
    // Whole lines keep the workers' output apart, and a crash loses none of them.
    if let Some(reconfigure) = py.import("sys")?.getattr("stdout")?.getattr_opt("reconfigure")? {
        reconfigure.call((), Some(&[("line_buffering", true)].into_py_dict(py)?))?;
    }
    py.detach(|| {
        let runtime = crate::runtime::linked_entry(None).map_err(raise)?;
        let prepare = |import_spec: &ImportSpec, sources: &[ModuleSource]| {
            gil::attach(|py| {
                let pinned = adopt_path(py, &import_spec.path, is_local)
                    .and_then(|()| pin(py, sources, scratch));
                pinned.map(|name| name.unwrap_or_else(|| import_spec.module.clone())).map_err(
                    |cause| to_error(py, ErrorKind::Interpreter, "starting a worker", None, &cause),
                )
            })
        };
        // It ends when the socket fails, so there is no peer to report the error to.
        let _ = remote::serve(runtime, socket, shared, prepare);
        Ok(())
    })
}

/// Has this worker run the same source as the others. Returns the name to import, if the file will not do.
fn pin(py: Python, sources: &[ModuleSource], scratch: Option<String>) -> PyResult<Option<String>> {
    let sources: Vec<_> = sources
        .iter()
        .map(|(name, file, text)| (name, file.as_os_str(), PyBytes::new(py, text)))
        .collect();
    import::imports(py)?.call_method1("pin", (sources, scratch))?.extract()
}

/// Lets the class import what it could in the pipeline's process. Another machine's own packages come first.
fn adopt_path(py: Python, theirs: &[PathBuf], is_local: bool) -> PyResult<()> {
    let path: Bound<PyList> = py.import("sys")?.getattr("path")?.cast_into()?;
    let ours: Vec<PathBuf> = path.extract()?;
    let (first, last) = if is_local { (theirs, &ours[..]) } else { (&ours[..], theirs) };
    let merged = first.iter().chain(last.iter().filter(|folder| !first.contains(folder)));
    let merged: Vec<_> = merged.map(|folder| folder.as_os_str()).collect();
    path.set_slice(0, path.len(), PyList::new(py, merged)?.as_any())
}
