//! A Python process that exchanges lines of JSON, under a time limit.

use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::FileExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{self, Command, Stdio};
use std::time::{Duration, Instant};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Environment;

/// Set in a child's environment, so that nothing it starts scans in turn.
pub(crate) const MARK: &str = "PYML_SCANNING";

/// Runs the script that it is given.
const RUNNER: &str = include_str!("child.py");

/// How often to look whether a silent child has died.
const POLL: Duration = Duration::from_millis(20);

/// Dropping it ends the process, and those that it started.
/// The error for one that hangs is of the kind `TimedOut`.
pub(crate) struct Child {
    process: process::Child,
    /// A socket in the place of stdin, so that printing cannot disturb it.
    channel: BufReader<UnixStream>,
    stderr: Option<File>,
    limit: Duration,
    deadline: Instant,
}

impl Child {
    pub(crate) fn start(
        environment: &Environment,
        python: &Path,
        script: &str,
    ) -> io::Result<Self> {
        Self::spawn(environment, python, script).map_err(cannot_run)
    }

    fn spawn(environment: &Environment, python: &Path, script: &str) -> io::Result<Self> {
        let limit = environment.time_limit;
        let (ours, theirs) = UnixStream::pair()?;
        ours.set_read_timeout(Some(POLL))?;
        ours.set_write_timeout(Some(limit))?;
        let stderr = tempfile::tempfile().ok();
        let process = Command::new(python)
            .args(["-B", "-c", RUNNER, script])
            .arg(limit.as_secs().to_string())
            .current_dir(&environment.current_dir)
            .env_clear()
            .envs(&environment.variables)
            .envs([(MARK, "1"), ("PYTHONSAFEPATH", "1"), ("GST_REGISTRY_DISABLE", "yes")])
            .stdin(OwnedFd::from(theirs))
            .stdout(Stdio::null())
            .stderr(match &stderr {
                Some(file) => file.try_clone()?.into(),
                None => Stdio::null(),
            })
            .process_group(0)
            .spawn()?;
        let deadline = Instant::now() + limit;
        Ok(Self { process, channel: BufReader::new(ours), stderr, limit, deadline })
    }

    /// Sends a request, and gives the child the whole time limit again.
    pub(crate) fn send(&mut self, request: &impl Serialize) -> io::Result<()> {
        let mut line = serde_json::to_vec(request).map_err(cannot_run)?;
        line.push(b'\n');
        self.deadline = Instant::now() + self.limit;
        self.channel.get_ref().write_all(&line).map_err(|_| self.exit_error())
    }

    pub(crate) fn receive<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        let mut line = Vec::new();
        while Instant::now() < self.deadline {
            // Asked first, so that what it wrote before it died is still read.
            let is_alive = matches!(self.process.try_wait(), Ok(None));
            match self.channel.read_until(b'\n', &mut line) {
                Ok(_) if line.ends_with(b"\n") => {
                    return serde_json::from_slice(&line).map_err(|cause| {
                        io::Error::other(format!("Python's answer cannot be read: {cause}"))
                    });
                }
                Err(error) if error.kind() == ErrorKind::WouldBlock && is_alive => {}
                _ => return Err(self.exit_error()),
            }
        }
        Err(self.timeout_error())
    }

    fn timeout_error(&self) -> io::Error {
        io::Error::new(
            ErrorKind::TimedOut,
            format!("Python did not finish within {:?}", self.limit),
        )
    }

    /// How the process ended, once its channel has closed.
    fn exit_error(&mut self) -> io::Error {
        while matches!(self.process.try_wait(), Ok(None)) {
            if Instant::now() >= self.deadline {
                return self.timeout_error();
            }
            std::thread::sleep(POLL);
        }
        let status = self.process.wait().map(|status| format!(" ({status})"));
        let said = self.last_stderr_line().map(|line| format!(": {line}"));
        let (status, said) = (status.unwrap_or_default(), said.unwrap_or_default());
        io::Error::other(format!("Python ended{status}{said}"))
    }

    /// The last line of its stderr.
    fn last_stderr_line(&self) -> Option<String> {
        let (file, mut tail) = (self.stderr.as_ref()?, [0; 1024]);
        let start = file.metadata().ok()?.len().saturating_sub(tail.len() as u64);
        let length = file.read_at(&mut tail, start).ok()?;
        Some(String::from_utf8_lossy(&tail[..length]).trim().lines().last()?.into())
    }
}

fn cannot_run(cause: impl std::error::Error) -> io::Error {
    io::Error::other(format!("cannot run Python: {cause}"))
}

impl Drop for Child {
    fn drop(&mut self) {
        // SAFETY: `killpg` touches no memory, and the group is the child's own.
        unsafe { libc::killpg(self.process.id() as libc::pid_t, libc::SIGKILL) };
        // It may have left the group. Both calls fail only if it is gone already.
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}
