//! One element for every raw conversion. It chooses its output, and g2g's elements make it.

mod choice;
mod downmix;
mod element;
mod plan;
mod stages;

use g2g_core::element::DynAsyncElement;
use g2g_core::runtime::{LaunchFactory, Registry};
use g2g_core::{CapsSet, Dim, PadTemplate, Rate};

pub(super) use self::element::Converter;
pub(super) use self::plan::{Abilities, Converters, Kind, Plan, tagged};
pub(super) use self::stages::STAGES;
use super::formats;

/// The type name of `autovideoflip`.
pub(super) const AUTOMATIC_FLIP: &str = "AutoVideoFlip";

/// Adds `autovideoflip`, which stands for GStreamer's `videoflip method=automatic`.
pub(crate) fn register(registry: &mut Registry) {
    let all = formats::VIDEO.map(|format| formats::video(format, Dim::Any, Dim::Any, Rate::Any));
    let all = CapsSet::from_alternatives(all.into());
    let templates = vec![PadTemplate::sink(all.clone()), PadTemplate::source(all)];
    registry.register_launch(LaunchFactory::new("autovideoflip", templates, placeholder));
}

/// Holds a node until its converter can be made. By itself it refuses a frame that needs work.
pub(super) fn placeholder() -> Box<dyn DynAsyncElement> {
    let upright = Abilities { upright: true, ..Abilities::NONE };
    Box::new(Converter::without_stages(Plan::new(AUTOMATIC_FLIP, Kind::Video, upright)))
}
