//! An element as far as source tells, and how an import completes it.

use super::modelpipe::Pads;
use crate::subprocess::probe::ImportRequest;
use crate::{Description, Entry, Kind, PropertySpec, Value};

/// What a class or one of its ancestors adds to the properties.
pub(super) struct Layer {
    pub(super) properties: Vec<PropertySpec>,
    /// How to import the class, if it may have properties that source does not show.
    pub(super) opaque: Option<ImportRequest>,
}

pub(crate) struct Draft {
    /// Without the properties, which are in `layers`.
    pub(crate) entry: Entry,
    /// How to import the class, if source leaves anything in doubt.
    pub(crate) request: Option<ImportRequest>,
    /// Whether `register_gst_element` names it, and not `ELEMENT`.
    pub(crate) is_registered: bool,
    pub(crate) lacks_a_base: bool,
    /// Whether source alone shows the class to be an element.
    pub(crate) is_plausible: bool,
    /// Base classes first.
    pub(super) layers: Vec<Layer>,
    pub(super) pads: Pads,
}

impl Draft {
    pub(crate) fn opaque_ancestors(&self) -> impl Iterator<Item = &ImportRequest> {
        self.layers.iter().flat_map(|layer| &layer.opaque)
    }

    /// The description without importing the class. `imported` gives those of
    /// its [`Self::opaque_ancestors`] that could be imported.
    pub(crate) fn described_by_source<'a>(
        &'a self,
        imported: impl Fn(&ImportRequest) -> Option<&'a Description>,
    ) -> Description {
        let mut properties: Vec<PropertySpec> = Vec::new();
        for layer in &self.layers {
            let exact = layer.opaque.as_ref().and_then(&imported);
            for spec in exact.map_or(&layer.properties, |description| &description.properties) {
                match properties.iter_mut().find(|base| base.attribute == spec.attribute) {
                    Some(base) => base.clone_from(spec),
                    None => properties.push(spec.clone()),
                }
            }
        }
        Description { class: self.entry.description.class.clone(), properties }
    }

    /// The entry for a description, with what only source shows added to it.
    pub(crate) fn completed(&self, mut description: Description) -> Entry {
        let Description { class, properties } = &mut description;
        if class.input_caps.is_none() && class.reads_pixels {
            class.input_caps.clone_from(&self.pads.video_caps);
        }
        let takes_payloads =
            class.input_caps.as_ref().is_some_and(|caps| !caps.starts_with("video/x-raw"));
        class.batches &= !(self.pads.on_aggregator && takes_payloads);
        for spec in properties {
            admit_default(spec);
            let mut declared = self.layers.iter().rev().flat_map(|layer| &layer.properties);
            if let Some(declared) = declared.find(|declared| declared.attribute == spec.attribute) {
                spec.writable &= declared.writable;
            }
        }
        Entry { description, ..self.entry.clone() }
    }
}

/// Widens a range to take in its default, as a backend cannot declare it
/// otherwise. Returns whether the range took it in already.
pub(super) fn admit_default(spec: &mut PropertySpec) -> bool {
    let widened = match (&spec.kind, &spec.default) {
        (&Kind::Int { min, max }, &Value::Int(n)) => Kind::Int { min: min.min(n), max: max.max(n) },
        (&Kind::Float { min, max }, &Value::Float(n)) => {
            Kind::Float { min: min.min(n), max: max.max(n) }
        }
        // A default that is no member of the enum is listed as text.
        (kind @ Kind::Enum(_), default) if kind.admit(default).is_none() => Kind::Str,
        _ => return true,
    };
    std::mem::replace(&mut spec.kind, widened) == spec.kind
}
