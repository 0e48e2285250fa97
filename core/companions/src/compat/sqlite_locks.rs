//! SQLite 3 takes POSIX locks, which belong to a process. So our copy and Python's do not see each
//! other's, and a search could undo a write under way. This has ours lock the open file instead.
//! Test: `test_a_search_in_the_same_process_holds_the_stream_back_and_loses_nothing`.

use std::collections::BTreeMap;
use std::ffi::{c_int, c_void};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::{Arc, Once, Weak};
use std::{io, ptr};

use parking_lot::Mutex;
use rusqlite::ffi;

/// Hold a file's mutex while using a connection to it. SQLite lets one connection release what
/// another took, which such locks do not allow, so no two may have any at once.
pub(crate) type FileMutex = Arc<Mutex<()>>;

/// Files are told apart as SQLite does it, so all the names of one share a mutex.
pub(crate) fn mutex(file: &Path) -> io::Result<FileMutex> {
    type Inode = (u64, u64);
    static MUTEXES: Mutex<BTreeMap<Inode, Weak<Mutex<()>>>> = Mutex::new(BTreeMap::new());
    let file = file.metadata()?;
    let mut mutexes = MUTEXES.lock();
    mutexes.retain(|_, mutex| mutex.strong_count() > 0);
    let known = mutexes.entry((file.dev(), file.ino())).or_default();
    let mutex = known.upgrade().unwrap_or_default();
    *known = Arc::downgrade(&mutex);
    Ok(mutex)
}

/// Call this before opening a connection.
pub(crate) fn install() {
    static INSTALL: Once = Once::new();
    // SAFETY: no connection is open yet, and SQLite calls `fcntl` with three arguments.
    INSTALL.call_once(|| unsafe {
        let system = ffi::sqlite3_vfs_find(ptr::null());
        let replace = (*system).xSetSystemCall.expect("SQLite has this on Linux");
        let ours = std::mem::transmute::<*const (), unsafe extern "C" fn()>(fcntl as *const ());
        replace(system, c"fcntl".as_ptr(), Some(ours));
    });
}

unsafe extern "C" fn fcntl(file: c_int, command: c_int, argument: *mut c_void) -> c_int {
    // SAFETY: the argument suits the command, and for these two it is a lock's description.
    unsafe {
        let command = match command {
            libc::F_SETLK => libc::F_OFD_SETLK,
            libc::F_GETLK => libc::F_OFD_GETLK,
            _ => return libc::fcntl(file, command, argument),
        };
        (*argument.cast::<libc::flock>()).l_pid = 0;
        libc::fcntl(file, command, argument)
    }
}
