//! Puts what g2g measures of each element in the display of `--stats`.

use std::time::Duration;

use g2g_core::runtime::Observer;
use pyml_host::stats::display::{self, Work};

pub(crate) fn post(observer: &Observer) {
    for element in observer.snapshot().nodes.into_iter().filter_map(|node| node.latency) {
        let (frames, each) = (element.proc.count, element.proc.mean_ns);
        let time = Duration::from_nanos(frames.saturating_mul(each));
        display::measure(&element.name, |work| *work = Work { frames, time });
    }
}
