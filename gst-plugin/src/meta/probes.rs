//! Pad probes round the elements that would leave boxes behind.
//!
//! One notes each input's analytics and the element's properties, and the other gives them to the
//! output. Both run on the element's own thread, so queues and later changes cannot mix frames up.

use std::sync::{Arc, OnceLock};

use gst::prelude::*;
use parking_lot::Mutex;
use pyml_media::{Analytics, History, Movement};
use smol_str::{SmolStr, format_smolstr};

use super::analytics_meta::{self, AnalyticsMeta};
use super::buffer_metas::BufferMetas;
use crate::compat::unreported_moves::{self, Effect};
use crate::log::CAT;
use crate::topology::{self, Mark};

/// Probes all that is downstream of a pad which sends analytics.
pub(super) fn add_downstream(src: &gst::Pad) {
    topology::watch_downstream(src, |sink| add(sink, |_| true));
}

/// Probes the elements ahead of `element`, for boxes that come from others or from another pipeline.
/// Converters are left out, since nearly every pipeline has one and most have no such boxes.
pub(crate) fn add_upstream(element: &gst::Element) {
    for sink in element.sink_pads().iter().flat_map(topology::upstream) {
        add(&sink, |effect| effect != Effect::Scales);
    }
}

/// The name of the nearest element upstream whose output has another shape than its input.
pub(super) fn reshaper(sink: &gst::Pad) -> Option<SmolStr> {
    topology::upstream(sink).into_iter().find_map(|sink| {
        let element = sink.parent_element().filter(|element| !element.is::<gst::Bin>())?;
        let from = topology::geometry(&sink)?;
        let to = topology::geometry(element.src_pads().first()?)?;
        (!from.has_shape_of(to) && !PROBED.is_on(&sink)).then(|| name(&element))
    })
}

fn name(element: &gst::Element) -> SmolStr {
    match element.factory().map(|factory| factory.name()) {
        Some(factory) if !element.name().starts_with(&*factory) => {
            format_smolstr!("{} ({factory})", element.name())
        }
        _ => element.name().as_str().into(),
    }
}

static PROBED: Mark = Mark::new("pyml-probed");

fn add(sink: &gst::Pad, is_wanted: fn(Effect) -> bool) {
    let Some(element) = sink.parent_element() else { return };
    let effect = unreported_moves::effect(&element).filter(|effect| is_wanted(*effect));
    let Some((effect, src)) = effect.zip(element.src_pads().pop()) else { return };
    if !PROBED.set(sink) {
        return;
    }
    gst::debug!(CAT, obj = sink, "probing for boxes, which this element affects: {effect:?}");
    match effect {
        Effect::Mixes => surround(sink, &src, Mixer::default()),
        Effect::DropsMetas => surround(sink, &src, Delay::default()),
        _ => {
            let (warps, reports) = (effect == Effect::Warps, unreported_moves::reports(&element));
            surround(sink, &src, Mover { warps, reports, input: Mutex::default() });
        }
    }
}

trait Probe: Send + Sync + 'static {
    fn enter(&self, sink: &gst::Pad, buffer: &gst::BufferRef) -> Option<()>;

    fn leave(&self, src: &gst::Pad, buffer: &mut gst::Buffer) -> Option<()>;
}

/// The probe lasts as long as `sink`, which a mixer may release.
fn surround(sink: &gst::Pad, src: &gst::Pad, probe: impl Probe) {
    let probe = Arc::new(probe);
    let weak = Arc::downgrade(&probe);
    src.add_probe(gst::PadProbeType::BUFFER, move |src, info| {
        let Some(probe) = weak.upgrade() else { return gst::PadProbeReturn::Remove };
        info.buffer_mut().and_then(|buffer| probe.leave(src, buffer));
        gst::PadProbeReturn::Ok
    });
    sink.add_probe(gst::PadProbeType::BUFFER, move |sink, info| {
        info.buffer().and_then(|buffer| probe.enter(sink, buffer));
        gst::PadProbeReturn::Ok
    });
}

/// All that an input carries.
fn carried(sink: &gst::Pad, metas: &BufferMetas) -> Option<Arc<Analytics>> {
    let geometry = metas.has_any().then(|| topology::geometry(sink))??;
    let mut analytics = metas.merge(Some(geometry))?.analytics;
    super::name_mover(sink, &mut analytics);
    Some(analytics)
}

/// Replaces what the element left of the metas.
fn give(buffer: &mut gst::Buffer, mut analytics: Arc<Analytics>) {
    // A crop in place leaves the standard metas as they were.
    if buffer.meta::<gst_video::VideoCropMeta>().is_none() {
        super::forget_meta_rects(&mut analytics);
    }
    let buffer = super::make_writable(buffer);
    super::mirror(buffer, AnalyticsMeta::new(analytics, buffer));
}

/// A filter that makes each output from the input before it.
struct Mover {
    warps: bool,
    reports: bool,
    /// The input under way, if its boxes need help. They are lost if there is no movement.
    input: Mutex<Option<(Arc<Analytics>, Option<Movement>)>>,
}

impl Mover {
    fn note(
        &self,
        sink: &gst::Pad,
        metas: &BufferMetas,
    ) -> Option<(Arc<Analytics>, Option<Movement>)> {
        // Any standard metas hear the report, and so do ours through the sentinel.
        if !metas.has_boxes() || (self.reports && !metas.lost_sentinel()) {
            return None;
        }
        let element = sink.parent_element()?;
        if self.warps {
            return carried(sink, metas)
                .filter(|_| !unreported_moves::is_idle(&element))
                .zip(Some(None));
        }
        let movement = unreported_moves::movement(&element, sink);
        let is_only_scaled = || {
            // New caps, or properties that a controller animates, take effect after this probe.
            let is_settled =
                |src: &gst::Pad| !src.needs_reconfigure() && !element.has_active_control_bindings();
            let src = element.src_pads().pop().filter(is_settled)?;
            let (from, to) = (topology::geometry(sink)?, topology::geometry(&src)?);
            let placement = movement?.placement(from, to);
            Some(from.has_shape_of(to) && placement.only_scales(from.size, to.size))
        };
        if is_only_scaled() == Some(true) {
            return None;
        }
        Some((carried(sink, metas)?, movement))
    }
}

impl Probe for Mover {
    fn enter(&self, sink: &gst::Pad, buffer: &gst::BufferRef) -> Option<()> {
        *self.input.lock() = self.note(sink, &BufferMetas::of(buffer));
        Some(())
    }

    fn leave(&self, src: &gst::Pad, buffer: &mut gst::Buffer) -> Option<()> {
        let (mut analytics, mut movement) = self.input.lock().take()?;
        let (element, to) = (src.parent_element()?, topology::geometry(src)?);
        if !self.warps && element.has_active_control_bindings() {
            movement = unreported_moves::movement(&element, element.sink_pads().first()?);
        }
        let placement = movement.zip(analytics.geometry).map(|(it, from)| it.placement(from, to));
        gst::log!(CAT, obj = src, "the image's placement, for its boxes: {placement:?}");
        match placement {
            Some(placement) => analytics.follow(&placement, to),
            None => analytics.lose(&name(&element), Some(to)),
        }
        give(buffer, analytics);
        Some(())
    }
}

/// A filter whose outputs come later than their inputs, and are told by their times.
#[derive(Default)]
struct Delay(Mutex<History<Arc<Analytics>>>);

impl Probe for Delay {
    fn enter(&self, sink: &gst::Pad, buffer: &gst::BufferRef) -> Option<()> {
        self.0.lock().push(buffer.pts().map(u64::from), carried(sink, &BufferMetas::of(buffer)));
        Some(())
    }

    fn leave(&self, _: &gst::Pad, buffer: &mut gst::Buffer) -> Option<()> {
        let analytics = self.0.lock().at(buffer.pts().map(u64::from))?.clone();
        analytics_meta::get(buffer).is_none().then(|| give(buffer, analytics))
    }
}

/// One input of a mixer. Once it has had boxes, every output says that they were lost.
#[derive(Default)]
struct Mixer(OnceLock<SmolStr>);

impl Probe for Mixer {
    fn enter(&self, sink: &gst::Pad, buffer: &gst::BufferRef) -> Option<()> {
        let metas = self.0.get().is_none().then(|| BufferMetas::of(buffer))?;
        let analytics = carried(sink, &metas).filter(|analytics| analytics.had_boxes())?;
        let mover = analytics.lost_at.clone().or_else(|| Some(name(&sink.parent_element()?)))?;
        gst::debug!(CAT, obj = sink, "boxes are lost at {mover}");
        self.0.set(mover).ok()
    }

    fn leave(&self, src: &gst::Pad, buffer: &mut gst::Buffer) -> Option<()> {
        let lost_at = Some(self.0.get()?.clone());
        let lost = Analytics { geometry: topology::geometry(src), lost_at, ..Analytics::default() };
        super::update(buffer, Some(lost.into()));
        Some(())
    }
}
