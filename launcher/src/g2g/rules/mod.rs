//! The rules that rewrite a gst-launch pipeline for g2g.

pub(super) mod classes;
pub(crate) mod companions;
pub(super) mod cuda;
mod enums;
mod files;
pub(super) mod filters;
pub(super) mod formats;
mod implied;
pub(super) mod links;
mod queues;

use super::pipeline::Pipeline;
use crate::failure::Failure;

type RewriteRule = fn(&mut Pipeline) -> Result<(), Failure>;

/// Each fixes one difference between the spellings.
pub(super) const RULES: [RewriteRule; 14] = [
    implied::drop_properties,
    companions::describe,
    companions::drop_unwanted_streams,
    classes::spell_properties,
    queues::check_properties,
    enums::spell_by_name,
    enums::spell_pixel_formats,
    links::order_demuxer_branches,
    cuda::keep_decoded_frames,
    files::declare_content,
    filters::simplify,
    formats::pin,
    links::refuse_loose_ends,
    links::separate_false_files,
];

fn unknown_property(factory: &str, name: &str, known: &[&str]) -> Failure {
    let hint = pyml_media::suggestion(name, known);
    format!("{factory} has no property {name:?}{hint}. It has: {}", known.join(", ")).into()
}
