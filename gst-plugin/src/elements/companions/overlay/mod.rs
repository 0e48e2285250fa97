//! `overlay`: draws on each frame what has been found in it.

mod annotations;
mod imp;
mod render;
mod scene;
mod trails;

pub(super) use self::imp::Element;
