//! Chooses an element's output caps, where its class and downstream leave a choice.

use pyml_media::caps::{self, RAW_AUDIO, RAW_VIDEO, Structure};
use pyml_media::{PixelFormat, YuvConversion};

use super::contract::Contract;

const SIZE_FIELDS: [&str; 2] = ["width", "height"];

/// What an output has where neither its class, its input nor downstream has a preference.
pub const DEFAULT_CAPS: &str = "video/x-raw,framerate=30/1,width=320,height=240; \
    audio/x-raw,rate=48000,channels=1; text/x-raw,format=utf8";

/// What an output takes from its input, in this order. A field that is listed with another
/// is taken only if that one has stayed the same.
const INHERITED: [(&str, Option<&str>); 13] = [
    ("format", None),
    ("framerate", None),
    ("pixel-aspect-ratio", None),
    ("rate", None),
    ("channels", None),
    ("width", None),
    ("height", None),
    ("channel-mask", Some("channels")),
    ("interlace-mode", None),
    ("field-order", Some("interlace-mode")),
    ("chroma-site", Some("format")),
    ("mastering-display-info", Some("format")),
    ("content-light-level", Some("format")),
];

impl Contract {
    /// Why the output has the caps that it has, for the log.
    pub fn output_reason(&self) -> &'static str {
        match self.output {
            Some(_) => "the first of the class's that downstream takes",
            None => "the input's, since the class has no OUTPUT_CAPS",
        }
    }

    /// The best of the `candidates`, which are the class's output caps that downstream takes.
    ///
    /// It is as like the `input` as it can be, and a source, which has none, gets the defaults.
    /// It has no size if the class is to choose that. Of any list that remains, take the first.
    pub fn choose_output(
        &self,
        candidates: Vec<Structure>,
        input: Option<&Structure>,
        on_device: bool,
    ) -> Option<Structure> {
        let format = input.and_then(|input| input.get("format"));
        let mut chosen = candidates.into_iter().min_by_key(|one| {
            let is_alike = input.is_some_and(|input| input.name == one.name);
            let changes_format = is_alike && format.is_some_and(|it| !one.allows("format", it));
            (one.in_cuda_memory() != on_device, changes_format)
        })?;
        let is_ours = |field: &str| !(self.resizes && SIZE_FIELDS.contains(&field));
        if let Some(input) = input.filter(|input| input.name == chosen.name) {
            for (field, tie) in INHERITED.into_iter().filter(|(field, _)| is_ours(field)) {
                if let Some((_, value)) = input.fields.iter().find(|(name, _)| name == field)
                    && tie.is_none_or(|tie| chosen.get(tie) == input.get(tie))
                {
                    chosen.prefer(field, value);
                }
            }
            keep_colours(input, &mut chosen, self.resizes);
        }
        let mut defaults = caps::parse(DEFAULT_CAPS).expect("constant caps");
        defaults.retain(|default| default.name == chosen.name);
        for (field, value) in defaults.iter().flat_map(|default| &default.fields) {
            // A filter's video can do without a rate, and of a list it gets the first.
            let is_open = chosen.get(field).is_none() || chosen.bounds(field).is_some();
            if is_ours(field) && (input.is_none() || (is_open && chosen.name == RAW_AUDIO)) {
                chosen.prefer(field, value);
            }
        }
        if chosen.get("pixel-aspect-ratio").is_some() {
            chosen.prefer("pixel-aspect-ratio", "1/1");
        }
        let is_fixed = |field| chosen.get(field).is_some_and(|value| value.parse::<u32>().is_ok());
        if chosen.name == RAW_VIDEO && !SIZE_FIELDS.into_iter().all(is_fixed) {
            chosen.fields.retain(|(field, _)| !SIZE_FIELDS.contains(&field.as_str()));
        }
        Some(chosen)
    }
}

/// Colours stay as they are from one YUV format to another. Untagged video has those that are
/// usual at its size, so an output that may have another size names them.
fn keep_colours(input: &Structure, output: &mut Structure, resizes: bool) {
    let is_yuv = |caps: &Structure| {
        caps.get("format").and_then(PixelFormat::named).is_some_and(|it| it.is_yuv())
    };
    let are_yuv = is_yuv(input) && is_yuv(output);
    let height = input.get("height").and_then(|height| height.parse().ok());
    let may_resize = resizes || output.get("height") != input.get("height");
    let usual = height.filter(|_| are_yuv && may_resize).map(YuvConversion::usual_colorimetry);
    let tag = input.fields.iter().find(|(name, _)| name == "colorimetry").map(|(_, tag)| &**tag);
    if let Some(tag) = tag.or(usual)
        && (are_yuv || output.get("format") == input.get("format"))
    {
        output.prefer("colorimetry", tag);
    }
}
