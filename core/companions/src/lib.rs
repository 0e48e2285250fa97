//! The elements that complete an analytics pipeline: overlay, records, alerts, clips, digest and index.
//!
//! Each is a class written in Rust, which a backend hosts as it does a Python class. It lists
//! [`entries`] beside its catalogue's, makes every host with [`new_host`], and lends a [`ClipEncoder`].

pub mod alerts;
pub mod camera;
mod class;
mod companion;
mod compat;
mod digest;
mod index;
mod motion;
mod overlay;
mod paint;
mod passwords;
mod recorder;
pub mod records;
mod table;
mod track;
mod zones;

pub use companion::{ClipEncoder, ClipFrame, KeptImage};
pub use passwords::without_passwords;
pub use table::{CAMERA, STREAM_DEMUX, STREAM_MUX, entries, entry, names_of, new_host, stems};
