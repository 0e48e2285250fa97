//! Makes room in the branches that run beside an element that holds frames.
//!
//! A muxer or a compositor takes nothing from such a branch until the held frames come. If its queue
//! filled up first, the `tee` or the demuxer would block, and they would never come.

use std::collections::HashSet;
use std::time::Duration;

use gst::glib::WeakRef;
use gst::prelude::*;
use parking_lot::Mutex;

use crate::log::CAT;
use crate::topology::{downstream, internal_links, upstream};

const LIMITS: [&str; 4] = ["max-size-time", "max-size-buffers", "max-size-bytes", "leaky"];
/// What a `queue` takes by default, beside a second of time.
const DEFAULT_BUFFERS: u32 = 200;

/// The time that each element has added to each queue.
static SHARES: Mutex<Vec<Share>> = Mutex::new(Vec::new());

struct Share {
    queue: WeakRef<gst::Element>,
    holder: WeakRef<gst::Element>,
    time: Duration,
}

/// Adds `time` to the first queue of each such branch, unless that has been given limits.
pub(super) fn enlarge(element: &gst::Element, time: Duration) {
    for queue in element.sink_pads().iter().flat_map(first_queues) {
        let mut shares = SHARES.lock();
        shares.retain(|share| share.queue.upgrade().is_some());
        if !shares.iter().any(|share| share.queue == queue) && !has_default_limits(&queue) {
            continue;
        }
        shares.retain(|share| !(share.queue == queue && share.holder == *element));
        shares.push(Share { queue: queue.downgrade(), holder: element.downgrade(), time });
        let added = shares.iter().filter(|share| share.queue == queue).map(|share| share.time);
        let total = Duration::from_secs(1) + added.sum();
        let nanoseconds = total.as_nanos() as u64;
        if queue.property::<u64>("max-size-time") < nanoseconds {
            gst::info!(CAT, obj = element, "letting {} take {total:?}", queue.name());
            queue.set_property("max-size-time", nanoseconds);
            queue.set_property(
                "max-size-buffers",
                DEFAULT_BUFFERS * total.as_secs_f32().ceil() as u32,
            );
            queue.set_property("max-size-bytes", 0_u32);
        }
    }
}

fn has_default_limits(queue: &gst::Element) -> bool {
    let is_default = |name: &&str| {
        let default = queue.find_property(name).map(|spec| spec.default_value().clone());
        default
            .is_some_and(|it| it.compare(&queue.property_value(name)).is_some_and(|it| it.is_eq()))
    };
    LIMITS.iter().all(is_default)
}

/// Of the branches that leave the way to the pad `sink`.
fn first_queues(sink: &gst::Pad) -> Vec<gst::Element> {
    let mut pads = upstream(sink);
    let own = pads.iter().chain([sink]).cloned().chain(downstream(sink));
    let (mut seen, mut queues) = (HashSet::<gst::Pad>::from_iter(own), Vec::new());
    let is_queue =
        |it: &gst::Element| it.factory().is_some_and(|factory| factory.name() == "queue");
    while let Some(pad) = pads.pop() {
        let next = internal_links(&pad).filter_map(|src| src.peer());
        for next in next.filter(|next| seen.insert(next.clone())) {
            match next.parent_element().filter(is_queue) {
                Some(queue) => queues.push(queue),
                None => pads.push(next),
            }
        }
    }
    queues
}
