//! The classes that are elements under names of their own.
//!
//! A scan lists the files that may declare one (`search`), reads their source
//! without running it (`source`), and imports in another process only the
//! classes that source leaves in doubt (`subprocess`). `scan` joins the three.

mod cache;
mod class;
mod dependency;
mod entry;
mod environment;
pub mod installation;
mod interpreter;
mod names;
mod property;
mod scan;
mod search;
mod source;
pub mod stamp;
mod subprocess;

pub use crate::class::{
    BATCH_HOOK, ClassReader, ClassSpec, Convention, Description, G2gHook, OBJECTS_HOOK,
    PROCESS_HOOK, PYML_HOOKS, Role, SOURCE_HOOK,
};
pub use crate::dependency::Dependency;
pub use crate::entry::{Entry, Problem};
pub use crate::environment::{Environment, VARIABLES};
pub use crate::interpreter::{Embedding, Interpreter, locate};
pub use crate::names::{
    BACKEND_VARIABLES, CLAIM_TRACER, GENERIC_HOSTS, LIVE_PACER, MODELPIPE_PREFIXES, SIGTERM_TRACER,
    has_modelpipe_prefix,
};
pub use crate::property::{Choice, Kind, PropertySpec, Value, parse_bool};
pub use crate::scan::{Catalogue, folders, site_packages};
