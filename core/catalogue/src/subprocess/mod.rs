//! The queries that run Python in another process.

pub(crate) mod child;
pub(crate) mod probe;
pub(crate) mod site;
