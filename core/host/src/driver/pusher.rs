//! Stamps the outputs of one call, and pushes each on its own stream.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::Arc;

use pyml_media::{Format, Geometry, Media, Pad, Timing, error};

use super::backend::{Backend, Flow, Outlet, Output};
use super::time::timeline::Stamper;
use crate::runtime::{Disposition, Emission, Emitter};
use crate::workers::slot::Run;

/// The streams that have come in a muxer's batches.
pub(super) struct MuxedStreams<B: Backend> {
    pub(super) all: BTreeMap<usize, MuxedStream<B>>,
    pub(super) latest: Option<usize>,
    /// Whether the class has been seen to return a frame of an earlier call.
    pub(super) returns_kept_frames: bool,
}

pub(super) struct MuxedStream<B: Backend> {
    /// That of its latest frame.
    pub(super) route: B::Route,
    /// How many more of its frames the class has used up than it has given outputs.
    pub(super) owed: i64,
    pub(super) has_had_output: bool,
}

pub(super) struct Pusher<'a, B: Backend, O> {
    pub(super) run: &'a Run,
    pub(super) stamper: Stamper<'a>,
    pub(super) outlet: &'a mut O,
    pub(super) streams: &'a mut MuxedStreams<B>,
    /// The call's own route, and its stream if that is a muxer's.
    pub(super) route: &'a B::Route,
    pub(super) muxed: Option<usize>,
    pub(super) input: Option<(&'a B::Buffer, Timing)>,
    /// Whether outputs that are older than the input add to the latency.
    pub(super) is_live: bool,
    /// For the next buffer on `src`.
    pub(super) discont: bool,
    /// How the last push went.
    pub(super) flow: Flow<B>,
}

impl<B: Backend, O: Outlet<B>> Pusher<'_, B, O> {
    /// Accounts for the time that the call left empty.
    #[inline]
    pub(super) fn finish(self, disposition: Option<Disposition>) -> Flow<B> {
        let [text, main] = disposition.map_or([None; 2], |it| self.stamper.gaps(it));
        self.flow?;
        if let Some(timing) = text.filter(|_| self.outlet.has_text_src()) {
            self.outlet.gap(self.route, Pad::TextSrc, timing)?;
        }
        main.map_or(Ok(()), |timing| self.outlet.gap(self.route, Pad::Src, timing))
    }

    fn push(&mut self, emission: Emission) -> Flow<B> {
        let origin = emission.origin.clone();
        let stream = self.muxed.map(|own| origin.as_ref().map_or(own, |origin| origin.stream));
        let is_foreign = stream != self.muxed;
        let timing = match is_foreign {
            true => Timing { pts: emission.pts.flatten(), duration: emission.duration },
            false => self.stamper.stamp(&emission),
        };
        let Emission { pad, data, size, pts, mut analytics, .. } = emission;
        let kept = origin.as_ref().and_then(|origin| origin.metas.as_deref());
        self.streams.returns_kept_frames |= kept.is_some();
        let route = match stream.and_then(|stream| self.streams.all.get_mut(&stream)) {
            Some(known) => {
                known.owed -= i64::from(pad == Pad::Src);
                known.has_had_output = true;
                if is_foreign { &known.route } else { self.route }
            }
            None if is_foreign => {
                let (class, stream) = (&self.run.contract.class, stream.unwrap_or_default());
                let cause =
                    error!(Hook, "{class} returned a frame of stream {stream}, which has ended");
                self.run.host.bus.warn(&cause.after("dropping a frame"));
                self.run.host.stats().count_drop(stream);
                return Ok(());
            }
            None => self.route,
        };
        let format = B::output_format(route);
        if let Some(analytics) = &mut analytics {
            let negotiated = format.and_then(|format| format.geometry());
            analytics.stretch(size.zip(negotiated).map(|(size, it)| Geometry { size, ..it }));
        }
        let is_paced =
            |format: &Arc<Format>| matches!(format.media, Media::Video(_) | Media::Audio(_));
        if self.is_live && pad == Pad::Src && format.is_some_and(is_paced) {
            let times = self.input.and_then(|(_, input)| input.pts).zip(timing.pts);
            let held = times.map_or(0, |(input, output)| input.saturating_sub(output));
            self.run.pace.holds.add(held);
        }
        let own = self.input.map(|(buffer, _)| buffer).filter(|_| !is_foreign);
        let input = kept.and_then(|metas| metas.downcast_ref()).or(own);
        let discont = pad == Pad::Src && !is_foreign && std::mem::take(&mut self.discont);
        self.outlet.push(
            route,
            input,
            Output { pad, data, size, timing, has_own_pts: pts.is_some(), discont, analytics },
        )
    }
}

impl<B: Backend, O: Outlet<B>> Emitter for Pusher<'_, B, O> {
    fn format(&self, _: usize) -> Option<Arc<Format>> {
        B::output_format(self.route).cloned()
    }

    fn has_text_src(&self) -> bool {
        self.outlet.has_text_src()
    }

    fn emit(&mut self, emission: Emission) -> ControlFlow<()> {
        if self.flow.is_ok() {
            self.flow = self.push(emission);
        }
        if self.flow.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    }
}
