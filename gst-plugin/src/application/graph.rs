//! Starts, seeks and stops a program's pipeline.

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use gst::prelude::*;
use pyml_host::application::{self, Graph};
use pyml_host::progress::Progress;
use pyml_media::{Result, error};

use super::properties;
use crate::elements::hosted::Hosted;

/// How long a seek waits for the demuxer to have read its headers.
const OPENING_TIME: Duration = Duration::from_secs(10);

pub(super) struct GstGraph {
    pipeline: gst::Pipeline,
}

pub(crate) fn progress(pipeline: &gst::Pipeline) -> Progress {
    // An encoder holds many frames, so a sink's position is far behind.
    let elements = pipeline.iterate_recurse().into_iter().flatten();
    let demuxers = elements.filter(|it| {
        it.metadata(gst::ELEMENT_METADATA_KLASS).is_some_and(|it| it.contains("Demux"))
    });
    let demuxed = demuxers.filter_map(|it| it.query_position::<gst::ClockTime>()).max();
    Progress {
        position: demuxed.or_else(|| pipeline.query_position()).map(u64::from),
        duration: pipeline.query_duration::<gst::ClockTime>().map(u64::from),
    }
}

impl GstGraph {
    pub(super) fn new(pipeline: gst::Pipeline) -> Self {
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
        Self { pipeline }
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
        self.change_to(gst::State::Playing)
    }

    fn check_seek(&self) -> Result<()> {
        if self.pipeline.current_state() == gst::State::Null {
            self.change_to(gst::State::Paused)?;
        }
        let (began, refusal) = (Instant::now(), || error!(Io, "the pipeline's source cannot seek"));
        let mut latency = gst::query::Latency::new();
        let sources = Vec::from_iter(self.pipeline.iterate_sources().into_iter().flatten());
        if sources.iter().all(|source| source.query(&mut latency) && latency.result().0) {
            return Err(refusal());
        }
        while began.elapsed() < OPENING_TIME {
            let mut query = gst::query::Seeking::new(gst::Format::Time);
            let is_open = self.pipeline.iterate_sinks().into_iter().flatten().any(|sink| {
                let ahead =
                    sink.sink_pads().into_iter().flat_map(|pad| crate::topology::upstream(&pad));
                ahead.chain(sink.sink_pads()).any(|pad| {
                    let segment = pad.sticky_event::<gst::event::Segment>(0);
                    segment.is_some_and(|it| it.segment().format() == gst::Format::Time)
                })
            });
            if is_open {
                let can_seek = self.pipeline.query(&mut query) && query.result().0;
                return can_seek.then_some(()).ok_or_else(refusal);
            }
            thread::sleep(Duration::from_millis(2));
        }
        Err(refusal())
    }

    fn seek(&self, position: u64) -> Result<()> {
        let flags = gst::SeekFlags::FLUSH | gst::SeekFlags::ACCURATE;
        let sought = self.pipeline.seek_simple(flags, gst::ClockTime::from_nseconds(position));
        sought.map_err(|_| error!(Io, "the pipeline refused the seek"))
    }

    fn set(&self, element: &str, property: &str, value: &str) -> Result<()> {
        properties::set(&self.pipeline, element, property, value)
    }

    fn progress(&self) -> Progress {
        progress(&self.pipeline)
    }

    fn end_streams(&self) {
        self.pipeline.send_event(gst::event::Eos::new());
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
