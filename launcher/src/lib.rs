//! Runs one gst-launch pipeline on GStreamer or on glass2glass, or respells it for the latter.

mod arguments;
mod command;
mod doctor;
mod failure;
mod g2g;
mod gst;
mod installed;
mod list;
mod program;
mod words;

pub use g2g::{respell_for_g2g, respell_line_for_g2g};
pub use program::run_program;
