//! Reads the headers of media files, for the backends' work-arounds.

pub mod matroska;
pub mod mp4;
pub mod mp4_rotation;
