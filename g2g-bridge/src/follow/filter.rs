//! One of g2g's filters, whose outputs get the analytics and the rotation tag of their inputs.

use std::sync::Arc;

use g2g_core::element::{BoxFuture, DynAsyncElement};
use g2g_core::log::Target;
use g2g_core::meta::{MetaRequests, Orientation, OrientationMeta, OrientationSet};
use g2g_core::runtime::{ElementSeekRoute, SeekController};
use g2g_core::{
    AllocationParams, AnalyticsMeta, AsyncElement, BusHandle, Caps, CapsConstraint,
    CapsPreferences, ClockCandidate, ClockSync, ConfigureOutcome, DomainSet, ElementMetadata,
    Frame, FrameMetaSet, G2gError, LatencyReport, MemoryDomainKind, OutputSink, PipelinePacket,
    PresentationStats, PropError, PropValue, PropertySpec, QosMessage, Reconfigure, Transform,
    g2g_debug, g2g_log,
};
use pyml_media::{Geometry, History, Movement};

use super::effect::{Effect, geometry};
use super::outputs::{Loss, Outputs, delegate};
use crate::compat::input_probe::InputProbe;
use crate::hosted::bus::LOG_CATEGORY;
use crate::meta::{self, Labels};

/// `losses` are its own if it encodes, and those of the encoders ahead of it if it decodes.
pub(super) fn wrap(
    element: &mut Box<dyn DynAsyncElement>,
    effect: Effect,
    name: Option<String>,
    losses: Vec<Arc<Loss>>,
) {
    let inner = std::mem::replace(element, Box::new(InputProbe::default()));
    let name = name.unwrap_or_else(|| inner.log_category().to_lowercase());
    g2g_debug!(Target::named(LOG_CATEGORY, &name), "analytics pass an element that {effect:?}");
    let inputs = Inputs {
        effect,
        name,
        losses,
        caps: None,
        history: History::default(),
        labels: Labels::default(),
    };
    *element = Box::new(Filter { inner, inputs, output: None });
}

struct Filter {
    inner: Box<dyn DynAsyncElement>,
    inputs: Inputs,
    output: Option<Geometry>,
}

/// What the latest inputs carried.
struct Inputs {
    effect: Effect,
    name: String,
    losses: Vec<Arc<Loss>>,
    caps: Option<Caps>,
    history: History<(FrameMetaSet, Option<Movement>)>,
    labels: Labels,
}

impl Inputs {
    fn geometry(&self) -> Option<Geometry> {
        self.caps.as_ref().and_then(geometry)
    }

    fn note(&mut self, element: &dyn DynAsyncElement, frame: &Frame) {
        match self.effect {
            Effect::Encodes => self.losses[0].note(&frame.meta, self.geometry(), &self.name),
            Effect::Decodes => {}
            effect => {
                let matters = meta::has_analytics(&frame.meta)
                    || frame.meta.get::<OrientationMeta>().is_some();
                let caps = self.caps.as_ref().filter(|_| matters);
                let movement = |caps| effect.movement(element, caps, &frame.meta);
                self.history.push(
                    frame.timing.pts(),
                    caps.map(|caps| (frame.meta.clone(), movement(caps))),
                );
            }
        }
    }

    fn has_work(&self) -> bool {
        !self.history.is_empty()
            || (self.effect == Effect::Decodes
                && self.losses.iter().any(|loss| loss.has_happened()))
    }

    /// Gives an output, which is an image of `to`, what its input carried.
    fn complete(&mut self, frame: &mut Frame, to: Option<Geometry>, is_last: bool) {
        let input = match self.effect {
            Effect::Decodes => return self.losses.iter().for_each(|loss| loss.report(frame)),
            Effect::Lags => self.history.back(usize::from(!is_last)),
            Effect::Delays => self.history.at(frame.timing.pts()),
            _ => self.history.back(0),
        };
        let Some((metas, movement)) = input else { return };
        let (from, mut carried) = (self.geometry(), metas.clone());
        let is_in_place = matches!(self.effect, Effect::Keeps | Effect::Lags | Effect::Delays);
        // Those that the element made itself are right, and a set cannot be merged into another.
        if frame.meta.is_empty() {
            carried.propagate(if is_in_place { Transform::Copy } else { Transform::Crop });
            frame.meta = carried;
            if let Some(OrientationMeta { orientation }) = metas.get().copied() {
                // A `videoflip` that rotates counts as having applied the tag.
                let is_applied = matches!(movement, Some(Movement::Scale { orientation, .. }) if orientation.rotates());
                let orientation = if is_applied { Orientation::Identity } else { orientation };
                frame.meta.attach(OrientationMeta { orientation });
            }
            if is_in_place || !meta::has_analytics(metas) {
                return;
            }
            // Its nodes that the core has no model of would stay behind.
            frame.meta.attach(AnalyticsMeta::new());
        }
        let mut analytics = meta::read(metas, from);
        if let Some(analytics) = analytics.as_mut().filter(|_| !is_in_place) {
            let placed =
                movement.zip(from).zip(to).map(|((it, from), to)| (it.placement(from, to), to));
            g2g_log!(
                Target::named(LOG_CATEGORY, &self.name),
                "the image's placement, for its boxes: {placed:?}"
            );
            match placed {
                Some((placement, to)) => analytics.follow(&placement, to),
                None => analytics.lose(&self.name, to),
            }
        }
        self.labels.write(&mut frame.meta, analytics);
    }
}

impl AsyncElement for Filter {
    type ProcessFuture<'a> = BoxFuture<'a, Result<(), G2gError>>;

    fn configure_pipeline(&mut self, caps: &Caps) -> Result<ConfigureOutcome, G2gError> {
        self.inputs.caps = Some(caps.clone());
        self.inner.configure_pipeline(caps)
    }

    fn configure_output(&mut self, caps: &Caps) -> Result<(), G2gError> {
        self.output = geometry(caps);
        self.inner.configure_output(caps)
    }

    fn process<'a>(
        &'a mut self,
        packet: PipelinePacket,
        out: &'a mut dyn OutputSink,
    ) -> Self::ProcessFuture<'a> {
        let Self { inner, inputs, output } = self;
        if let PipelinePacket::DataFrame(frame) = &packet {
            inputs.note(&**inner, frame);
            // A mover may announce new caps with any frame, and those must be seen.
            if !inputs.has_work()
                && !matches!(inputs.effect, Effect::Flips | Effect::Crops | Effect::CropsCentre)
            {
                return inner.process(packet, out);
            }
        }
        let is_last = matches!(packet, PipelinePacket::Eos);
        let complete = move |frame: &mut Frame, to| inputs.complete(frame, to, is_last);
        Box::pin(async move {
            inner.process(packet, &mut Outputs { out, geometry: output, complete }).await
        })
    }

    delegate! { &self:
        fn intercept_caps(upstream: &Caps) -> Result<Caps, G2gError>;
        fn caps_constraint_as_sink() -> CapsConstraint<'_>;
        fn caps_constraint_as_transform() -> CapsConstraint<'_>;
        fn caps_preferences() -> Option<CapsPreferences>;
        fn propose_allocation(caps: &Caps) -> Option<AllocationParams>;
        fn latency() -> LatencyReport;
        fn output_memory() -> MemoryDomainKind;
        fn output_domains() -> DomainSet;
        fn input_domains() -> DomainSet;
        fn output_domain_follows_input() -> bool;
        fn meta_transform() -> Option<Transform>;
        fn meta_requests() -> MetaRequests;
        fn provide_clock() -> Option<ClockCandidate>;
        fn presentation_stats() -> Option<PresentationStats>;
        fn handles_keyframe_requests() -> bool;
        fn handles_bitrate_requests() -> bool;
        fn absorbed_orientations() -> OrientationSet;
        fn handles_orientation() -> bool;
        fn handles_qos() -> bool;
        fn relays_qos() -> bool;
        fn properties() -> &'static [PropertySpec];
        fn get_property(name: &str) -> Option<PropValue>;
        fn metadata() -> ElementMetadata;
        fn log_category() -> &'static str;
        fn seek_route() -> Option<ElementSeekRoute>;
        fn finalizes_on_eos() -> bool;
    }

    delegate! { &mut self:
        fn configure_allocation(params: &AllocationParams) -> ();
        fn configure_liveness(live: bool) -> ();
        fn set_clock_sync(sync: ClockSync) -> ();
        fn take_qos() -> Option<QosMessage>;
        fn take_reconfigure() -> Option<Reconfigure>;
        fn take_bitrate() -> Option<u32>;
        fn set_instance_name(name: String) -> ();
        fn set_log_category(category: String) -> ();
        fn set_bus(bus: BusHandle) -> ();
        fn set_seek(app: SeekController, upstream: SeekController) -> ();
        fn set_buffered_seek(app: SeekController) -> ();
        fn set_property(name: &str, value: PropValue) -> Result<(), PropError>;
    }
}
