//! The pads of a ModelPipe class, which it states only for gst-python.

use super::Program;
use super::lineage::Lineage;
use super::term::{Class, Id, Term};

/// What ModelPipe's video bases turn into the RGB that its models take.
const VIDEO_CAPS: &str = "video/x-raw,format={RGB,RGBA,ARGB,BGRA,ABGR}";
const VIDEO_BASES: [&str; 3] = ["VideoTransform", "InPlaceVideoTransform", "BaseSink"];

#[derive(Debug, Default)]
pub(super) struct Pads {
    /// Whether it is on `BaseAggregator`, which has one input unless that is video.
    pub(super) on_aggregator: bool,
    /// The raw video in system memory that the class can read.
    pub(super) video_caps: Option<String>,
}

/// Whether the class is one of the bases that ModelPipe has for hosts such as pyml.
pub(super) fn is_modelpipe_base(class: &Class) -> bool {
    class.file.parent().is_some_and(|folder| folder.ends_with("backend/g2g"))
}

impl Program<'_, '_> {
    pub(super) fn pads(&mut self, lineage: &Lineage) -> Pads {
        // No import can settle a doubt about code that runs only under gst-python.
        let in_doubt = self.in_doubt;
        let mut pads = Pads::default();
        for id in lineage.classes().filter_map(|class| class.scope.get_any("__gsttemplates__")) {
            let templates = match self.resolve(id) {
                Term::Items(items) => items.to_vec(),
                _ => vec![id],
            };
            for template in templates {
                let Term::Call(call) = self.resolve(template) else { continue };
                let name = call.argument(0, "name_template").and_then(|name| self.text(name));
                if name.as_deref() == Some("sink") && pads.video_caps.is_none() {
                    let caps = call.argument(3, "caps").and_then(|caps| self.caps(caps));
                    pads.video_caps = caps.and_then(|caps| system_video(&caps));
                }
            }
        }
        self.in_doubt = in_doubt;
        let bases = || {
            lineage
                .classes()
                .filter(|class| is_modelpipe_base(class))
                .map(|class| class.name.as_str())
        };
        pads.on_aggregator = bases().any(|name| name == "BaseAggregator");
        let is_video = bases().any(|name| VIDEO_BASES.contains(&name));
        pads.video_caps = pads.video_caps.or(is_video.then(|| VIDEO_CAPS.into()));
        pads
    }

    /// The text in `Gst.Caps.from_string(text)`, or in a copy of that.
    fn caps(&mut self, mut id: Id) -> Option<String> {
        if let Term::Call(call) = self.resolve(id)
            && let Term::Member(original, method) = &self.terms[call.callee]
            && method == "copy"
        {
            id = *original;
        }
        let Term::Call(call) = self.resolve(id) else { return None };
        self.text(call.argument(0, "string")?)
    }
}

/// The structures of `caps` that are raw video in system memory, and name their formats.
fn system_video(caps: &str) -> Option<String> {
    let is_kept = |structure: &&str| {
        let fields = structure.split_once(',').filter(|(name, _)| name.trim() == "video/x-raw");
        fields.is_some_and(|(_, fields)| fields.contains("format"))
    };
    let kept: Vec<_> = caps.split(';').map(str::trim).filter(is_kept).collect();
    (!kept.is_empty()).then(|| kept.join(";"))
}
