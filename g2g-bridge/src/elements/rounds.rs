//! Queues several inputs' frames, and makes rounds of those that belong together.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use g2g_core::{Frame, Segment};
use pyml_host::alignment::{self, Succession};
use pyml_media::Timing;

use super::base::station::Arrival;
use crate::caps::stream::StreamCaps;
use crate::compat::gap;
use crate::memory::input;

/// How long a round waits for a live input that is behind the others.
pub(crate) const PATIENCE: Duration = Duration::from_millis(50);
/// How many frames an input may be ahead before it is slowed down.
const FREE_LEAD: usize = 8;
const LONGEST_PAUSE: Duration = Duration::from_millis(500);

#[derive(Default)]
pub(crate) struct Lane {
    pub(crate) stream: Option<Arc<StreamCaps>>,
    pub(crate) segment: Option<Segment>,
    pub(crate) ended: bool,
    /// Whether the latest seek has reached this input.
    flushed: bool,
    /// Frames in running time, and when each came.
    queue: VecDeque<(Arrival, Instant)>,
}

impl Lane {
    fn head(&self) -> Option<Timing> {
        Some(input::timing(&self.queue.front()?.0.frame.timing))
    }

    /// The earliest that the next frame can be, if the input has reported a gap.
    fn after_gap(&self) -> Option<Timing> {
        Some(Timing { pts: Some(gap::time(self.segment?)?), duration: None })
    }

    fn is_awaited(&self) -> bool {
        !self.ended && self.queue.is_empty()
    }
}

pub(crate) struct Rounds {
    pub(crate) lanes: Vec<Lane>,
    pub(crate) is_live: bool,
    succession: Succession,
}

impl Rounds {
    pub(crate) fn new(inputs: usize) -> Self {
        Self {
            lanes: (0..inputs).map(|_| Lane::default()).collect(),
            is_live: false,
            succession: Succession::default(),
        }
    }

    /// Drops a frame that lies outside its segment.
    pub(crate) fn add(&mut self, index: usize, mut frame: Frame, stream: Arc<StreamCaps>) {
        let lane = &mut self.lanes[index];
        if let Some(pts) = frame.timing.pts() {
            match lane.segment.map_or(Some(pts), |segment| segment.to_running_time(pts)) {
                Some(time) => frame.timing.pts_ns = time,
                None => return,
            }
        }
        lane.queue.push_back((Arrival { frame, stream, index, discont: false }, Instant::now()));
    }

    /// Empties an input for a seek. Returns whether it is the first that the seek reaches.
    pub(crate) fn flush(&mut self, index: usize) -> bool {
        let is_first = self.lanes[index].flushed || !self.lanes.iter().any(|lane| lane.flushed);
        if is_first {
            self.succession = Succession::default();
            self.lanes.iter_mut().for_each(|lane| lane.flushed = false);
        }
        let lane = &mut self.lanes[index];
        (lane.ended, lane.flushed) = (false, true);
        lane.queue.clear();
        is_first
    }

    /// Whether no frame that is still to come could join the next round.
    fn is_complete(&self) -> bool {
        let earliest = |lane: &Lane| match lane.is_awaited() {
            true => lane.after_gap().map(Some),
            false => Some(lane.head()),
        };
        let heads = self.lanes.iter().map(earliest).collect::<Option<Vec<_>>>();
        heads.is_some_and(|heads| {
            alignment::next_round(&heads).iter().all(|index| !self.lanes[*index].is_awaited())
        })
    }

    /// The next round's frames in the order of their inputs, or none if it must wait.
    pub(crate) fn take(&mut self) -> Vec<Arrival> {
        let fronts = || self.lanes.iter().map(|lane| lane.queue.front());
        let is_overdue = || fronts().flatten().any(|(_, since)| since.elapsed() >= PATIENCE);
        if !(self.is_complete() || self.is_live && is_overdue()) {
            return Vec::new();
        }
        let heads: Vec<_> = self.lanes.iter().map(Lane::head).collect();
        let members = alignment::next_round(&heads).into_iter();
        members.filter_map(|index| Some(self.lanes[index].queue.pop_front()?.0)).collect()
    }

    /// Whether a round's first frame may go on, or is only for the class to see.
    pub(crate) fn admits(&mut self, lead: &Arrival) -> bool {
        self.succession.admits(lead.index, input::timing(&lead.frame.timing))
    }

    /// How long to wait before taking more. g2g reads every input as fast as it
    /// can, so only this keeps a fast one from filling memory beside a slow one.
    pub(crate) fn pause(&self, index: usize) -> Option<Duration> {
        let excess =
            self.lanes[index].queue.len().checked_sub(FREE_LEAD).filter(|_| !self.is_live)?;
        let micros = (excess as u64).saturating_pow(3);
        Some(Duration::from_micros(micros).min(LONGEST_PAUSE))
    }
}
