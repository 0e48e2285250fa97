//! A worker on this machine: a Python process that shares three files of memory with this one.
//!
//! The files have no name, and the process ends with this one. So
//! nothing is left behind, however the pipeline ends.

use std::os::fd::AsFd;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command};
use std::sync::{Arc, Once};
use std::time::{Duration, Instant};
use std::{io, thread};

use parking_lot::Mutex;
use pyml_media::{Owner, Result, error};
use rustix::process::{self as os, Pid, Signal, WaitId, WaitIdOptions};

use super::arena::Arena;
use super::control::{ControlSocket, shared_channel};
use super::{Peer, Worker};
use crate::Plan;
use crate::runtime::{Interrupter, stack_signal};

/// Its input is the channel, on which the three files and the control socket come first.
const PROGRAM: &str = "\
import os, socket
channel = socket.socket(fileno=os.dup(0))
with open(os.devnull) as nothing: os.dup2(nothing.fileno(), 0)
_, shared, _, _ = socket.recv_fds(channel, 1, 4)
pyml._native.serve(channel.detach(), tuple(shared))";

const THREADS: &str = "OMP_NUM_THREADS";

/// How long an element that stops waits for a worker's threads and exit handlers.
const EXIT_TIMEOUT: Duration = Duration::from_secs(10);
const STEP: Duration = Duration::from_millis(2);

/// The child is reaped only when this is dropped, so its number cannot come to mean another process.
struct Process {
    child: Child,
    pid: Pid,
    held: Mutex<Vec<Owner>>,
}

pub(super) fn launch(plan: &Plan) -> Result<Worker> {
    let mut command = super::python(PROGRAM)?;
    // Each worker's torch or numpy would otherwise spin a thread on every core.
    if plan.workers > 1 && std::env::var_os(THREADS).is_none() {
        let cores = thread::available_parallelism().map_or(1, usize::from);
        command.env(THREADS, (cores / plan.workers).max(1).to_string());
    }
    let python = command.get_program().to_owned();
    spawn(command).map_err(|cause| {
        error!(Interpreter, "cannot start {} as a worker: {cause}", python.display())
    })
}

fn spawn(mut command: Command) -> io::Result<Worker> {
    let (mut channel, [theirs, frames, results]) = shared_channel()?;
    let (control, their_control) = ControlSocket::new()?;
    let arena = Arena::get()?;
    channel.sender.hand_over(&[
        frames.as_fd(),
        results.as_fd(),
        arena.descriptor(),
        their_control.as_fd(),
    ])?;
    let child = command.stdin(theirs).spawn()?;
    let peer = Arc::new(Process { pid: Pid::from_child(&child), child, held: Mutex::default() });
    let watched = peer.clone();
    channel.watch(move || watched.is_alive())?;
    Ok(Worker { channel, arena: Some(arena), peer, control: Some(control.into()), is_lane: false })
}

impl Process {
    /// How it ended, or `None` if it has not within `limit`.
    fn wait(&self, limit: Duration) -> Option<String> {
        let deadline = Instant::now() + limit;
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        loop {
            match os::waitid(WaitId::Pid(self.pid), options) {
                Ok(None) if Instant::now() >= deadline => return None,
                Ok(None) => thread::sleep(STEP),
                Ok(Some(status)) => {
                    let raw =
                        status.terminating_signal().or(status.exit_status().map(|code| code << 8));
                    return Some(format!(
                        "ended with {}",
                        std::process::ExitStatus::from_raw(raw?)
                    ));
                }
                // The application reaps children itself.
                Err(_) => return Some("ended".into()),
            }
        }
    }

    /// With any processes that it started.
    fn kill(&self) {
        // It fails only if none of them is left.
        let _ = os::kill_process_group(self.pid, Signal::KILL);
    }
}

impl Interrupter for Process {
    fn print_stack(&self, _: libc::pthread_t) {
        let pid = self.pid.as_raw_pid();
        // SAFETY: the call touches no memory. The hooks run on the process's first thread.
        unsafe { libc::syscall(libc::SYS_tgkill, pid, pid, stack_signal()) };
    }

    fn interrupt(&self, _: libc::pthread_t, is_stuck: &dyn Fn() -> bool) {
        if is_stuck() {
            self.kill();
        }
    }
}

impl Peer for Process {
    fn is_alive(&self) -> bool {
        self.wait(Duration::ZERO).is_none()
    }

    fn ending(&self) -> String {
        let ending = self.wait(EXIT_TIMEOUT).unwrap_or_else(|| "closed its socket".into());
        // What is left of it could still write to the frames of its last call.
        self.kill();
        ending
    }

    fn hold(&self, memory: Owner) {
        self.held.lock().push(memory);
    }

    fn shut_down(self: Arc<Self>) {
        if self.wait(EXIT_TIMEOUT).is_some() {
            return self.kill();
        }
        static REGISTER: Once = Once::new();
        // SAFETY: this library stays loaded.
        REGISTER.call_once(|| _ = unsafe { libc::atexit(wait_for_lingering) });
        let mut lingering = LINGERING.lock();
        lingering.extract_if(.., |worker| !worker.is_alive()).for_each(|worker| worker.kill());
        lingering.push(self);
    }
}

/// Workers that have stopped, but whose class has threads that still run.
static LINGERING: Mutex<Vec<Arc<Process>>> = Mutex::new(Vec::new());

/// The program waits for those threads as it exits, as it does for its own.
extern "C" fn wait_for_lingering() {
    for worker in std::mem::take(&mut *LINGERING.lock()) {
        if worker.is_alive() {
            eprintln!("pyml: waiting for the threads of a worker, process {}", worker.child.id());
        }
        while worker.wait(EXIT_TIMEOUT).is_none() {}
        worker.kill();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // Both fail only if it is gone already.
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
