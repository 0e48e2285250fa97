//! Messages for g2g's errors, which have none of their own.

use std::io;

use g2g_core::{G2gError, HardwareError};

const MISMATCH: &str = "two linked elements have no caps in common, or one was given data that it \
    cannot take; put a converter between them, such as videoconvert or audioconvert, \
    and check that a file has each stream that the pipeline names";

pub(crate) fn in_words(error: &G2gError) -> String {
    let words = match error {
        G2gError::Hardware(cause) => return hardware(cause),
        G2gError::PortCountMismatch { ports, streams } => {
            return format!("a demuxer has {ports} branches for {streams} streams");
        }
        G2gError::CapsMismatch => MISMATCH,
        G2gError::NotConfigured => "an element lacks a property or the caps that it needs to start",
        G2gError::FixationFailed => "nothing settles a link's caps; add a caps filter",
        G2gError::PoolExhausted => "an element has run out of buffers",
        G2gError::UnsupportedDomain => "an element was given a kind of memory that it cannot read",
        G2gError::AllocationConflict => "two elements ask for different kinds of memory",
        G2gError::Shutdown => "an element stopped before the stream ended",
        G2gError::InputRefused => "an element refused an input",
        G2gError::Timeout => "an element gave up waiting",
        G2gError::SeekRefused => "the source cannot seek",
        G2gError::Network(_) => "a network connection failed",
        G2gError::RtspStream => "the RTSP stream failed",
        G2gError::FileNotFound => "a file does not exist",
        G2gError::WindowClosed => "the window was closed",
        other => return format!("g2g reports {other:?}"),
    };
    words.into()
}

fn hardware(cause: &HardwareError) -> String {
    let system = |code: &i32| io::Error::from_raw_os_error(code.abs());
    match cause {
        HardwareError::Io(0) => "reading or writing failed".into(),
        HardwareError::Io(code) => format!("reading or writing failed: {}", system(code)),
        HardwareError::V4l2(code) => format!("the camera failed: {}", system(code)),
        HardwareError::Cuda(code) => format!("CUDA failed with code {code}"),
        HardwareError::PulseAudio(code) => format!("PulseAudio failed with code {code}"),
        HardwareError::PipeWire(code) => format!("PipeWire failed with code {code}"),
        HardwareError::LibraryNotFound(name) => format!("the library {name} is not installed"),
        HardwareError::MissingCodec(name) => format!("the codec {name} is not installed"),
        HardwareError::Other => "a device, a display or a codec failed".into(),
        other => format!("a device or a service failed, and g2g reports {other:?}"),
    }
}
