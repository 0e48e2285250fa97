//! Makes an element type at run time: a generic host, or one named after its class.
//!
//! Each is a subtype of the transform, sink or source, which hold the behaviour.
//! It adds only what `gst-inspect-1.0` shows: metadata, pad templates and properties.

use std::sync::Arc;

use gst::glib::translate::*;
use gst::prelude::*;
use gst::{PadDirection, PadPresence, glib};
use pyml_catalogue::{Entry, Role};
use pyml_host::{Contract, Setting, TEXT_CAPS};
use pyml_media::Pad;

use crate::caps::{batch, negotiation};
use crate::elements::hosted::properties::{self, Slot};
use crate::elements::{hosted, sink, source, transform};
use crate::subtype;

pub(crate) struct ElementClass {
    name: String,
    role: Role,
    entry: Option<Arc<Entry>>,
    input: gst::Caps,
    output: gst::Caps,
}

impl ElementClass {
    pub(crate) fn generic(role: Role) -> Self {
        let name = match role {
            Role::Transform => "pyelement",
            Role::Sink => "pysink",
            Role::Source => "pysrc",
            Role::Aggregator => "pyaggregator",
        };
        Self {
            name: name.into(),
            role,
            entry: None,
            input: gst::Caps::new_any(),
            output: gst::Caps::new_any(),
        }
    }

    /// An element whose caps make no sense takes any, and says why when it starts.
    pub(crate) fn named(entry: Arc<Entry>) -> Self {
        let mut element_class = Self::generic(entry.description.class.role);
        if let Ok(caps) = Contract::of(&entry.description.class)
            .and_then(|contract| negotiation::ElementCaps::new(contract.into()))
        {
            let is_filter = matches!(element_class.role, Role::Transform | Role::Aggregator);
            element_class.input = caps.input.clone();
            if is_filter && caps.suits_batches() {
                element_class.input.merge(batch::CAPS.clone());
            }
            element_class.output = caps.output.unwrap_or_else(|| element_class.input.clone());
        }
        Self { name: entry.name.clone(), entry: Some(entry), ..element_class }
    }

    pub(crate) fn register(self, plugin: &gst::Plugin) -> Result<(), glib::BoolError> {
        let parent = match self.role {
            Role::Transform | Role::Aggregator => transform::Transform::static_type(),
            Role::Sink => sink::Sink::static_type(),
            Role::Source => source::Source::static_type(),
        };
        let (name, declaration) = (self.name.clone(), (self.role, self.entry.clone()));
        let type_ = subtype::derive_type(parent, &self.type_name(), move |class| {
            // SAFETY: the new type derives from `GstElement`.
            unsafe { self.describe(class.cast()) };
            properties::install(class, self.slots());
        });
        hosted::declare(type_, declaration);
        gst::Element::register(Some(plugin), &name, gst::Rank::NONE, type_)
    }

    /// An element with no name is called after its type, in lower case and without `Gst`.
    fn type_name(&self) -> String {
        match (&self.entry, self.name.strip_prefix("py")) {
            (None, Some(kind)) => format!("GstPy{}{}", kind[..1].to_uppercase(), &kind[1..]),
            _ => format!("Gst{}", self.name),
        }
    }

    fn slots(&self) -> Vec<Slot> {
        let own = self.entry.as_ref().map_or(&[][..], |entry| &entry.description.properties);
        let settings = Setting::of_element(self.role, self.entry.as_deref())
            .map(|setting| Slot::Host(setting, setting.name_beside(own)));
        // A class's `name` or `parent` would take the place of the element's. They remain as `py::NAME`.
        let own = own
            .iter()
            .filter(|property| !["name", "parent"].contains(&property.attribute.as_str()));
        settings.chain(own.cloned().map(Slot::Class)).collect()
    }

    fn templates(&self) -> Vec<gst::PadTemplate> {
        let class = self.entry.as_ref().map(|entry| &entry.description.class);
        let text: gst::Caps = TEXT_CAPS.parse().expect("constant caps");
        let is_filter = matches!(self.role, Role::Transform | Role::Aggregator);
        let is_builtin = self.entry.as_deref().is_some_and(Entry::is_builtin);
        let fans_in = self.role == Role::Aggregator
            || (is_filter && class.is_some_and(|class| class.batches));
        // Linking a second chain tries only the first template that suits it.
        let rows = [
            (fans_in, "sink_%u", PadDirection::Sink, PadPresence::Request, &self.input),
            (
                matches!(self.role, Role::Transform | Role::Sink),
                "sink",
                PadDirection::Sink,
                PadPresence::Always,
                &self.input,
            ),
            (
                self.role != Role::Sink,
                Pad::Src.name(),
                PadDirection::Src,
                PadPresence::Always,
                &self.output,
            ),
            (
                is_filter && !is_builtin,
                Pad::TextSrc.name(),
                PadDirection::Src,
                PadPresence::Request,
                &text,
            ),
        ];
        rows.into_iter()
            .filter(|row| row.0)
            .map(|(_, name, direction, presence, caps)| {
                gst::PadTemplate::new(name, direction, presence, caps).expect("a valid template")
            })
            .collect()
    }

    /// Long name, classification and description.
    fn metadata(&self) -> [String; 3] {
        let (kind, what) = match self.role {
            Role::Transform => ("Filter", "transform"),
            Role::Sink => ("Sink", "sink"),
            Role::Source => ("Source", "source"),
            Role::Aggregator => ("Filter/Combiner", "aggregator"),
        };
        let Some(entry) = &self.entry else {
            return [
                format!("Python {what}"),
                format!("Generic/{kind}"),
                format!("Runs any Python class as a pipeline's {what}"),
            ];
        };
        let class = &entry.description.class;
        let caps = if self.role == Role::Source { &self.output } else { &self.input };
        let media = match caps.structure(0).and_then(|first| first.name().split('/').next()) {
            Some("video") => "/Video",
            Some("audio") => "/Audio",
            Some("text") => "/Text",
            _ => "",
        };
        let doc = class.doc.split_whitespace().collect::<Vec<_>>().join(" ").replace('\0', "");
        let doc = if doc.is_empty() {
            format!("The Python class {} of {}", class.name, entry.module)
        } else {
            doc
        };
        [class.name.clone(), format!("{kind}{media}"), doc]
    }

    /// # Safety
    ///
    /// `class` must be an element class that is being initialised.
    unsafe fn describe(&self, class: *mut gst::ffi::GstElementClass) {
        let [long_name, classification, description] = self.metadata();
        // SAFETY: the caller vouches for `class`. GStreamer copies the strings and references the templates.
        unsafe {
            gst::ffi::gst_element_class_set_metadata(
                class,
                long_name.to_glib_none().0,
                classification.to_glib_none().0,
                description.to_glib_none().0,
                c"The pyml developers".as_ptr(),
            );
            for template in self.templates() {
                gst::ffi::gst_element_class_add_pad_template(class, template.to_glib_none().0);
            }
        }
    }
}
