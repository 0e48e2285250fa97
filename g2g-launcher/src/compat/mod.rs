//! Work-arounds for faults in other programs, one to a file.

#[cfg(feature = "desktop")]
pub(crate) mod ffmpeg_log;
#[cfg(feature = "desktop")]
mod pipewire;
pub(crate) mod spin_lock;
pub(crate) mod wayland_display;
pub(crate) mod webhook_secrets;
