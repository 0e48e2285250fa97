//! g2g 0.12 reads every input of a muxer as fast as it can, so a fast one would fill memory
//! beside a slow one. The aggregator pauses when an input is far ahead.
//!
//! Test: `test_a_fast_input_does_not_fill_memory_beside_a_slow_one` in tests/g2g/test_runners.py.

use std::time::Duration;

/// How many frames an input may be ahead before it is slowed down.
const FREE_LEAD: usize = 8;
const LONGEST_PAUSE: Duration = Duration::from_millis(500);

/// How long to wait before taking more, when so many frames of an input wait for their round.
pub(crate) fn pause(waiting: usize) -> Duration {
    let excess = waiting.saturating_sub(FREE_LEAD) as u64;
    Duration::from_micros(excess.saturating_pow(3)).min(LONGEST_PAUSE)
}
