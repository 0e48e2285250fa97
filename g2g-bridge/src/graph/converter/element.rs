//! The converter as an element of a graph.

use g2g_core::element::{BoxFuture, DynAsyncElement};
use g2g_core::log::Target;
use g2g_core::meta::{Orientation, OrientationMeta, Transform};
use g2g_core::runtime::Registry;
use g2g_core::{
    AllocationParams, AnalyticsMeta, AsyncElement, AudioShape, Caps, CapsConstraint, CapsTransform,
    ConfigureOutcome, Dim, DomainSet, ElementMetadata, FieldTransform, Frame, G2gError,
    MemoryDomainKind, OutputSink, PipelinePacket, RawVideoFormat, RawVideoShape, g2g_debug,
    pcm_formats,
};
use pyml_media::{Geometry, Movement, Placement, Rect};

use super::choice;
use super::plan::{Abilities, Kind, Plan};
use super::stages::Stages;
use crate::elements::base::rotation::{self, StoredOrientation};
use crate::follow::effect::geometry;
use crate::graph::formats;
use crate::hosted::bus::LOG_CATEGORY;
use crate::meta::{self, Labels};

const ANY_SIDE: Dim = Dim::Range { min: 1, max: 32768 };

/// The sides that the solver is offered if the next element refuses its guess.
const LIKELY_SIDES: [u32; 3] = [256, 2048, 8192];

pub(crate) struct Converter {
    plan: Plan,
    stages: Stages,
    instance: String,
    input: Option<Caps>,
    /// The input that the stages are set up for, and the rotation that they apply.
    prepared: Option<(Caps, Orientation)>,
    /// The caps that downstream was last told of.
    sent: Option<Caps>,
    /// Where the image goes, from what frame to what, if it is rotated or gets borders.
    moved: Option<(Placement, Geometry, Geometry)>,
    labels: Labels,
    allocation: Option<AllocationParams>,
}

impl Converter {
    /// `own` is the element that it replaces.
    pub(crate) fn new(plan: Plan, own: Box<dyn DynAsyncElement>, registry: &Registry) -> Self {
        let stages = Stages::new(plan.kind, own, registry);
        Self { stages, ..Self::without_stages(plan) }
    }

    pub(super) fn without_stages(plan: Plan) -> Self {
        let (stages, instance) = (Stages::default(), plan.name.into());
        Self {
            plan,
            stages,
            instance,
            input: None,
            prepared: None,
            sent: None,
            moved: None,
            labels: Labels::default(),
            allocation: None,
        }
    }

    /// Whether it reads no pixels, so that frames may be in any memory.
    fn only_tags(&self) -> bool {
        self.plan.abilities == Abilities::NONE
    }

    async fn convert(
        &mut self,
        mut frame: Frame,
        out: &mut dyn OutputSink,
    ) -> Result<(), G2gError> {
        if let Some(&orientation) = self.plan.rotation.as_ref().and_then(|tag| tag.get()) {
            frame.meta.attach(OrientationMeta { orientation });
        }
        let tag = frame.meta.get::<OrientationMeta>().map(|meta| meta.orientation);
        let applied = tag.filter(|_| self.plan.abilities.upright).unwrap_or(Orientation::Identity);
        self.prepare(applied, out).await?;
        self.plan.history.lock().rotation = tag.filter(|_| applied == Orientation::Identity);
        if self.stages.is_idle() {
            return out.push(PipelinePacket::DataFrame(frame)).await.map(drop);
        }
        let (mut meta, sequence) = (frame.meta.clone(), frame.sequence);
        meta.propagate(self.effect_on_metas());
        if applied != Orientation::Identity {
            meta.attach(OrientationMeta { orientation: Orientation::Identity });
            if self.plan.rotates_for_class {
                meta.attach(StoredOrientation(rotation::orientation(applied)));
            }
        }
        // A box is a share of the frame, so it follows any other change by itself.
        if let Some((placement, from, to)) = &self.moved
            && meta::has_analytics(&meta)
        {
            let mut analytics = meta::read(&meta, Some(*from));
            analytics.iter_mut().for_each(|analytics| analytics.follow(placement, *to));
            meta.attach(AnalyticsMeta::new());
            self.labels.write(&mut meta, analytics);
        }
        for frame in self.stages.run(PipelinePacket::DataFrame(frame)).await? {
            let frame = Frame { meta: meta.clone(), sequence, ..frame };
            out.push(PipelinePacket::DataFrame(frame)).await?;
        }
        Ok(())
    }

    /// Chooses the output, if the input is new. Until a frame comes, the input may be a guess.
    async fn prepare(
        &mut self,
        rotation: Orientation,
        out: &mut dyn OutputSink,
    ) -> Result<(), G2gError> {
        let input = self.input.as_ref().ok_or(G2gError::NotConfigured)?;
        if self.prepared.as_ref().is_some_and(|(caps, old)| caps == input && *old == rotation) {
            return Ok(());
        }
        let (tagged, output) =
            choice::choose(&self.plan, input, rotation).ok_or(G2gError::CapsMismatch)?;
        g2g_debug!(
            Target::named(LOG_CATEGORY, &self.instance),
            "converting {} to {}, with the rotation {rotation:?}",
            tagged.to_gst_string(),
            output.to_gst_string()
        );
        self.moved = geometry(&tagged).zip(geometry(&output)).and_then(|(from, to)| {
            let orientation = rotation::orientation(rotation);
            let movement = Movement::Scale { orientation, adds_borders: self.plan.keeps_shape };
            let placement = movement.placement(from, to);
            let moves = rotation != Orientation::Identity || placement.to != Rect::whole(to.size);
            moves.then_some((placement, from, to))
        });
        let image = self.moved.as_ref().map(|(placement, ..)| placement.to);
        self.stages.configure(&tagged, &output, rotation, image)?;
        self.prepared = Some((input.clone(), rotation));
        if self.sent.replace(output.clone()).as_ref() != Some(&output) {
            out.push(PipelinePacket::CapsChanged(output)).await?;
        }
        Ok(())
    }

    fn effect_on_metas(&self) -> Transform {
        if self.plan.abilities.size { Transform::Scale } else { Transform::Copy }
    }

    /// None stands for any. Ahead of a batch, g2g's solver tries only the first format of each stream.
    fn wanted_formats(&self) -> Vec<RawVideoFormat> {
        let wanted = self.plan.wanted.iter().flatten().filter(|_| self.plan.abilities.format);
        let format = |caps: &Caps| match caps {
            Caps::RawVideo { format, .. } => Some(*format),
            _ => None,
        };
        wanted.filter_map(format).collect()
    }

    /// The size that it scales to, if downstream takes only one.
    fn wanted_size(&self) -> Option<(Dim, Dim)> {
        let mut sizes = self.plan.wanted.iter().flatten().filter_map(Caps::dims);
        let (width, height, _) = sizes.next().filter(|_| self.plan.abilities.size)?;
        let is_only = width.is_fixed()
            && height.is_fixed()
            && sizes.all(|it| (it.0, it.1) == (width, height));
        is_only.then(|| (width.clone(), height.clone()))
    }

    fn video_shapes(&self) -> Vec<RawVideoShape> {
        let can = self.plan.abilities;
        let likely = LIKELY_SIDES.map(Dim::Fixed).into_iter().filter(|_| self.plan.hides_size);
        let mut sides: Vec<_> = likely.map(FieldTransform::Fixed).collect();
        sides.extend(choices(can.size || can.upright || self.plan.hides_size, [ANY_SIDE]));
        let sizes: Vec<_> = match self.wanted_size() {
            Some((width, height)) => vec![[width, height].map(FieldTransform::Fixed)],
            None => sides.into_iter().map(|side| [side.clone(), side]).collect(),
        };
        let shapes = choices(can.format, formats::VIDEO).into_iter().flat_map(|format| {
            let shape = RawVideoShape::PASSTHROUGH.with_format(format);
            let sized =
                move |[width, height]: [_; 2]| shape.clone().with_width(width).with_height(height);
            sizes.iter().cloned().map(sized)
        });
        shapes.collect()
    }

    fn audio_shapes(&self) -> Vec<AudioShape> {
        let can = self.plan.abilities;
        let mut shapes = Vec::new();
        for format in choices(can.format, pcm_formats()) {
            for channels in choices(can.channels, [0, 2, 1]) {
                for sample_rate in choices(can.rate, [0]) {
                    let (format, channels) = (format.clone(), channels.clone());
                    shapes.push(AudioShape { format, channels, sample_rate });
                }
            }
        }
        shapes
    }
}

/// The input's value, and then the `others` if they are allowed.
fn choices<T>(is_free: bool, others: impl IntoIterator<Item = T>) -> Vec<FieldTransform<T>> {
    let others = others.into_iter().filter(|_| is_free).map(FieldTransform::Fixed);
    [FieldTransform::Identity].into_iter().chain(others).collect()
}

impl AsyncElement for Converter {
    type ProcessFuture<'a> = BoxFuture<'a, Result<(), G2gError>>;

    fn intercept_caps(&self, upstream: &Caps) -> Result<Caps, G2gError> {
        Ok(upstream.clone())
    }

    fn caps_constraint_as_transform(&self) -> CapsConstraint<'_> {
        CapsConstraint::DerivedFields(match self.plan.kind {
            _ if self.only_tags() => return CapsConstraint::IdentityAny,
            Kind::Video => CapsTransform::RawVideo {
                accept: formats::VIDEO.into(),
                produce: self.wanted_formats(),
                shapes: self.video_shapes(),
            },
            Kind::Audio => CapsTransform::Audio {
                accept: pcm_formats().into(),
                produce: Vec::new(),
                shapes: self.audio_shapes(),
            },
        })
    }

    fn configure_pipeline(&mut self, caps: &Caps) -> Result<ConfigureOutcome, G2gError> {
        self.input = Some(caps.clone());
        Ok(ConfigureOutcome::Accepted)
    }

    fn process<'a>(
        &'a mut self,
        packet: PipelinePacket,
        out: &'a mut dyn OutputSink,
    ) -> Self::ProcessFuture<'a> {
        Box::pin(async move {
            match packet {
                PipelinePacket::DataFrame(frame) => return self.convert(frame, out).await,
                // It has the runner's choice of output. The next frame brings ours.
                PipelinePacket::CapsChanged(_) => {}
                PipelinePacket::Eos => {
                    for frame in self.stages.run(PipelinePacket::Eos).await? {
                        out.push(PipelinePacket::DataFrame(frame)).await?;
                    }
                }
                PipelinePacket::Flush => {
                    self.stages.run(PipelinePacket::Flush).await?;
                    (self.prepared, self.sent) = (None, None);
                    out.push(PipelinePacket::Flush).await?;
                }
                other => _ = out.push(other).await?,
            }
            Ok(())
        })
    }

    fn meta_transform(&self) -> Option<Transform> {
        Some(self.effect_on_metas())
    }

    fn input_domains(&self) -> DomainSet {
        match self.only_tags() {
            true => DomainSet::ALL,
            false if self.plan.abilities.size => DomainSet::only(MemoryDomainKind::System),
            false => DomainSet::only(MemoryDomainKind::System).with(MemoryDomainKind::SystemView),
        }
    }

    fn output_domain_follows_input(&self) -> bool {
        self.only_tags()
    }

    fn configure_allocation(&mut self, wanted: &AllocationParams) {
        self.allocation = Some(*wanted).filter(|_| self.only_tags());
    }

    fn propose_allocation(&self, _: &Caps) -> Option<AllocationParams> {
        self.allocation
    }

    fn metadata(&self) -> ElementMetadata {
        let description = "Converts raw frames for what follows, or applies their rotation tag";
        ElementMetadata::new("Converter", "Filter/Converter", description, "pyml bridge")
    }

    fn set_instance_name(&mut self, name: String) {
        self.instance = name;
    }

    fn log_category(&self) -> &'static str {
        self.plan.name
    }
}
