//! Answers caps queries from a class's contract, and chooses the output's caps.

use std::sync::Arc;

use gst::CapsIntersectMode::First;
use gst::prelude::*;
use pyml_host::Contract;
use pyml_media::caps::{self, RAW_VIDEO, Structure};
use pyml_media::{Error, Result, error};

use super::batch;
use super::stream::StreamCaps;
use crate::memory::cuda;
use crate::meta::tensors::without_tensors;

const SIZE_FIELDS: [&str; 2] = ["width", "height"];

/// A contract, with its caps in GStreamer's terms.
pub(crate) struct ElementCaps {
    pub(crate) contract: Arc<Contract>,
    pub(crate) input: gst::Caps,
    pub(crate) output: Option<gst::Caps>,
}

impl ElementCaps {
    pub(crate) fn new(contract: Arc<Contract>) -> Result<Self> {
        let parse = |structures: &[Structure]| parse(&contract, structures);
        Ok(Self {
            input: parse(&contract.input)?,
            output: contract.output.as_deref().map(parse).transpose()?,
            contract,
        })
    }

    /// What one `side` of a filter can have, given what the peer of the `other` side
    /// can. That is asked with a filter.
    pub(crate) fn through(
        &self,
        side: gst::PadDirection,
        other: Option<impl Fn(&gst::Caps) -> gst::Caps>,
        filter: Option<&gst::CapsRef>,
    ) -> gst::Caps {
        let ours = match (&self.output, other) {
            (Some(output), _) if side == gst::PadDirection::Src => output.clone(),
            (Some(output), Some(other)) => {
                let mut suited = suited_to(&self.input, &other(output), output);
                suited.merge(self.input.clone());
                suited
            }
            (_, None) => self.input.clone(),
            (None, Some(other)) => {
                let wanted = narrowed(self.input.clone(), filter.map(without_size).as_deref());
                let mut same = without_tensors(other(&without_tensors(wanted)));
                // The same size comes first, since most classes keep it.
                if self.contract.resizes {
                    let any_size = without_size(&same).intersect_with_mode(&self.input, First);
                    same.merge(any_size);
                }
                same
            }
        };
        narrowed(ours, filter)
    }

    /// Whether the class can stand between `streammux` and `streamdemux`.
    pub(crate) fn suits_batches(&self) -> bool {
        self.output.is_none() && self.input.can_intersect(&batch::STREAM_CAPS)
    }

    pub(crate) fn admit(&self, caps: &gst::CapsRef) -> Result<Arc<StreamCaps>> {
        if !caps.can_intersect(&self.input) {
            return Err(self.refusal(caps));
        }
        let read =
            if self.contract.takes_anything() { StreamCaps::lenient } else { StreamCaps::new };
        let stream = read(caps.to_owned())?;
        if stream.pool.is_some() && self.contract.uses_cuda() {
            cuda::check()?;
        }
        Ok(stream)
    }

    /// The stream for buffers that come with no caps, as a file's do.
    pub(crate) fn assume(&self) -> Result<Arc<StreamCaps>> {
        let mut caps = self.input.clone();
        if caps.is_any() {
            return StreamCaps::new(caps);
        }
        caps.truncate();
        if caps
            .structure(0)
            .is_some_and(|first| [RAW_VIDEO, caps::RAW_AUDIO].contains(&first.name().as_str()))
        {
            return Err(self.contract.refusal("bytes with no caps"));
        }
        caps.fixate();
        StreamCaps::new(caps)
    }

    pub(crate) fn refusal(&self, caps: &gst::CapsRef) -> Error {
        self.contract.refusal(&caps.to_string())
    }

    /// The error for caps that the peer of `src` does not take.
    pub(crate) fn unwanted(&self, src: &gst::Pad, caps: &gst::CapsRef) -> Error {
        self.contract.unwanted(&caps.to_string(), &src.peer_query_caps(None).to_string())
    }

    /// The output's stream. A video frame's size stays open if the class can choose it.
    pub(crate) fn choose_output(
        &self,
        src: &gst::Pad,
        input: Option<&Arc<StreamCaps>>,
    ) -> Result<Arc<StreamCaps>> {
        let declared = match (&self.output, input) {
            (Some(declared), _) if !declared.is_any() => declared,
            (_, Some(input)) => return Ok(input.clone()),
            (_, None) => {
                return Err(error!(
                    Caps,
                    "{} must say what it gives, in OUTPUT_CAPS", self.contract.class
                ));
            }
        };
        let wanted = declared.intersect_with_mode(&src.peer_query_caps(Some(declared)), First);
        // Where there is a choice, stay in the input's memory. A source uses a GPU if it can.
        let on_device = input.map_or_else(
            || self.contract.uses_cuda() && cuda::check().is_ok(),
            |input| input.pool.is_some(),
        );
        let candidates =
            if wanted.is_empty() { Vec::new() } else { caps::parse(&wanted.to_string())? };
        let input = input.map(|input| caps::first(&input.caps.to_string())).transpose()?;
        let chosen = self.contract.choose_output(candidates, input.as_ref(), on_device);
        let mut chosen = chosen.ok_or_else(|| self.unwanted(src, declared))?;
        // GStreamer's video caps are not complete without these.
        for (field, value) in [("pixel-aspect-ratio", "1/1"), ("framerate", "0/1")] {
            if chosen.name == RAW_VIDEO && chosen.get(field).is_none() {
                chosen.set(field, value);
            }
        }
        let mut caps = parse(&self.contract, &[chosen])?;
        caps.fixate();
        caps.make_mut().iter_mut().for_each(place_channels);
        StreamCaps::new(caps)
    }
}

/// More than two channels cannot be converted without places. These are the usual ones, as in WAV.
fn place_channels(caps: &mut gst::StructureRef) {
    const MASKS: [u64; 6] = [0xb, 0x33, 0x37, 0x3f, 0x13f, 0xc3f];
    if let Ok(channels @ 3..) = caps.get::<i32>("channels")
        && caps.name() == caps::RAW_AUDIO
        && !caps.has_field("channel-mask")
    {
        let mask = MASKS.get(channels as usize - 3).copied().unwrap_or(0);
        caps.set("channel-mask", gst::Bitmask::new(mask));
    }
}

fn parse(contract: &Contract, structures: &[Structure]) -> Result<gst::Caps> {
    let text = caps::join(structures);
    text.parse()
        .map_err(|_| error!(Caps, "{}: GStreamer cannot read the caps {text:?}", contract.class))
}

/// `input` at the sizes and rates that are `wanted` of an output which leaves them open.
/// Most classes that change a frame's format keep those.
fn suited_to(input: &gst::CapsRef, wanted: &gst::CapsRef, declared: &gst::CapsRef) -> gst::Caps {
    let mut shapes = gst::Caps::new_empty();
    for structure in wanted.iter().filter(|structure| structure.name() == RAW_VIDEO) {
        let is_open = |field: &str| {
            ["width", "height", "framerate"].contains(&field)
                && declared.iter().all(|own| !own.has_field(field))
        };
        let fields = structure
            .iter()
            .filter(|(field, _)| is_open(field))
            .map(|(field, value)| (field, value.clone()));
        shapes.merge_structure_full(
            gst::Structure::from_iter(RAW_VIDEO, fields),
            Some(gst::CapsFeatures::new_any()),
        );
    }
    shapes.intersect_with_mode(input, First)
}

/// `caps` within `filter`, in our order of preference.
pub(crate) fn narrowed(caps: gst::Caps, filter: Option<&gst::CapsRef>) -> gst::Caps {
    match filter {
        Some(filter) => caps.intersect_with_mode(filter, First),
        None => caps,
    }
}

pub(crate) fn without_size(caps: &gst::CapsRef) -> gst::Caps {
    let mut caps = caps.to_owned();
    for structure in caps.make_mut().iter_mut().filter(|structure| structure.name() == RAW_VIDEO) {
        structure.remove_fields(SIZE_FIELDS);
    }
    caps
}

/// Has upstream crop its frames, and not just mark the part that counts.
pub(crate) fn refuse_crop_meta(query: &mut gst::query::Allocation) {
    while let Some(index) = query.find_allocation_meta::<gst_video::VideoCropMeta>() {
        query.remove_nth_allocation_meta(index);
    }
}

/// `caps` for the same images on their side.
pub(crate) fn transposed(caps: &gst::CapsRef) -> gst::Caps {
    const ASPECT: &str = "pixel-aspect-ratio";
    let mut caps = caps.to_owned();
    for structure in caps.make_mut().iter_mut().filter(|structure| structure.name() == RAW_VIDEO) {
        let [width, height] = SIZE_FIELDS.map(|field| structure.value(field).ok().cloned());
        structure.remove_fields(SIZE_FIELDS);
        for (field, value) in SIZE_FIELDS.into_iter().zip([height, width]) {
            value.into_iter().for_each(|value| structure.set_value(field, value));
        }
        if let Some(aspect) =
            structure.get::<gst::Fraction>(ASPECT).ok().filter(|it| it.numer() > 0)
        {
            structure.set(ASPECT, gst::Fraction::new(aspect.denom(), aspect.numer()));
        }
    }
    caps
}
