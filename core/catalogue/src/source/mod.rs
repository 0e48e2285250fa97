//! Reads element classes from their source, without running it.
//!
//! A file is parsed (`parse`), and each name in it is bound to a piece of its syntax tree
//! (`scope`). That is evaluated only when it is needed (`eval`, `mro`), so most imports are
//! never followed. `elements` picks the classes, and makes a [`Draft`] of each.

mod draft;
mod elements;
mod eval;
mod modelpipe;
mod mro;
mod parse;
mod properties;
mod reader;
mod scope;

pub(super) use self::draft::Draft;
pub(super) use self::elements::Unreadable;
pub(super) use self::parse::STACK_SIZE;
pub(super) use self::reader::SourceReader;
