//! Carries out what the command line asks for.

use std::env;
use std::io::{self, Write};
use std::os::unix::ffi::OsStringExt;
use std::process::ExitCode;

use crate::arguments::{Backend, Request, USAGE};
use crate::failure::{self, Failure, refuse};
use crate::{doctor, g2g, gst, installed, list};

/// The whole of `pyml-launch`.
pub fn run_program() -> ExitCode {
    match Request::parse(env::args_os().skip(1)).and_then(serve) {
        Ok(()) => ExitCode::SUCCESS,
        Err(Failure { message, exit_status }) => {
            failure::say(&message);
            ExitCode::from(exit_status)
        }
    }
}

fn serve(request: Request) -> Result<(), Failure> {
    match request {
        Request::Help => print(USAGE),
        Request::List => print(list::describe(&installed::catalogue())),
        Request::Doctor(backend) => {
            let report =
                doctor::examine().map_err(|cause| format!("cannot make the checks: {cause}"))?;
            print(report.to_string())?;
            if !report.can_run(backend) {
                refuse!("the backend {} cannot run pipelines", backend.name());
            }
            Ok(())
        }
        Request::PluginPath => print(gst::plugin_folder().into_os_string().into_vec()),
        Request::Launch { backend, dry_run, words } => {
            let command = match backend {
                Backend::Gst => gst::command(words)?,
                Backend::G2g => g2g::command(words)?,
            };
            if dry_run {
                return print(command.to_shell());
            }
            // A failure to print the command must not stop the run.
            let _ = write_line(io::stderr(), command.announcement());
            Err(command.replace_this_process())
        }
    }
}

fn print(text: impl Into<Vec<u8>>) -> Result<(), Failure> {
    match write_line(io::stdout(), text.into()) {
        Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => {
            refuse!("cannot write to stdout: {cause}")
        }
        _ => Ok(()),
    }
}

fn write_line(mut stream: impl Write, mut text: Vec<u8>) -> io::Result<()> {
    text.push(b'\n');
    stream.write_all(&text)
}
