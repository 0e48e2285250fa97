//! The caps that an element takes and gives, worked out from its class and
//! its host's settings. A backend negotiates from these alone.

use pyml_catalogue::{ClassSpec, Convention, Role};
use pyml_media::caps::{self, CUDA_MEMORY, RAW_AUDIO, RAW_VIDEO, Structure};
use pyml_media::{
    AUDIO_FORMATS, Access, Error, PIXEL_FORMATS, PixelFormat, Result, RgbLayout, error,
};

use super::Settings;
use super::objects::ObjectFilter;
use crate::runtime::Disposition;
use crate::{Executor, Plan, Setting};

/// The caps of a `text_src` pad.
pub const TEXT_CAPS: &str = "text/x-raw,format=utf8";

#[derive(Debug, Clone, PartialEq)]
pub struct Contract {
    /// The class's name, for messages.
    pub class: String,
    /// What the inputs take, in the order of preference.
    pub input: Vec<Structure>,
    /// What the output gives. `None` if that is the input.
    pub output: Option<Vec<Structure>>,
    pub access: Access,
    /// Whether the class can return an image of another size than it was given.
    pub resizes: bool,
    /// Whether frames in CUDA memory are asked for outright, by `cuda-frames`.
    pub wants_cuda: bool,
    /// The setting `auto-rotate`.
    pub auto_rotates: bool,
    pub convention: Convention,
    /// Whether the class is a companion.
    pub is_builtin: bool,
    pub plan: Plan,
    /// Present if the class has `process_objects`.
    pub objects: Option<ObjectFilter>,
}

impl Contract {
    /// The contract of a class in its own role, with no setting given.
    pub fn of(class: &ClassSpec) -> Result<Self> {
        Self::new(class, class.role, &Settings::default())
    }

    pub(crate) fn new(class: &ClassSpec, role: Role, settings: &Settings) -> Result<Self> {
        let access = match (class.reads_pixels, class.writes_pixels) {
            (false, _) => Access::None,
            (true, true) if role != Role::Sink || class.convention == Convention::Pyml => {
                Access::Write
            }
            (true, _) => Access::Read,
        };
        let default = match class.convention {
            Convention::Pyml | Convention::Builtin => "video/x-raw,format=RGB",
            Convention::G2g => "video/x-raw,format=RGBA",
        };
        let wants_cuda = settings.flag(Setting::CudaFrames);
        let plan = Plan::new(class, role, settings)?;
        let on_device = (class.device_frames || wants_cuda) && !plan.is_remote();
        let is_builtin = class.convention == Convention::Builtin;
        let forced = settings.text(Setting::Format);
        let side = |text: &str, is_own: bool, access: Access| {
            let mut structures = caps::parse(text)?;
            // A companion says exactly which formats and memories it takes.
            if is_builtin {
                return Ok(structures);
            }
            if let Some(format) = forced.filter(|_| is_own) {
                force_format(&mut structures, format)?;
            }
            let mut offered = offer(structures, access, on_device)?;
            if class.convention == Convention::G2g && access != Access::None {
                let is_open =
                    is_own && forced.is_none() && settings.text(Setting::InputCaps).is_none();
                offered.retain_mut(|structure| {
                    !structure.in_cuda_memory()
                        || suit_cuda_hooks(structure, is_open, role != Role::Source)
                });
            }
            Ok(offered)
        };
        let blame = |cause: Error| error!(Caps, "{}: {cause}", class.name);

        let input = settings.text(Setting::InputCaps).or(class.input_caps.as_deref());
        let input = input.unwrap_or(if access == Access::None { RAW_VIDEO } else { default });
        let output = settings.text(Setting::OutputCaps).or(class.output_caps.as_deref());
        let output = match role {
            Role::Source => Some(output.unwrap_or(default)),
            Role::Sink => None,
            Role::Transform | Role::Aggregator => output,
        };
        let is_source = role == Role::Source;
        Ok(Self {
            class: class.name.clone(),
            input: side(input, !is_source, access).map_err(blame)?,
            output: output
                .map(|text| side(text, is_source, Access::Write))
                .transpose()
                .map_err(blame)?,
            access,
            resizes: class.convention == Convention::Pyml && access != Access::None,
            wants_cuda,
            auto_rotates: settings.flag(Setting::AutoRotate),
            convention: class.convention,
            is_builtin,
            plan,
            objects: ObjectFilter::new(class, role, settings)?,
        })
    }

    /// What becomes of a frame that the class is not called for.
    pub(crate) fn when_not_called(&self) -> Disposition {
        if self.output.is_some() { Disposition::Dropped } else { Disposition::Forward }
    }

    /// The error for output caps that downstream does not take.
    pub fn unwanted(&self, given: &str, wanted: &str) -> Error {
        error!(
            Caps,
            "{} gives {given}, but the next element takes {wanted}; put a converter after it",
            self.class
        )
    }

    /// Whether the class looks only at analytics and text, whatever else it is given.
    pub fn takes_anything(&self) -> bool {
        self.is_builtin && self.input[0].name == "ANY"
    }

    /// Whether frames that are in a [`SharedBlock`](crate::remote::SharedBlock) would save a copy.
    pub fn wants_shared_memory(&self) -> bool {
        self.plan.executor == Executor::Process && self.access != Access::None
    }

    /// Whether the class can take a frame that is in CUDA memory.
    pub fn takes_cuda(&self) -> bool {
        self.input.iter().any(Structure::in_cuda_memory)
    }

    /// Whether Python can meet CUDA memory, rather than only pass it on.
    pub fn uses_cuda(&self) -> bool {
        (self.access != Access::None && self.takes_cuda())
            || self.output.iter().flatten().any(Structure::in_cuda_memory)
    }

    /// The error for input caps that are not among the class's.
    pub fn refusal(&self, offered: &str) -> Error {
        let takes = |media: &str| self.input.iter().any(|caps| caps.name.starts_with(media));
        let is_other_media = [(RAW_AUDIO, "audio/"), (RAW_VIDEO, "video/")]
            .into_iter()
            .any(|(raw, media)| offered.starts_with(raw) && !takes(media));
        let cure = match offered {
            _ if is_other_media => "link it to a stream of that kind, or change its INPUT_CAPS",
            _ if offered.starts_with(RAW_AUDIO) => {
                "put a converter ahead of it, such as audioconvert ! audioresample"
            }
            _ if offered.starts_with(RAW_VIDEO) => {
                "put a converter ahead of it, such as videoconvert"
            }
            _ => "put a converter ahead of it",
        };
        error!(
            Caps,
            "{} takes {}, but was given {offered}; {cure}",
            self.class,
            caps::join(&self.input)
        )
    }
}

fn force_format(structures: &mut Vec<Structure>, format: &str) -> Result<()> {
    structures.retain(|structure| structure.name == RAW_VIDEO);
    if structures.is_empty() {
        return Err(error!(
            Caps,
            "property \"format\" is for raw video, which the class does not use"
        ));
    }
    let known = PIXEL_FORMATS.iter().find(|known| known.name.eq_ignore_ascii_case(format));
    let format = known.map_or(format, |known| known.name);
    structures.iter_mut().for_each(|structure| structure.set("format", format));
    Ok(())
}

/// Narrows declared caps to what a class can be shown, in each memory that it takes.
fn offer(declared: Vec<Structure>, access: Access, on_device: bool) -> Result<Vec<Structure>> {
    let mut offered = Vec::new();
    for mut structure in declared {
        let mut memories = vec![structure.features.clone()];
        match structure.name.as_str() {
            RAW_VIDEO if access == Access::None && structure.features.is_none() => {
                memories.extend([Some(CUDA_MEMORY.into()), Some("ANY".into())]);
            }
            RAW_VIDEO if access == Access::None => {}
            RAW_VIDEO => {
                narrow(&mut structure, PIXEL_FORMATS.iter().map(|format| format.name))?;
                if on_device {
                    memories = vec![Some(CUDA_MEMORY.into()), None];
                }
            }
            RAW_AUDIO => {
                narrow(&mut structure, AUDIO_FORMATS.iter().map(|(name, _)| *name))?;
                structure.set("layout", "interleaved");
            }
            _ => {}
        }
        offered.extend(memories.iter().map(|memory| structure.with_features(memory.as_deref())));
    }
    Ok(offered)
}

/// The `g2g_*_cuda` hooks take NV12 or P010. RGB is converted for them, if the
/// class is `given` frames. A class that names RGB is `open` to those two as well.
/// Returns whether any format is left.
fn suit_cuda_hooks(structure: &mut Structure, open: bool, given: bool) -> bool {
    const NATIVE: [&str; 2] = ["NV12", "P010_10LE"];
    let declared: Vec<_> = structure
        .alternatives("format")
        .unwrap_or_default()
        .into_iter()
        .filter_map(PixelFormat::named)
        .collect();
    let rgb: Vec<_> = declared
        .iter()
        .filter(|pixel| RgbLayout::of(pixel).is_some())
        .map(|pixel| pixel.name)
        .collect();
    let is_taken =
        |name: &&str| (open && !rgb.is_empty()) || declared.iter().any(|pixel| pixel.name == *name);
    let formats: Vec<_> =
        NATIVE.into_iter().filter(is_taken).chain(rgb.iter().copied().filter(|_| given)).collect();
    structure.set_alternatives("format", &formats);
    !formats.is_empty()
}

fn narrow(structure: &mut Structure, known: impl Iterator<Item = &'static str>) -> Result<()> {
    let known: Vec<_> = known.collect();
    let kept = match structure.alternatives("format") {
        Some(names) => {
            names.iter().filter_map(|name| known.iter().find(|k| *k == name).copied()).collect()
        }
        None => known.clone(),
    };
    if kept.is_empty() {
        return Err(error!(
            Caps,
            "{structure} has none of the formats that a class can use: {}",
            known.join(", ")
        ));
    }
    structure.set_alternatives("format", &kept);
    Ok(())
}
