//! g2g's elements, run one after another inside a converter.

use std::task::{Context, Poll};

use g2g_core::AudioFormat::PcmF32Le;
use g2g_core::RawVideoFormat::{self, *};
use g2g_core::element::DynAsyncElement;
use g2g_core::meta::Orientation;
use g2g_core::runtime::Registry;
use g2g_core::{
    Caps, Colorimetry, Dim, Frame, G2gError, OutputSink, PipelinePacket, PropValue, PushOutcome,
};
use pyml_media::Rect;

use super::downmix;
use super::plan::Kind;
use crate::follow::effect::geometry;
use crate::graph::formats;

/// The elements that a registry must have.
pub(crate) const STAGES: [&str; 7] = [
    "videoconvert",
    "videoflip",
    "videoscale",
    "videobox",
    "audioconvert",
    "audiomixmatrix",
    "audioresample",
];

const VIDEO: [&str; 6] =
    ["videoconvert", "videoflip", "videoscale", "videoconvert", "videobox", "videoconvert"];
const FLIP: usize = 1;
const BORDERS: usize = 4;
const AUDIO: [&str; 4] = ["audioconvert", "audiomixmatrix", "audioconvert", "audioresample"];
const DOWNMIX: usize = 1;

/// The formats that g2g both scales and rotates.
const WORKABLE: [RawVideoFormat; 9] =
    [Rgba8, Bgra8, Nv12, I420, I420p10, I420p12, I444, I444p10, I444p12];

#[derive(Default)]
pub(super) struct Stages {
    elements: Vec<Box<dyn DynAsyncElement>>,
    /// Those that the present caps need, in order.
    active: Vec<usize>,
    /// Whether the scaler is `videoconvertscale`, which can do both in one pass.
    scaler_converts: bool,
}

impl Stages {
    /// `own` is the element that the pipeline named, with its properties.
    pub(super) fn new(kind: Kind, own: Box<dyn DynAsyncElement>, registry: &Registry) -> Self {
        let names: &[_] = if kind == Kind::Video { &VIDEO } else { &AUDIO };
        let mut elements: Vec<_> =
            names.iter().filter_map(|it| registry.make_element(it)).collect();
        let scaler_converts = own.log_category() == "VideoConvertScale";
        let name = if scaler_converts { "VideoScale" } else { own.log_category() };
        if let Some(stage) = elements.iter_mut().rfind(|stage| stage.log_category() == name) {
            *stage = own;
        }
        Self { elements, active: Vec::new(), scaler_converts }
    }

    pub(super) fn is_idle(&self) -> bool {
        self.active.is_empty()
    }

    /// `image` is the part of the output that the input fills, if not all of it.
    pub(super) fn configure(
        &mut self,
        input: &Caps,
        output: &Caps,
        rotation: Orientation,
        image: Option<Rect>,
    ) -> Result<(), G2gError> {
        let borders = image.zip(geometry(output)).map(|(Rect { x, y, w, h }, frame)| {
            let whole = Rect::whole(frame.size);
            [x, y, whole.w - x - w, whole.h - y - h].map(|pixels| pixels as u32)
        });
        let borders = borders.unwrap_or_default();
        let steps = match input {
            Caps::Audio { .. } => self.audio_steps(input, output)?,
            _ => {
                self.video_steps(input, output, rotation, borders).ok_or(G2gError::CapsMismatch)?
            }
        };
        self.active.clear();
        let mut current = input;
        for (number, next) in steps.iter().enumerate() {
            let rotates = number == FLIP && rotation != Orientation::Identity;
            if rotates || differs(current, next) {
                let stage = self.elements.get_mut(number).ok_or(G2gError::NotConfigured)?;
                if rotates {
                    set(&mut **stage, "method", PropValue::Str(method(rotation).into()))?;
                }
                if number == BORDERS {
                    for (side, pixels) in
                        ["left", "top", "right", "bottom"].into_iter().zip(borders)
                    {
                        set(&mut **stage, side, PropValue::Int(-i64::from(pixels)))?;
                    }
                }
                stage.configure_pipeline(current)?;
                stage.configure_output(next)?;
                self.active.push(number);
            }
            current = next;
        }
        Ok(())
    }

    /// The caps after each of [`AUDIO`].
    fn audio_steps(&mut self, input: &Caps, output: &Caps) -> Result<Vec<Caps>, G2gError> {
        let (
            &Caps::Audio { channels: inputs, sample_rate, .. },
            &Caps::Audio { format, channels, channel_layout, .. },
        ) = (input, output)
        else {
            return Err(G2gError::CapsMismatch);
        };
        let mut steps = vec![input.clone(); 2];
        if let Some(matrix) = downmix::matrix(input, channels) {
            let mixer = &mut **self.elements.get_mut(DOWNMIX).ok_or(G2gError::NotConfigured)?;
            set(mixer, "in-channels", PropValue::Uint(inputs.into()))?;
            set(mixer, "out-channels", PropValue::Uint(channels.into()))?;
            set(mixer, "matrix", PropValue::Str(matrix))?;
            steps =
                [inputs, channels].map(|count| formats::audio(PcmF32Le, count, sample_rate)).into();
        }
        steps.extend([
            Caps::Audio { format, channels, sample_rate, channel_layout },
            output.clone(),
        ]);
        Ok(steps)
    }

    /// The caps after each of [`VIDEO`].
    fn video_steps(
        &self,
        input: &Caps,
        output: &Caps,
        rotation: Orientation,
        borders: [u32; 4],
    ) -> Option<Vec<Caps>> {
        let Caps::RawVideo { format: from, width, height, colorimetry: tags_in, .. } = input else {
            return None;
        };
        let Caps::RawVideo {
            format: to, width: across, height: down, colorimetry: tags_out, ..
        } = output
        else {
            return None;
        };
        let [left, top, right, bottom] = borders;
        let inner = |side: &Dim, less| Some(Dim::Fixed(side.fixed()? - less));
        let image = (&inner(across, left + right)?, &inner(down, top + bottom)?);
        let upright = if rotation.swaps_dims() { (height, width) } else { (width, height) };
        let (rotates, scales) = (rotation != Orientation::Identity, upright != image);
        let works = |format: &RawVideoFormat| {
            let only_scales = [Rgb8, I422, I422p10, I422p12].contains(format);
            WORKABLE.contains(format) || (!rotates && (only_scales || !scales))
        };
        // g2g changes the matrix or the range only on the way to or from RGB.
        let recolours = formats::is_yuv(*from)
            && formats::is_yuv(*to)
            && tags_in.yuv_conversion() != tags_out.yuv_conversion();
        let (format, tags) = match () {
            () if recolours => (Rgba8, Colorimetry::UNKNOWN),
            () if works(from) => (*from, *tags_in),
            () if works(to) => (*to, *tags_out),
            () if formats::is_yuv(*from) || *from == Gray8 => (I444, *tags_in),
            () => (Rgba8, Colorimetry::UNKNOWN),
        };
        let caps = |format, tags, (new_width, new_height): (&Dim, &Dim)| {
            let mut caps = crate::caps::with_size(input, new_width.clone(), new_height.clone());
            if let Caps::RawVideo { format: own, colorimetry, .. } = &mut caps {
                (*own, *colorimetry) = (format, tags);
            }
            caps
        };
        let has_borders = borders != [0; 4];
        let is_one_pass =
            self.scaler_converts && scales && !has_borders && matches!(to, Rgba8 | Bgra8 | Rgb8);
        let scaled = if is_one_pass { output.clone() } else { caps(format, tags, image) };
        let [boxed, framed] = [image, (across, down)].map(|size| match has_borders {
            true => caps(Rgba8, Colorimetry::UNKNOWN, size),
            false => scaled.clone(),
        });
        let [stored, upright] = [(width, height), upright].map(|size| caps(format, tags, size));
        Some(vec![stored, upright, scaled, boxed, framed, output.clone()])
    }

    /// The frames that come of `packet`, which each active stage gets in turn.
    pub(super) async fn run(&mut self, packet: PipelinePacket) -> Result<Vec<Frame>, G2gError> {
        let mut frames = Frames(Vec::new());
        let (ends, flushes) =
            (matches!(packet, PipelinePacket::Eos), matches!(packet, PipelinePacket::Flush));
        if let PipelinePacket::DataFrame(frame) = packet {
            frames.0.push(frame);
        }
        for number in &self.active {
            let data = std::mem::take(&mut frames.0).into_iter().map(PipelinePacket::DataFrame);
            let event =
                ends.then_some(PipelinePacket::Eos).or(flushes.then_some(PipelinePacket::Flush));
            for packet in data.chain(event) {
                self.elements[*number].process(packet, &mut frames).await?;
            }
        }
        Ok(frames.0)
    }
}

fn set(stage: &mut dyn DynAsyncElement, name: &str, value: PropValue) -> Result<(), G2gError> {
    stage.set_property(name, value).map_err(|_| G2gError::NotConfigured)
}

/// Whether it takes more than a new tag to get from one to the other.
fn differs(one: &Caps, other: &Caps) -> bool {
    let essence = |caps: &Caps| match caps.clone() {
        Caps::RawVideo { format, width, height, framerate, .. } => {
            formats::video(format, width, height, framerate)
        }
        Caps::Audio { format, channels, sample_rate, .. } => {
            formats::audio(format, channels, sample_rate)
        }
        other => other,
    };
    essence(one) != essence(other)
}

fn method(rotation: Orientation) -> &'static str {
    match rotation {
        Orientation::Identity => "none",
        Orientation::Rotate90Cw => "clockwise",
        Orientation::Rotate180 => "rotate-180",
        Orientation::Rotate90Ccw => "counterclockwise",
        Orientation::HorizontalMirror => "horizontal-flip",
        Orientation::VerticalMirror => "vertical-flip",
        Orientation::Transpose => "upper-left-diagonal",
        Orientation::Transverse => "upper-right-diagonal",
    }
}

/// Collects a stage's frames, and drops its events.
struct Frames(Vec<Frame>);

impl OutputSink for Frames {
    fn poll_push(
        &mut self,
        _: &mut Context<'_>,
        packet: &mut Option<PipelinePacket>,
    ) -> Poll<Result<PushOutcome, G2gError>> {
        if let Some(PipelinePacket::DataFrame(frame)) = packet.take() {
            self.0.push(frame);
        }
        Poll::Ready(Ok(PushOutcome::Accepted))
    }
}
