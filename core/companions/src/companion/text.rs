//! Reads a buffer of text.

use pyml_media::{Frame, Result};

/// Calls `read` with the frame's bytes. Those that are not UTF-8 are replaced.
pub(crate) fn with_text<T>(frame: &Frame, read: impl FnOnce(&str) -> T) -> Result<T> {
    assert!(frame.format.video().is_none(), "text is not video");
    let view = frame.buffer.map(false)?;
    // SAFETY: anything but raw video is one run of system memory, mapped as long as the frame lives.
    let bytes = unsafe { std::slice::from_raw_parts(view.address() as *const u8, view.bytes()) };
    Ok(read(&String::from_utf8_lossy(bytes)))
}
