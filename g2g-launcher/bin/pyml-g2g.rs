//! `pyml-g2g`. Its code is in the library that Python loads too, so that g2g is installed once.

use std::process::ExitCode;

use pyml_host::{application, loader};
use pyml_media::{Result, error};

fn run() -> Result<u8> {
    let library = loader::open(&application::g2g_library()?, libc::RTLD_LAZY)
        .map_err(application::g2g_load_error)?;
    // SAFETY: it is this C function in every version that has it.
    let main = unsafe { library.get::<extern "C" fn() -> u8>(b"pyml_g2g_main\0") };
    Ok(main.map_err(|cause| error!(Load, "{cause}"))?())
}

fn main() -> ExitCode {
    let status = run().inspect_err(|cause| eprintln!("pyml-g2g: {cause}"));
    status.map_or(ExitCode::FAILURE, ExitCode::from)
}
