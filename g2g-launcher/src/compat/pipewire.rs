//! g2g 0.12 calls a function that PipeWire has only from 1.1 on, so it does not link on Debian 12.
//! `.cargo/config.toml` declares the function.
//! Test: `test_the_registry_has[pipewiresrc]`.

use std::ffi::c_void;

use pyml_host::{Clock, SystemClock};

/// Now, in nanoseconds of the monotonic clock, which every stream's times are in.
#[unsafe(no_mangle)]
extern "C" fn pw_stream_get_nsec(_stream: *mut c_void) -> u64 {
    SystemClock.now()
}
