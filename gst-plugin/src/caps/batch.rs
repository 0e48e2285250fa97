//! The caps of the link between `streammux` and `streamdemux`, and of the streams inside it.
//!
//! They are not those of video, so an element that would misread a batch cannot be linked.

use std::sync::LazyLock;

use gst::prelude::*;

const MEDIA_TYPE: &str = "multistream/x-pyml-batch";
const STREAM_CAPS_QUERY: &str = "pyml-stream-caps";

pub(crate) static CAPS: LazyLock<gst::Caps> =
    LazyLock::new(|| gst::Caps::new_empty_simple(MEDIA_TYPE));

/// What a stream in a batch can be.
pub(crate) static STREAM_CAPS: LazyLock<gst::Caps> =
    LazyLock::new(|| "video/x-raw; video/x-raw(ANY)".parse().expect("constant caps"));

pub(crate) fn is_named_by(caps: &gst::CapsRef) -> bool {
    caps.size() == 1 && caps.iter().all(|structure| structure.name() == MEDIA_TYPE)
}

/// The part of `caps` that stream `index` may have, for all that is downstream of `src`.
pub(crate) fn query_caps(src: &gst::Pad, index: usize, caps: &gst::Caps) -> gst::Caps {
    let question = gst::Structure::builder(STREAM_CAPS_QUERY).field("index", index as u64);
    let mut query = gst::query::Custom::new(question.field("caps", caps).build());
    let answer = src.peer_query(&mut query).then(|| query.structure()?.get("caps").ok());
    answer.flatten().unwrap_or_else(|| caps.clone())
}

/// If the query is that of [`query_caps`], has `narrow` answer it and returns `true`.
pub(crate) fn answer_caps(
    query: &mut gst::QueryRef,
    narrow: impl FnOnce(usize, gst::Caps) -> gst::Caps,
) -> bool {
    let question = query.structure().filter(|question| question.has_name(STREAM_CAPS_QUERY));
    let asked = question.and_then(|it| it.get::<u64>("index").ok().zip(it.get("caps").ok()));
    let Some((index, caps)) = asked else { return false };
    query.structure_mut().set("caps", narrow(index as usize, caps));
    true
}
