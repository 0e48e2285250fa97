//! An element with one input: a transform, or a sink.

use std::fmt;
use std::sync::Arc;

use g2g_core::element::BoxFuture;
use g2g_core::{
    AllocationParams, AsyncElement, BusHandle, Caps, CapsConstraint, CapsSet, ConfigureOutcome,
    DomainSet, Frame, G2gError, LatencyReport, MemoryDomainKind, OutputSink, PadTemplate,
    PadTemplates, PipelinePacket, Segment,
};
use pyml_catalogue::{Role, Value};
use pyml_host::Setting;
use pyml_media::{Access, Media, Pad};

use super::Shell;
use super::base::links::Links;
use super::base::station::{Arrival, Pending};
use crate::caps;
use crate::caps::stream::StreamCaps;
use crate::compat::gap;
use crate::hosted::Hosted;
use crate::hosted::element_class::ElementClass;
use crate::hosted::utf8::Utf8Joiner;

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
    pub(super) shell: Shell,
    input: Option<Arc<StreamCaps>>,
    /// The solver's choice of output caps.
    solved: Option<Caps>,
    segment: Option<Segment>,
    characters: Utf8Joiner,
    late_dropped: u64,
    /// Whether a frame was dropped since the last that the class saw.
    discont: bool,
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
        let shell = Shell::new(hosted);
        Self {
            shell,
            input: None,
            solved: None,
            segment: None,
            characters: Utf8Joiner::default(),
            late_dropped: 0,
            discont: false,
        }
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
        self.shell.tally.emitted
    }

    /// How many frames were dropped because they would have reached the sink too late.
    pub fn late_dropped_count(&self) -> u64 {
        self.late_dropped
    }

    fn with(self, setting: Setting, value: Value) -> Self {
        self.checked(|hosted| hosted.set(&setting.spec().name(), value))
    }

    /// Only an element that is already configured refuses a setting.
    fn checked(self, set: impl FnOnce(&Hosted) -> pyml_media::Result<()>) -> Self {
        if let Err(cause) = set(&self.shell.hosted) {
            self.shell.hosted.fail(&cause);
        }
        self
    }

    fn shell(&self) -> &Shell {
        &self.shell
    }

    fn is_late(&self, frame: &Frame, stream: &StreamCaps) -> bool {
        let Some(earliest) = self.shell.tally.earliest else { return false };
        let running_time =
            |pts| self.segment.map_or(Some(pts), |segment| segment.to_running_time(pts));
        stream.format.video().is_some()
            && frame.timing.pts().and_then(running_time).is_some_and(|time| time < earliest)
            && self.shell.hosted.host.flag(Setting::Qos)
    }

    pub(super) async fn handle(
        &mut self,
        packet: PipelinePacket,
        mut links: Links<'_>,
    ) -> Result<(), G2gError> {
        if self.shell.has_crew() {
            self.shell.hosted.signal.receive(&packet);
        }
        let stream = self.input.clone().ok_or(G2gError::NotConfigured)?;
        match packet {
            PipelinePacket::DataFrame(frame) if self.is_late(&frame, &stream) => {
                self.late_dropped += 1;
                self.discont = true;
                self.shell.hosted.host.stats().count_drop();
                self.shell.collect(links).await
            }
            PipelinePacket::DataFrame(frame) => {
                let frame = match stream.format.media {
                    Media::Text => self.characters.complete(frame),
                    _ => Some(frame),
                };
                let Some(frame) = frame else { return self.shell.collect(links).await };
                let discont = std::mem::take(&mut self.discont);
                let arrival = Arrival { frame, stream, index: 0, discont };
                self.shell.feed(links, arrival, Vec::new(), true).await
            }
            PipelinePacket::CapsChanged(caps) => {
                // The graph runner has configured the element by now, but a simpler one has not.
                let is_new = caps != stream.caps && self.solved.as_ref() != Some(&caps);
                if is_new && !self.is_format_boundary() {
                    self.configure_pipeline(&caps)?;
                }
                self.shell.run(links, |station, way| station.announce(way)).await
            }
            PipelinePacket::Segment(segment) => {
                if gap::is_report(segment, self.segment.replace(segment).unwrap_or_default()) {
                    return self.shell.queue(links, Pending::Gap(segment)).await;
                }
                self.shell.settle(links.reborrow()).await?;
                self.shell.hosted.host.new_segment();
                self.shell.run(links, move |station, way| station.pass_segment(segment, way)).await
            }
            PipelinePacket::Flush => {
                self.shell.tally.earliest = None;
                self.characters = Utf8Joiner::default();
                self.shell.flush(links).await
            }
            PipelinePacket::Eos => {
                if let Some(frame) = self.characters.end() {
                    let arrival = Arrival { frame, stream, index: 0, discont: false };
                    self.shell.feed(links.reborrow(), arrival, Vec::new(), true).await?;
                }
                self.shell.run(links, |station, way| station.drain(way)).await
            }
            other => self.shell.run(links, |_, way| way.send(Pad::Src, other)).await,
        }
    }
}

impl AsyncElement for PyTransform {
    type ProcessFuture<'a> = BoxFuture<'a, Result<(), G2gError>>;

    common_methods!();

    fn intercept_caps(&self, upstream: &Caps) -> Result<Caps, G2gError> {
        self.shell.intercept(upstream)
    }

    fn caps_constraint_as_transform(&self) -> CapsConstraint<'_> {
        self.shell
            .hosted
            .constraints()
            .map_or(CapsConstraint::IdentityAny, |constraints| constraints.as_transform())
    }

    fn caps_constraint_as_sink(&self) -> CapsConstraint<'_> {
        let constraints = self.shell.hosted.constraints();
        constraints.map_or(CapsConstraint::AcceptsAny, |constraints| {
            CapsConstraint::Accepts(constraints.inputs())
        })
    }

    fn is_format_boundary(&self) -> bool {
        self.shell.hosted.constraints().is_some_and(|constraints| constraints.converts())
    }

    fn propose_output_caps(&self, input: &Caps) -> Caps {
        let constraints =
            self.shell.hosted.constraints().filter(|constraints| constraints.converts());
        let first = constraints.and_then(|constraints| {
            constraints.offers(Some(input)).alternatives().first().cloned()
        });
        first.unwrap_or_else(|| input.clone())
    }

    fn configure_pipeline(&mut self, caps: &Caps) -> Result<ConfigureOutcome, G2gError> {
        let expected = self.input.is_none().then(|| self.propose_output_caps(caps));
        let stream = self.shell.admit(caps)?;
        let mut station = self.shell.station()?;
        station.set_input(&stream);
        if expected.is_some() {
            station.downstream.sent = expected;
        }
        drop(station);
        self.shell.tally.awaits_offer = self.handles_orientation();
        (self.input, self.solved) = (Some(stream), None);
        Ok(ConfigureOutcome::Accepted)
    }

    fn configure_output(&mut self, caps: &Caps) -> Result<(), G2gError> {
        let was_converting = self.shell.hosted.negotiated_a_conversion();
        let mut station = self.shell.station()?;
        if was_converting {
            station.set_solved_output(caps);
        }
        station.downstream.sent = Some(caps.clone());
        self.solved = Some(caps.clone());
        Ok(())
    }

    fn process<'a>(
        &'a mut self,
        packet: PipelinePacket,
        out: &'a mut dyn OutputSink,
    ) -> Self::ProcessFuture<'a> {
        Box::pin(self.handle(packet, Links::One(out)))
    }

    fn latency(&self) -> LatencyReport {
        self.shell.latency(self.input.as_deref())
    }

    fn input_domains(&self) -> DomainSet {
        self.shell.input_domains()
    }

    fn output_memory(&self) -> MemoryDomainKind {
        self.shell.output_memory()
    }

    fn output_domain_follows_input(&self) -> bool {
        self.shell.hosted.constraints().is_some_and(|constraints| constraints.follows_input())
    }

    fn propose_allocation(&self, caps: &Caps) -> Option<AllocationParams> {
        // A transform is asked about its output's caps, but upstream allocates its input.
        self.shell.proposal(self.input.as_ref().map_or(caps, |input| &input.caps))
    }

    /// `qos` can change while the stream runs, so reports are always wanted.
    fn handles_qos(&self) -> bool {
        true
    }

    fn relays_qos(&self) -> bool {
        true
    }

    /// A class must see a picture turned, not marked for the display to turn.
    fn handles_orientation(&self) -> bool {
        self.shell
            .hosted
            .constraints()
            .is_some_and(|constraints| constraints.contract.access != Access::None)
    }

    fn set_bus(&mut self, bus: BusHandle) {
        self.shell.hosted.identity.lock().bus = Some(bus);
    }

    fn log_category(&self) -> &'static str {
        self.shell.hosted.element_class.name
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
        let setting = |setting| self.shell.hosted.host.setting(setting);
        f.debug_struct("PyTransform")
            .field("module", &format_args!("{}", setting(Setting::Module)))
            .field("class", &format_args!("{}", setting(Setting::Class)))
            .field("input", &self.input.as_ref().map(|input| &input.caps))
            .field("emitted", &self.emitted_count())
            .finish_non_exhaustive()
    }
}
