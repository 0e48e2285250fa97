//! Work-arounds for faults in other programs, one to a file.

pub(crate) mod sqlite_locks;
