//! Counts what an element's hooks do, cheaply enough to be always on.

pub mod display;
mod streams;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use pyml_catalogue::Value;

use self::display::Work;
use self::streams::{StreamCounts, Streams};
use crate::runtime::{Field, Message};

/// Each doubling of a call's time has 2 to this power of buckets, so a percentile is within 4%.
const FINE_BITS: u32 = 4;
/// Calls of more than 2 to this power of nanoseconds, which is 18 minutes, count as that long.
const LONGEST_BITS: u32 = 40;
const BUCKETS: usize = ((LONGEST_BITS - FINE_BITS + 1) << FINE_BITS) as usize;

pub struct Stats {
    frames: AtomicU64,
    drops: AtomicU64,
    skips: AtomicU64,
    errors: AtomicU64,
    pub(crate) copies: Arc<AtomicU64>,
    nanoseconds: AtomicU64,
    pub(crate) streams: Streams,
    /// How many calls took each length of time.
    calls: [AtomicU64; BUCKETS],
}

impl Default for Stats {
    fn default() -> Self {
        let [frames, drops, skips, errors, nanoseconds] = Default::default();
        let calls = std::array::from_fn(|_| AtomicU64::new(0));
        Self {
            frames,
            drops,
            skips,
            errors,
            copies: Arc::default(),
            nanoseconds,
            streams: Streams::default(),
            calls,
        }
    }
}

fn bucket_of(nanoseconds: u64) -> usize {
    let nanoseconds = nanoseconds.min((1 << LONGEST_BITS) - 1);
    let shift = nanoseconds.max(1).ilog2().saturating_sub(FINE_BITS);
    ((u64::from(shift) << FINE_BITS) + (nanoseconds >> shift)) as usize
}

fn middle_of(bucket: usize) -> u64 {
    let shift = (bucket as u64 >> FINE_BITS).saturating_sub(1);
    ((bucket as u64 - (shift << FINE_BITS)) << shift) + (1 << shift) / 2
}

impl Stats {
    pub(crate) fn reset(&self) {
        let sums =
            [&self.frames, &self.drops, &self.skips, &self.errors, &self.copies, &self.nanoseconds];
        sums.into_iter().chain(&self.calls).for_each(|count| count.store(0, Relaxed));
        self.streams.clear();
    }

    pub(crate) fn count_call(&self, frames: usize, nanoseconds: u64) {
        self.frames.fetch_add(frames as u64, Relaxed);
        self.nanoseconds.fetch_add(nanoseconds, Relaxed);
        self.calls[bucket_of(nanoseconds)].fetch_add(1, Relaxed);
    }

    /// For a frame that was not pushed: the class dropped it, it failed, it was late, or the class was busy.
    pub(crate) fn count_drop(&self, stream: usize) {
        self.streams.count_drop(stream);
        self.drops.fetch_add(1, Relaxed);
    }

    /// For a frame that was pushed although the class did not see it.
    pub(crate) fn count_skip(&self) {
        self.skips.fetch_add(1, Relaxed);
    }

    pub(crate) fn count_error(&self) {
        self.errors.fetch_add(1, Relaxed);
    }

    pub(crate) fn work(&self) -> Work {
        let time = Duration::from_nanos(self.nanoseconds.load(Relaxed));
        Work { frames: self.frames.load(Relaxed), time }
    }

    pub(crate) fn drops(&self) -> u64 {
        self.drops.load(Relaxed)
    }

    pub(crate) fn copies(&self) -> u64 {
        self.copies.load(Relaxed)
    }

    fn calls(&self) -> u64 {
        self.calls.iter().map(|count| count.load(Relaxed)).sum()
    }

    /// The time, in nanoseconds, that this percentage of the calls kept within.
    pub(crate) fn percentile(&self, percent: u64) -> u64 {
        let (wanted, mut seen) = ((self.calls() * percent).div_ceil(100), 0);
        let reached = self.calls.iter().position(|count| {
            seen += count.load(Relaxed);
            seen >= wanted
        });
        middle_of(reached.unwrap_or(0))
    }

    /// The delay of a lone stream that is worked on inline is its hook's time.
    fn each_stream(&self) -> BTreeMap<usize, StreamCounts> {
        let (mut all, Work { frames, time }) = (self.streams.all(), self.work());
        if all.is_empty() && frames > 0 {
            let (total_delay, longest_delay) = (time.as_nanos() as u64, self.percentile(100));
            all.insert(0, StreamCounts { frames, drops: self.drops(), total_delay, longest_delay });
        }
        all
    }

    /// The value of `hook-stats`.
    pub fn report(&self) -> Message {
        let count = |count: u64| Value::Int(count as i64);
        let time = |nanoseconds: u64| Value::Float(nanoseconds as f64 / 1e6);
        let fields = [
            ("calls", count(self.calls())),
            ("frames", count(self.frames.load(Relaxed))),
            ("drops", count(self.drops())),
            ("skips", count(self.skips.load(Relaxed))),
            ("errors", count(self.errors.load(Relaxed))),
            ("copies", count(self.copies())),
            ("total-ms", time(self.nanoseconds.load(Relaxed))),
            ("p50-ms", time(self.percentile(50))),
            ("p95-ms", time(self.percentile(95))),
            ("p99-ms", time(self.percentile(99))),
        ];
        let field = |(name, value): (&str, Value)| (name.into(), Field::Value(value));
        let stream = |(index, counts): (usize, StreamCounts)| {
            let fields = [
                ("stream", count(index as u64)),
                ("frames", count(counts.frames)),
                ("drops", count(counts.drops)),
                ("delay-ms", time(counts.mean_delay())),
                ("max-delay-ms", time(counts.longest_delay)),
            ];
            Field::Map(fields.map(field).into())
        };
        let streams = Field::List(self.each_stream().into_iter().map(stream).collect());
        let fields = fields.into_iter().map(field).chain([("streams".into(), streams)]).collect();
        Message { name: "hook-stats".into(), fields }
    }
}

impl fmt::Display for Stats {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (frames, calls, drops) = (self.frames.load(Relaxed), self.calls(), self.drops());
        write!(f, "{frames} frames in {calls} calls, {drops} dropped")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_percentile_is_close_at_every_scale() {
        for unit in [1, 30, 1_000, 777_777, 1_000_000_000] {
            let stats = Stats::default();
            (1..=100).for_each(|step| stats.count_call(1, step * unit));
            for percent in [50, 95, 99] {
                let ratio = stats.percentile(percent) as f64 / (percent * unit) as f64;
                assert!((0.96..1.04).contains(&ratio), "{unit} {percent} {ratio}");
            }
        }
        Stats::default().count_call(1, u64::MAX);
    }
}
