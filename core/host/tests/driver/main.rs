//! The driver, with a fake class, a fake clock and a fake backend. No test needs Python, or sleeps.

mod batches;
mod busy;
mod failures;
mod fakes;
mod lateness;
mod order;
mod output_caps;
mod properties;
mod rounds;
mod skips;
mod streams;
