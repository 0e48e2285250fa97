//! Which boxes `process_objects` gets, and how often.

use pyml_catalogue::{ClassSpec, OBJECTS_HOOK, Role};
use pyml_media::{Detection, Result, Size, error, split_track};

use super::Settings;
use crate::Setting;

#[derive(Debug, Clone, PartialEq)]
pub struct ObjectFilter {
    /// Empty for all.
    labels: Vec<String>,
    min_size: u32,
    pub(crate) interval: u64,
}

impl ObjectFilter {
    /// `None` for a class without the hook, which can have none of these settings.
    pub(super) fn new(class: &ClassSpec, role: Role, settings: &Settings) -> Result<Option<Self>> {
        if !class.takes_objects {
            let all = [Setting::ObjectLabels, Setting::ObjectMinSize, Setting::ObjectInterval];
            let is_given = |it: &Setting| *settings.get(*it) != it.spec().default;
            return all.into_iter().find(is_given).map_or(Ok(None), |setting| {
                let name = setting.spec().name();
                Err(error!(
                    Property,
                    "{name:?} would have no effect: {} has no {OBJECTS_HOOK}", class.name
                ))
            });
        }
        if !matches!(role, Role::Transform | Role::Sink) {
            return Err(error!(
                Load,
                "{} has {OBJECTS_HOOK}, which only a transform or a sink can", class.name
            ));
        }
        let labels = settings.text(Setting::ObjectLabels).unwrap_or_default().split(',');
        Ok(Some(Self {
            labels: labels.map(str::trim).filter(|it| !it.is_empty()).map(String::from).collect(),
            min_size: settings.number(Setting::ObjectMinSize) as u32,
            interval: settings.number(Setting::ObjectInterval) as u64,
        }))
    }

    /// It compares the whole pixels that the class would read.
    pub(crate) fn takes(&self, found: &Detection, frame: Size) -> bool {
        let [.., w, h] = found.rect.pixels(frame);
        let name = split_track(&found.label).map(|(name, _)| name);
        let is_named = |label: &String| *label == found.label || Some(label.as_str()) == name;
        w.min(h) >= self.min_size && (self.labels.is_empty() || self.labels.iter().any(is_named))
    }
}
