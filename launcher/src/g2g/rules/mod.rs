//! The rules that rewrite a gst-launch pipeline for g2g.

pub(super) mod classes;
pub(crate) mod companions;
pub(super) mod cuda;
mod elements;
mod files;
pub(super) mod filters;
pub(super) mod links;
mod queues;

use self::elements::{decoders, enums, implied, names, network, patterns, properties};
use super::pipeline::Pipeline;
use crate::failure::Failure;

type RewriteRule = fn(&mut Pipeline) -> Result<(), Failure>;

/// Each fixes one difference between the spellings.
pub(super) const RULES: &[RewriteRule] = &[
    implied::drop_properties,
    companions::describe,
    companions::drop_unwanted_streams,
    classes::spell_properties,
    queues::check_properties,
    enums::spell_by_name,
    enums::spell_pixel_formats,
    properties::translate,
    patterns::paint_plain_colors,
    names::rename,
    network::open_uris,
    network::spell_cameras,
    network::absorb_rtp,
    network::declare_containers,
    properties::drop_tuning,
    decoders::bring_neighbours_near,
    links::order_demuxer_branches,
    cuda::keep_decoded_frames,
    files::declare_content,
    filters::simplify,
    links::refuse_loose_ends,
    links::separate_false_files,
];

fn unknown_property(factory: &str, name: &str, known: &[&str]) -> Failure {
    let hint = pyml_media::suggestion(name, known);
    format!("{factory} has no property {name:?}{hint}. It has: {}", known.join(", ")).into()
}
