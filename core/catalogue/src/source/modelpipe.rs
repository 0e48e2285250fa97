//! What is particular to ModelPipe's classes. They state their pads only for gst-python.

use ruff_python_ast::Expr;

use super::eval::Object;
use super::mro::Mro;
use super::reader::SourceReader;
use super::scope::{END, Scope};
use crate::Value;

/// The function that gives a class its element's name.
pub(super) const REGISTER: &str = "register_gst_element";

/// What ModelPipe's video bases turn into the RGB that its models take.
const VIDEO_CAPS: &str = "video/x-raw,format={RGB,RGBA,ARGB,BGRA,ABGR}";
const VIDEO_BASES: [&str; 3] = ["VideoTransform", "InPlaceVideoTransform", "BaseSink"];

pub(super) struct Pads {
    /// Whether it is on `BaseAggregator`, which has one input unless that is video.
    pub(super) on_aggregator: bool,
    /// The raw video in system memory that the class can read.
    pub(super) video_caps: Option<String>,
}

/// Whether the class is one of the bases that ModelPipe has for hosts such as pyml.
pub(super) fn is_modelpipe_base(class: &Scope) -> bool {
    class.file.parent().is_some_and(|folder| folder.ends_with("backend/g2g"))
}

impl<'a> SourceReader<'a, '_> {
    pub(super) fn pads(&mut self, mro: &Mro<'a>) -> Pads {
        let has_base = |names: &[&str]| {
            mro.classes().any(|class| is_modelpipe_base(class) && names.contains(&class.name))
        };
        let stated = mro.classes().find_map(|class| {
            match self.eval_binding(class, class.get_any("__gsttemplates__", END)?) {
                Object::Items(scope, templates) => templates.iter().find_map(|template| {
                    let template = self.eval(&scope, template);
                    self.sink_caps(template)
                }),
                template => self.sink_caps(template),
            }
        });
        Pads {
            on_aggregator: has_base(&["BaseAggregator"]),
            video_caps: stated.or(has_base(&VIDEO_BASES).then(|| VIDEO_CAPS.into())),
        }
    }

    /// The raw video that a `Gst.PadTemplate` takes, if it is the one for the sink pad.
    fn sink_caps(&mut self, template: Object<'a>) -> Option<String> {
        let Object::Call(template) = template else { return None };
        let name = self.argument(&template, "name_template", 0)?;
        if !matches!(name, Object::Value(Value::Str(name)) if name == "sink") {
            return None;
        }
        // The caps are `Gst.Caps.from_string(text)`, or a copy of that.
        let mut caps = self.argument(&template, "caps", 3)?;
        if let Object::Call(call) = &caps
            && let Expr::Attribute(method) = &*call.node.func
            && &method.attr == "copy"
        {
            caps = self.eval(&call.scope, &method.value);
        }
        let Object::Call(caps) = caps else { return None };
        let Object::Value(Value::Str(text)) = self.argument(&caps, "string", 0)? else {
            return None;
        };
        system_video(&text)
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
