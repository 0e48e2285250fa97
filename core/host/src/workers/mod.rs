//! Instances and the threads that call them.
//!
//! A [`slot`] holds one instance, in this process or in another. A [`pool`] has a thread and a slot
//! for each worker. A worker records each frame's results on its [`job`], for the driver to deliver.

pub(crate) mod call;
pub(crate) mod job;
mod lanes;
pub(crate) mod pace;
pub(crate) mod pool;
mod queue;
mod retry;
pub(crate) mod slot;
