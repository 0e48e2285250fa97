//! Starts, seeks and stops a program's pipeline.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use gst::prelude::*;
use parking_lot::Mutex;
use pyml_host::application::{self, Graph, Listener};
use pyml_host::progress::Progress;
use pyml_media::{Result, error};

use super::{messages, properties};
use crate::compat::stock;
use crate::elements::hosted::Hosted;
use crate::topology;

/// How long a seek waits for the demuxer to have read its headers.
const OPENING_TIME: Duration = Duration::from_secs(10);

pub(super) struct GstGraph {
    pipeline: gst::Pipeline,
    has_failed: Arc<AtomicBool>,
    /// The probes that keep frames from encoders and muxers while a first seek is made.
    held: Mutex<Vec<(gst::Pad, gst::PadProbeId)>>,
}

fn is_a(element: &gst::Element, class: &str) -> bool {
    element.metadata(gst::ELEMENT_METADATA_KLASS).is_some_and(|own| own.contains(class))
}

pub(crate) fn progress(pipeline: &gst::Pipeline) -> Progress {
    // An encoder holds many frames, so a sink's position is far behind.
    let elements = pipeline.iterate_recurse().into_iter().flatten();
    let demuxers = elements.filter(|element| is_a(element, "Demux"));
    let demuxed = demuxers.filter_map(|it| it.query_position::<gst::ClockTime>()).max();
    Progress {
        position: demuxed.or_else(|| pipeline.query_position()).map(u64::from),
        duration: pipeline.query_duration::<gst::ClockTime>().map(u64::from),
    }
}

impl GstGraph {
    pub(super) fn new(pipeline: gst::Pipeline, listener: Arc<dyn Listener>) -> Self {
        let has_failed = Arc::<AtomicBool>::default();
        let (weak, failed) = (pipeline.downgrade(), has_failed.clone());
        pipeline.bus().expect("a pipeline has one").set_sync_handler(move |_, message| {
            messages::pass_on(message, &weak, &*listener);
            failed.fetch_or(message.type_() == gst::MessageType::Error, Relaxed);
            gst::BusSyncReply::Drop
        });
        stock::watch(pipeline.upcast_ref());
        // A branch that waits for an encoder's first output would fill up, and starve that encoder.
        let sinks = pipeline.iterate_recurse().into_iter().flatten();
        for sink in sinks.filter_map(|element| element.downcast::<gst_base::BaseSink>().ok()) {
            // SAFETY: the sink is live. The bindings go by names, which a class's properties may have.
            unsafe {
                if gst_base::ffi::gst_base_sink_get_sync(sink.as_ptr()) == 0 {
                    gst_base::ffi::gst_base_sink_set_async_enabled(sink.as_ptr(), 0);
                }
            }
        }
        Self { pipeline, has_failed, held: Mutex::default() }
    }

    /// Whether a stream with times has come out of its source or its demuxer.
    fn is_open(&self) -> bool {
        let sinks = self.pipeline.iterate_sinks().into_iter().flatten();
        let pads = sinks.flat_map(|sink| sink.sink_pads());
        pads.flat_map(|pad| topology::upstream(&pad).into_iter().chain([pad])).any(|pad| {
            let segment = pad.sticky_event::<gst::event::Segment>(0);
            segment.is_some_and(|it| it.segment().format() == gst::Format::Time)
        })
    }

    /// A muxer refuses a seek, and must not have frames from before it.
    fn hold_frames_for_files(&self) {
        let writers = self.pipeline.iterate_recurse().into_iter().flatten();
        let pads = writers
            .filter(|it| is_a(it, "Encoder") || is_a(it, "Codec/Muxer"))
            .flat_map(|it| it.sink_pads());
        let block = gst::PadProbeType::BLOCK | gst::PadProbeType::BUFFER;
        let hold = |pad: gst::Pad| {
            Some((pad.clone(), pad.add_probe(block, |_, _| gst::PadProbeReturn::Ok)?))
        };
        self.held.lock().extend(pads.filter_map(hold));
    }

    fn change_to(&self, state: gst::State) -> Result<()> {
        let changed = self.pipeline.set_state(state);
        changed.map(drop).map_err(|_| error!(Io, "the pipeline could not start"))
    }
}

impl Graph for GstGraph {
    fn hosted(&self) -> Vec<(String, Arc<dyn application::Hosted>)> {
        let elements = self.pipeline.iterate_recurse().into_iter().flatten();
        let host = |element: gst::Element| {
            Some((element.name().into(), Hosted::of(element.upcast_ref())?.host.clone() as _))
        };
        let mut hosted = Vec::from_iter(elements.filter_map(host));
        hosted.reverse();
        hosted
    }

    fn play(&self) -> Result<()> {
        std::mem::take(&mut *self.held.lock())
            .into_iter()
            .for_each(|(pad, it)| pad.remove_probe(it));
        self.change_to(gst::State::Playing)
    }

    fn check_seek(&self) -> Result<()> {
        if self.pipeline.current_state() == gst::State::Null {
            self.hold_frames_for_files();
            self.change_to(gst::State::Paused)?;
        }
        let began = Instant::now();
        let is_live = |source: gst::Element| {
            let mut latency = gst::query::Latency::new();
            source.state(gst::ClockTime::ZERO).0 == Ok(gst::StateChangeSuccess::NoPreroll)
                || source.src_pads().iter().any(|pad| pad.query(&mut latency) && latency.result().0)
        };
        if self.pipeline.iterate_sources().into_iter().flatten().all(is_live) {
            return Err(error!(Io, "a live source cannot seek"));
        }
        while !self.is_open() && began.elapsed() < OPENING_TIME && !self.has_failed.load(Relaxed) {
            thread::sleep(Duration::from_millis(2));
        }
        let mut query = gst::query::Seeking::new(gst::Format::Time);
        let held = self.held.lock();
        let can_seek = (self.pipeline.query(&mut query) && query.result().0)
            || held.iter().any(|(pad, _)| pad.peer_query(&mut query) && query.result().0);
        can_seek.then_some(()).ok_or_else(|| {
            error!(Io, "the pipeline's source cannot seek, or a muxer has begun its file")
        })
    }

    fn seek(&self, position: u64) -> Result<()> {
        let flags = gst::SeekFlags::FLUSH | gst::SeekFlags::ACCURATE;
        let (start, stop) = (gst::ClockTime::from_nseconds(position), gst::ClockTime::NONE);
        let seek = gst::event::Seek::new(
            1.0,
            flags,
            gst::SeekType::Set,
            Some(start),
            gst::SeekType::Set,
            stop,
        );
        // A source that has had this very event does not seek again.
        let held = Vec::from_iter(self.held.lock().iter().map(|(pad, _)| pad.clone()));
        let taken = held.iter().filter(|pad| pad.push_event(seek.clone())).count();
        let is_taken = self.pipeline.send_event(seek) || taken > 0;
        is_taken.then_some(()).ok_or_else(|| error!(Io, "the pipeline refused the seek"))
    }

    fn set(&self, element: &str, property: &str, value: &str) -> Result<()> {
        properties::set(&self.pipeline, element, property, value)
    }

    fn progress(&self) -> Progress {
        progress(&self.pipeline)
    }

    fn end_streams(&self) -> bool {
        // A queue that has had an error from downstream passes no end of stream on.
        let elements = self.pipeline.iterate_recurse().into_iter().flatten();
        let has_failed = |it: &gst::Element| {
            Hosted::of(it.upcast_ref()).is_some_and(|it| it.host.failure().is_some())
        };
        for input in elements.filter(has_failed).flat_map(|element| element.sink_pads()) {
            let path = topology::upstream(&input).into_iter().rev().chain([input]);
            path.filter(|pad| pad.mode() == gst::PadMode::Push)
                .for_each(|pad| _ = pad.send_event(gst::event::Eos::new()));
        }
        self.is_open().then(|| self.pipeline.send_event(gst::event::Eos::new())).is_some()
    }

    fn stop(&self) {
        // An element may take it for an error that its neighbour has stopped. Ours report directly.
        self.pipeline
            .bus()
            .iter()
            .for_each(|bus| bus.set_sync_handler(|_, _| gst::BusSyncReply::Drop));
        // A change to NULL does not fail.
        let _ = self.pipeline.set_state(gst::State::Null);
    }
}
