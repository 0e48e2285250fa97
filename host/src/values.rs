//! The values that a pipeline gave a class's properties, on their way to an instance.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::runtime::Attributes;
use crate::{Error, PropertySpec, Result, Value};

struct Given {
    property: PropertySpec,
    value: Value,
    delivered: bool,
}

#[derive(Default)]
pub(crate) struct Values {
    /// By place in the class's declaration, which is the order of delivery:
    /// a backend's parser sets properties in an order of its own.
    given: BTreeMap<usize, Given>,
    /// Bad values that no good one has replaced. They stop the next start.
    refused: BTreeMap<String, Error>,
    /// The latest instance. It outlasts its run, so results can be read afterwards.
    pub(crate) instance: Option<Arc<dyn Attributes>>,
}

impl Values {
    pub(crate) fn accept(&mut self, place: usize, property: &PropertySpec, value: Value) {
        self.refused.remove(&property.attribute);
        let property = property.clone();
        self.given.insert(place, Given { property, value, delivered: false });
    }

    pub(crate) fn refuse(&mut self, name: &str, cause: Error) {
        self.refused.insert(name.replace('-', "_"), cause);
    }

    pub(crate) fn check(&self) -> Result<()> {
        self.refused.values().next().cloned().map_or(Ok(()), Err)
    }

    /// The value that was given, unless an instance knows better.
    pub(crate) fn waiting(&self, place: usize) -> Option<Value> {
        let given = self.given.get(&place)?;
        (!given.delivered || self.instance.is_none()).then(|| given.value.clone())
    }

    /// What an instance has yet to hear: everything, if it is `new`.
    pub(crate) fn outstanding(&self, new: bool) -> Vec<(usize, PropertySpec, Value)> {
        self.given
            .iter()
            .filter(|(_, given)| new || !given.delivered)
            .map(|(place, given)| (*place, given.property.clone(), given.value.clone()))
            .collect()
    }

    /// Notes that an instance has heard `value`, which may have been replaced since.
    pub(crate) fn delivered(&mut self, place: usize, value: &Value) {
        if let Some(given) = self.given.get_mut(&place) {
            given.delivered = given.value == *value;
        }
    }
}
