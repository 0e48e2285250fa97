//! Work-arounds for g2g's network sources.

pub(crate) mod http_content;
pub(crate) mod source_errors;
