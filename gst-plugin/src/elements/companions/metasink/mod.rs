//! `metasink`: each buffer's analytics or text as a line of JSON, and as a bus message.

mod backlog;
mod imp;

pub(super) use self::imp::Element;
