//! One stream's frames on their way through its trackers: which boxes are new, and of what time.

use std::collections::VecDeque;
use std::sync::Arc;

use glam::Vec2;
use pyml_media::{
    Analytics, Detection, Frame, Geometry, Producer, Result, Skip, Stage, StreamClock, error,
};

use super::annotate::Moment;
use super::tracker::{Register, Settings, Tracker, Update};

/// Once `only-on` has passed over frames for so many seconds, the scene is taken to be still, and
/// the trackers' time stops.
const STILL_AFTER: f64 = 0.3;
/// Two times that are no more seconds apart are those of one frame.
const SAME_TIME: f64 = 1e-4;

/// With more detectors than this, those with no tracks are forgotten.
const MOST_IDLE: usize = 16;

#[derive(Default)]
pub(super) struct Stream {
    pub(super) is_live: bool,
    pub(super) muxed: Option<usize>,
    clock: StreamClock,
    /// Of the first frame, in whose pixels the trackers count.
    first_size: Option<Vec2>,
    /// Of the latest frame, unless the next is to start afresh.
    time: Option<f64>,
    /// Detectors that skip different frames need a tracker each. All that skip none share one.
    detectors: Vec<Detector>,
    held: VecDeque<HeldFrame>,
}

struct Detector {
    producer: Option<Producer>,
    tracker: Tracker,
    /// The seconds of stillness so far, which its tracker's time leaves out.
    stopped_for: f64,
    /// The time of the last frame before `only-on` began to pass over them.
    passed_over_since: Option<f64>,
}

struct HeldFrame {
    analytics: Option<Arc<Analytics>>,
    geometry: Geometry,
    moments: Vec<(Option<Producer>, Moment)>,
}

/// Present if the element that makes the boxes of `producer` did not see the frame.
fn skip_of(analytics: &Analytics, producer: Option<Producer>) -> Option<&Skip> {
    let own = analytics.skips.iter().find(|skip| skip.producer == producer);
    // A class that makes its list of boxes anew leaves them with no producer.
    let has = |producer| analytics.detections.iter().any(|found| found.producer == producer);
    let is_remade = |skip: &&Skip| {
        skip.stage == Stage::Detector && !has(skip.producer) && (skip.has_boxes || !has(None))
    };
    own.or_else(|| analytics.skip().filter(|_| producer.is_none()).filter(is_remade))
}

impl Stream {
    /// Takes the frame's analytics, until they are [released](Self::release).
    pub(super) fn add(
        &mut self,
        frame: &mut Frame,
        settings: &Settings,
        register: &mut Register,
    ) -> Result<()> {
        let geometry =
            frame.format.geometry().ok_or_else(|| error!(Caps, "the tracker takes video"))?;
        let nothing = Analytics::default();
        let analytics = frame.analytics.as_deref().unwrap_or(&nothing);
        let boxes = analytics.boxes()?;
        let tick = self.clock.tick(frame.timing, frame.segment, frame.format);
        let [now, step] = [tick.now, tick.step].map(|time| time as f64 / 1e9);
        if tick.restarts || (tick.follows_hole && step > settings.max_age) {
            self.end_tracks(register);
        }
        let (size, before) = (geometry.size, self.time.replace(now));
        let pixels = Vec2::new(size.width as f32, size.height as f32).max(Vec2::ONE);
        let scale = *self.first_size.get_or_insert(pixels) / pixels;
        let skippers = analytics.skips.iter().map(|skip| skip.producer);
        for producer in boxes.iter().map(|found| found.producer).chain(skippers) {
            if self.detectors.iter().all(|known| known.producer != producer) {
                // If this frame carries its first results, nothing came before them.
                let tracker =
                    Tracker::after(before.filter(|_| skip_of(analytics, producer).is_none()));
                self.detectors.push(Detector {
                    producer,
                    tracker,
                    stopped_for: 0.0,
                    passed_over_since: None,
                });
            }
        }
        let mut moments = Vec::with_capacity(self.detectors.len());
        for detector in &mut self.detectors {
            let producer = detector.producer;
            let skip = skip_of(analytics, producer);
            let age = skip.map_or(Some(0), |skip| skip.age);
            let is_still = detector.follow_stillness(now, step, age.is_none());
            let (time, tracker) = (now - detector.stopped_for, &mut detector.tracker);
            if let Some(age) = age
                && let seen_at = time - age as f64 / 1e9
                && tracker.time.is_none_or(|last| seen_at > last + SAME_TIME)
            {
                let stream_time = frame.stream_time().map(|time| time.saturating_sub(age));
                let own = boxes.iter().filter(|found| found.producer == producer);
                tracker.update(
                    Update { time: seen_at, stream_time, scale },
                    own,
                    settings,
                    register,
                );
            }
            let (update, is_skipped) = (tracker.updates, skip.is_some());
            let predicts_until = detector.passed_over_since.unwrap_or(time);
            moments.push((
                producer,
                Moment { time, predicts_until, update, is_skipped, is_still, scale, size },
            ));
        }
        self.held.push_back(HeldFrame { analytics: frame.analytics.take(), geometry, moments });
        Ok(())
    }

    pub(super) fn release(&mut self, settings: &Settings) -> Option<Arc<Analytics>> {
        let HeldFrame { mut analytics, geometry, moments } = self.held.pop_front()?;
        let boxes = &mut Analytics::edit(&mut analytics, Some(geometry)).detections;
        for (producer, moment) in moments {
            let is_own = |(_, found): &(usize, &Detection)| found.producer == producer;
            let own =
                Vec::from_iter(boxes.iter().enumerate().filter(is_own).map(|(index, _)| index));
            if let Some(Detector { tracker, .. }) =
                self.detectors.iter_mut().find(|it| it.producer == producer)
            {
                tracker.annotate(moment, boxes, &own, settings.max_delay);
            }
        }
        // One that is restarted comes back as another producer.
        if self.detectors.len() > MOST_IDLE {
            self.detectors
                .retain(|it| !(it.tracker.tracks.is_empty() && it.tracker.ended.is_empty()));
        }
        analytics.filter(|analytics| !analytics.is_empty())
    }

    fn end_tracks(&mut self, register: &mut Register) {
        self.time = None;
        for detector in &mut self.detectors {
            detector.tracker.restart(register);
            detector.passed_over_since = None;
        }
    }

    /// Ends every track. The next frame is the first of another clip.
    pub(super) fn restart(&mut self, register: &mut Register) {
        self.clock.interrupt();
        self.end_tracks(register);
    }

    pub(super) fn discard_frames(&mut self) {
        self.held.clear();
        self.detectors.clear();
    }
}

impl Detector {
    /// Returns whether the scene is still at a frame, which came `step` seconds after the last.
    fn follow_stillness(&mut self, now: f64, step: f64, is_passed_over: bool) -> bool {
        if !is_passed_over {
            self.passed_over_since = None;
            return false;
        }
        let time = now - self.stopped_for;
        let since = *self.passed_over_since.get_or_insert(time - step);
        let is_still = time - since > STILL_AFTER;
        if is_still {
            self.stopped_for += step;
            self.tracker.halt();
        }
        is_still
    }
}
