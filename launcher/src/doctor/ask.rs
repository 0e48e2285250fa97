//! Runs a program that may be broken, under a time limit.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::process::{Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

/// Enough for GStreamer to scan all of its plugins on a slow machine.
const TIME_LIMIT: Duration = Duration::from_secs(120);

/// What the program printed, or else why it failed.
pub(super) fn ask(command: &mut Command) -> Result<String, String> {
    run(command).map_err(|cause| format!("{}: {cause}", command.get_program().display()))?
}

fn run(command: &mut Command) -> io::Result<Result<String, String>> {
    let (stdout, stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
    command.stdin(Stdio::null()).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
    let (mut child, start) = (command.spawn()?, Instant::now());
    let status = loop {
        if let Some(status) = child.try_wait()? {
            break status;
        }
        if start.elapsed() > TIME_LIMIT {
            child.kill()?;
            child.wait()?;
            return Err(io::ErrorKind::TimedOut.into());
        }
        thread::sleep(Duration::from_millis(5));
    };
    Ok(match status.success() {
        true => Ok(text(stdout)?),
        false => Err(format!("{} ({status})", text(stderr)?).trim().into()),
    })
}

fn text(mut file: File) -> io::Result<String> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).trim().into())
}
