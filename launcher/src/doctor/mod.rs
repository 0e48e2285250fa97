//! `--doctor`: what pipelines would run on, and how to fix what is wrong with it.

mod ask;
mod elements;
mod g2g;
mod gstreamer;
mod python;
mod report;
mod shadow;

use std::path::Path;
use std::process::Command;
use std::{env, fs, io};

use pyml_catalogue::installation;
use pyml_media::cuda;

use self::ask::ask;
pub(crate) use self::report::Report;
use self::report::{REINSTALL, Scope};
use crate::arguments::Backend;

/// A source that needs all that a class does: libpython, the runtime library and numpy.
const TRIAL: &str = "\
import numpy, pyml
class Trial(pyml.Source):
    OUTPUT_CAPS = 'video/x-raw,format=RGBA,width=2,height=2,framerate=30/1'
    def frames(self):
        yield numpy.zeros((2, 2, 4), 'uint8')
";

pub(crate) fn examine() -> io::Result<Report> {
    let scratch = tempfile::tempdir()?;
    let mut report = Report::default();
    let version = env!("CARGO_PKG_VERSION");
    report.found("pyml", format!("{version} in {}", installation::package().display()));
    shadow::check(&mut report);
    let python = python::check(&mut report);
    elements::check(&mut report, python.as_ref());
    report.found("CUDA", cuda::describe_driver().unwrap_or_else(|why| format!("none. {why}")));
    gstreamer::check(&mut report, scratch.path());
    try_pipeline(&mut report, Backend::Gst, scratch.path())?;
    g2g::check(&mut report);
    try_pipeline(&mut report, Backend::G2g, scratch.path())?;
    Ok(report)
}

/// Finds the faults that no other check knows of.
fn try_pipeline(report: &mut Report, backend: Backend, scratch: &Path) -> io::Result<()> {
    if !report.can_run(backend) {
        return Ok(());
    }
    let (file, mut module) = (scratch.join("trial.py"), std::ffi::OsString::from("module="));
    fs::write(&file, TRIAL)?;
    module.push(file);
    let mut launch = Command::new(env::current_exe()?);
    launch.args(["--backend", backend.name(), "-q", "pysrc"]).arg(module).args(["!", "fakesink"]);
    if let Err(said) = ask(&mut launch) {
        // The first line is the launcher's echo of the command.
        let cause = said.split_once('\n').map_or(&*said, |(_, cause)| cause);
        report.fault(
            Scope::Backend(backend),
            format!("a trial pipeline fails:\n{cause}"),
            REINSTALL,
        );
    }
    Ok(())
}
