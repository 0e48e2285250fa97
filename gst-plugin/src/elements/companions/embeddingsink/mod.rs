//! `embeddingsink`: keeps each buffer's embedding in an index that ModelPipe searches.

mod embedding;
mod imp;
mod index;

pub(super) use self::imp::Element;
