//! Caps negotiation, and the streams that it agrees on.

pub(crate) mod batch;
pub(crate) mod negotiation;
pub(crate) mod stream;
