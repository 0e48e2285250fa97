//! Work-arounds for faults of other programs, one to a file.

pub(crate) mod python_daemon_threads;
pub(crate) mod python_main_thread;
pub(crate) mod python_sigint;
