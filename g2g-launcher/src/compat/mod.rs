//! Work-arounds for faults in other programs, one to a file.

pub(crate) mod decoder_colours;
pub(crate) mod demuxer_gate;
#[cfg(feature = "desktop")]
pub(crate) mod ffmpeg_log;
mod guessed_codec;
pub(crate) mod logged_secrets;
#[cfg(feature = "desktop")]
mod pipewire;
pub(crate) mod spin_lock;
#[cfg(feature = "desktop")]
mod vp8_threads;
pub(crate) mod wayland_display;
