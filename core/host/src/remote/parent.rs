//! Ends a worker with its pipeline's process.

use std::time::Duration;
use std::{io, thread};

use rustix::process::{
    Pid, Signal, getppid, kill_current_process_group, set_parent_process_death_signal,
};

const POLL: Duration = Duration::from_millis(100);

/// While it exists, the kernel kills this process when the thread that started it ends. The
/// class's own threads may outlast that one, so afterwards only the end of its process counts.
pub(super) struct ParentWatch(Option<Pid>);

impl ParentWatch {
    pub(super) fn new() -> io::Result<Self> {
        set_parent_process_death_signal(Some(Signal::KILL))?;
        Ok(Self(getppid()))
    }
}

impl Drop for ParentWatch {
    fn drop(&mut self) {
        let parent = self.0;
        let watch = move || {
            while getppid() == parent {
                thread::sleep(POLL);
            }
            kill_current_process_group(Signal::KILL)
        };
        if thread::Builder::new().spawn(watch).is_ok() {
            // It fails only for a signal that does not exist.
            let _ = set_parent_process_death_signal(None);
        }
    }
}
