//! An element with one input: a transform, or a sink.

use std::fmt;
use std::sync::Arc;

use g2g_core::element::BoxFuture;
use g2g_core::{
    AllocationParams, AsyncElement, BusHandle, Caps, CapsConstraint, CapsSet, ConfigureOutcome,
    DomainSet, G2gError, LatencyReport, MemoryDomainKind, OutputSink, PadTemplate, PadTemplates,
    PipelinePacket, Segment,
};
use pyml_catalogue::{Role, Value};
use pyml_host::{Setting, log};
use pyml_media::{Access, Media};

use super::Base;
use super::base::adapter::Adapter;
use super::base::links::Links;
use crate::caps;
use crate::caps::stream::StreamCaps;
use crate::hosted::Hosted;
use crate::hosted::element_class::ElementClass;
use crate::hosted::utf8::Utf8Joiner;
use crate::memory::input::InputFrame;

/// A Python class as a transform, for a graph that is built in code.
///
/// It imports nothing until `configure_pipeline`, so it negotiates from its
/// builder alone: RGBA at any size and rate, unless it is told otherwise. The
/// class's own properties are set by name, with `set_property`; one that has
/// the name of a host property is `py::NAME`.
///
/// ```
/// use g2g_core::{AsyncElement, CapsSet, PropValue};
/// use pyml_g2g_bridge::PyTransform;
///
/// let caps = |text| CapsSet::from_gst_string(text).unwrap().alternatives()[0].clone();
/// let mut speech = PyTransform::new("transcribe", "Whisper")
///     .with_accept(caps("audio/x-raw,format=S16LE,rate=16000,channels=1"))
///     .with_produce(caps("text/x-raw,format=utf8"));
/// speech.set_property("language", PropValue::Str("en".into())).unwrap();
/// assert!(speech.is_format_boundary());
/// assert!(speech.intercept_caps(&caps("video/x-raw,format=RGBA")).is_err());
/// ```
pub struct PyTransform {
    pub(super) base: Base,
    input: Option<Arc<StreamCaps>>,
    /// The solver's choice of output caps.
    solved: Option<Caps>,
    segment: Option<Segment>,
    utf8: Utf8Joiner,
}

impl PyTransform {
    /// Hosts `class` of `module`, which is a dotted name or the path of a `.py` file.
    pub fn new(module: impl Into<String>, class: impl Into<String>) -> Self {
        Self::hosted(Hosted::new(ElementClass::generic(Role::Transform), true))
            .with(Setting::Module, Value::Str(module.into()))
            .with(Setting::Class, Value::Str(class.into()))
            .with_accept(caps::any_rgba())
    }

    pub(crate) fn hosted(hosted: Arc<Hosted>) -> Self {
        let base = Base::new(hosted);
        Self { base, input: None, solved: None, segment: None, utf8: Utf8Joiner::default() }
    }

    /// Takes these caps, which may leave the size and the rate open.
    #[must_use]
    pub fn with_accept(self, caps: Caps) -> Self {
        self.checked(|hosted| hosted.set_caps(Setting::InputCaps, caps))
    }

    /// Gives these caps, for a class whose results are not of its input's type.
    #[must_use]
    pub fn with_produce(self, caps: Caps) -> Self {
        self.checked(|hosted| hosted.set_caps(Setting::OutputCaps, caps))
    }

    /// Sets `draw_label` on the class.
    #[must_use]
    pub fn with_draw_label(self, on: bool) -> Self {
        self.with(Setting::DrawLabel, Value::Bool(on))
    }

    /// Takes and gives frames in CUDA memory. Configuring then fails unless the
    /// class can work on such frames and the caps are NV12 or P010.
    #[must_use]
    pub fn with_cuda_frames(self, on: bool) -> Self {
        self.with(Setting::CudaFrames, Value::Bool(on))
    }

    /// How many frames have gone downstream.
    pub fn emitted_count(&self) -> u64 {
        self.base.pushed.emitted
    }

    /// How many frames were dropped because they would have reached the sink too late.
    pub fn late_dropped_count(&self) -> u64 {
        self.base.late_count()
    }

    fn with(self, setting: Setting, value: Value) -> Self {
        self.checked(|hosted| hosted.set(&setting.spec().name(), value))
    }

    /// Only an element that is already configured refuses a setting.
    fn checked(self, set: impl FnOnce(&Hosted) -> pyml_media::Result<()>) -> Self {
        if let Err(cause) = set(&self.base.hosted) {
            self.base.hosted.fail(&cause);
        }
        self
    }

    fn base(&self) -> &Base {
        &self.base
    }

    pub(super) async fn handle(
        &mut self,
        packet: PipelinePacket,
        links: Links<'_>,
    ) -> Result<(), G2gError> {
        self.base.hosted.input_signal.receive(&packet);
        let caps = self.input.clone().ok_or(G2gError::NotConfigured)?;
        if matches!(
            packet,
            PipelinePacket::Segment(_) | PipelinePacket::Flush | PipelinePacket::Eos
        ) {
            log!(self.base.hosted.bus, Debug, "{packet:?}");
        }
        match packet {
            PipelinePacket::DataFrame(frame) => {
                let segment = self.segment.unwrap_or_default();
                let whole = match caps.format.media {
                    Media::Text => self.utf8.complete(frame).map(|it| InputFrame::new(it, caps, 0)),
                    _ => Some(InputFrame::new(frame, caps, 0)),
                };
                self.base
                    .run(links, move |adapter, sink| {
                        whole.map_or(Ok(()), |it| adapter.push(it, segment, sink))
                    })
                    .await
            }
            PipelinePacket::CapsChanged(new) => {
                // The graph runner has configured the element by now, but a simpler one has not.
                let is_new = new != caps.caps && self.solved.as_ref() != Some(&new);
                if is_new && !self.is_format_boundary() {
                    self.configure_pipeline(&new)?;
                }
                self.base.run(links, Adapter::caps_changed).await
            }
            PipelinePacket::Segment(segment) => {
                let old = self.segment.replace(segment).unwrap_or_default();
                self.base.run(links, move |adapter, sink| adapter.segment(segment, old, sink)).await
            }
            PipelinePacket::Flush => {
                self.utf8 = Utf8Joiner::default();
                self.base.run(links, Adapter::flush).await
            }
            PipelinePacket::Eos => {
                let rest = self.utf8.end().map(|rest| InputFrame::new(rest, caps, 0));
                let segment = self.segment.unwrap_or_default();
                self.base
                    .run(links, move |adapter, sink| {
                        rest.map_or(Ok(()), |rest| adapter.push(rest, segment, sink))?;
                        adapter.drain(sink)
                    })
                    .await
            }
            other => self.base.run(links, |adapter, sink| adapter.pass(other, sink)).await,
        }
    }
}

impl AsyncElement for PyTransform {
    type ProcessFuture<'a> = BoxFuture<'a, Result<(), G2gError>>;

    common_methods!();

    fn intercept_caps(&self, upstream: &Caps) -> Result<Caps, G2gError> {
        self.base.intercept(upstream)
    }

    fn caps_constraint_as_transform(&self) -> CapsConstraint<'_> {
        self.base
            .hosted
            .constraints()
            .map_or(CapsConstraint::IdentityAny, |constraints| constraints.as_transform())
    }

    fn caps_constraint_as_sink(&self) -> CapsConstraint<'_> {
        let constraints = self.base.hosted.constraints().filter(|it| !it.contract.takes_anything());
        constraints.map_or(CapsConstraint::AcceptsAny, |constraints| {
            CapsConstraint::Accepts(constraints.inputs())
        })
    }

    fn is_format_boundary(&self) -> bool {
        self.base.hosted.constraints().is_some_and(|constraints| constraints.converts())
    }

    fn propose_output_caps(&self, input: &Caps) -> Caps {
        let constraints =
            self.base.hosted.constraints().filter(|constraints| constraints.converts());
        let first = constraints.and_then(|constraints| {
            constraints.offers(Some(input)).alternatives().first().cloned()
        });
        first.unwrap_or_else(|| input.clone())
    }

    fn configure_pipeline(&mut self, caps: &Caps) -> Result<ConfigureOutcome, G2gError> {
        let expected = self.input.is_none().then(|| self.propose_output_caps(caps));
        let stream = self.base.admit(caps)?;
        let mut adapter = self.base.adapter()?;
        adapter.set_input(&stream);
        if expected.is_some() {
            adapter.downstream.sent = expected;
        }
        drop(adapter);
        self.base.pushed.awaits_offer = self.handles_orientation();
        (self.input, self.solved) = (Some(stream), None);
        Ok(ConfigureOutcome::Accepted)
    }

    fn configure_output(&mut self, caps: &Caps) -> Result<(), G2gError> {
        let was_converting = self.base.hosted.negotiated_a_conversion();
        let mut adapter = self.base.adapter()?;
        if was_converting {
            adapter.set_solved_output(caps);
        }
        adapter.downstream.sent = Some(caps.clone());
        self.solved = Some(caps.clone());
        Ok(())
    }

    fn process<'a>(
        &'a mut self,
        packet: PipelinePacket,
        out: &'a mut dyn OutputSink,
    ) -> Self::ProcessFuture<'a> {
        Box::pin(async move {
            let outcome = self.handle(packet, Links::One(out)).await;
            self.base.end_if_failed(outcome, Links::One(out)).await
        })
    }

    fn latency(&self) -> LatencyReport {
        self.base.latency(self.input.as_deref())
    }

    fn input_domains(&self) -> DomainSet {
        self.base.input_domains()
    }

    fn output_memory(&self) -> MemoryDomainKind {
        self.base.output_memory()
    }

    fn output_domain_follows_input(&self) -> bool {
        self.base.hosted.constraints().is_some_and(|constraints| constraints.follows_input())
    }

    fn propose_allocation(&self, caps: &Caps) -> Option<AllocationParams> {
        // A transform is asked about its output's caps, but upstream allocates its input.
        self.base.proposal(self.input.as_ref().map_or(caps, |input| &input.caps))
    }

    /// `qos` can change while the stream runs, so reports are always wanted.
    fn handles_qos(&self) -> bool {
        true
    }

    fn relays_qos(&self) -> bool {
        let hosted = &self.base.hosted;
        hosted.host.allows_late_drops(hosted.is_live(0))
    }

    /// A class must see a frame rotated, not marked for the display to rotate.
    fn handles_orientation(&self) -> bool {
        self.base
            .hosted
            .constraints()
            .is_some_and(|constraints| constraints.contract.access != Access::None)
    }

    fn set_bus(&mut self, bus: BusHandle) {
        self.base.hosted.bus.0.lock().bus = Some(bus);
    }

    fn log_category(&self) -> &'static str {
        self.base.hosted.element_class.name
    }
}

impl PadTemplates for PyTransform {
    fn pad_templates() -> Vec<PadTemplate> {
        let rgba = || CapsSet::one(caps::any_rgba());
        vec![PadTemplate::sink(rgba()), PadTemplate::source(rgba())]
    }
}

impl fmt::Debug for PyTransform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let setting = |setting| self.base.hosted.host.setting(setting);
        f.debug_struct("PyTransform")
            .field("module", &format_args!("{}", setting(Setting::Module)))
            .field("class", &format_args!("{}", setting(Setting::Class)))
            .field("input", &self.input.as_ref().map(|input| &input.caps))
            .field("emitted", &self.emitted_count())
            .finish_non_exhaustive()
    }
}
