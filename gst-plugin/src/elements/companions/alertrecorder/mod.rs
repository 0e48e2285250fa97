//! `alertrecorder`: writes a clip around each alert, and passes every frame on as it is.
//!
//! `history` holds the seconds before an alert. Each `clip` is encoded on a thread of its
//! own (`encoder`), into a file that did not exist before (`location`).

mod clip;
mod encoder;
mod history;
mod imp;
mod location;
mod recording;

pub(super) use self::imp::Element;
