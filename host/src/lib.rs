//! The half of the hosting core that needs no Python symbols.

mod class;
mod error;
mod interpreter;
mod property;

pub use class::{ClassSpec, Convention, Description, Role};
pub use error::{Error, ErrorKind, Result};
pub use interpreter::{Embedding, Interpreter};
pub use property::{Choice, Kind, PropertySpec, Value, parse_bool};
