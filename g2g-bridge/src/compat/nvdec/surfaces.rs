//! g2g 0.12's `nvdec` fails, and does not wait, once 20 of its frames are held downstream. It
//! takes no request for more, so an element that holds many works on copies.
//!
//! Test: `test_workers_hold_copies_and_not_a_decoders_surfaces` in tests/cuda/test_g2g.py.

/// As many as one worker with no batches holds of a live stream. Each link holds a few more.
const MOST_HELD: usize = 4;

pub(crate) fn would_run_out(depth: usize) -> bool {
    depth > MOST_HELD
}
