//! g2g 0.12 calls a function that PipeWire has only from 1.1 on, so it does not link on Debian 12.
//! `.cargo/config.toml` declares the function.
//! Test: `test_the_registry_has[pipewiresrc]`.

use std::ffi::c_void;

/// Now, in nanoseconds of the monotonic clock, which every stream's times are in.
#[unsafe(no_mangle)]
extern "C" fn pw_stream_get_nsec(_stream: *mut c_void) -> u64 {
    let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the call only writes `now`, and this clock always exists.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut now) };
    now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64
}
