//! The values that a pipeline gave a class's properties, on their way to an instance.

use std::collections::BTreeMap;
use std::sync::Arc;

use pyml_catalogue::{PropertySpec, Value};
use pyml_media::{Error, Result};

use crate::runtime::Attributes;

struct Given {
    property: PropertySpec,
    value: Value,
    /// The number of the change that gave it.
    change: u64,
}

#[derive(Default)]
pub(crate) struct Values {
    /// By place in the class's declaration, which is the order of delivery:
    /// a backend's parser sets properties in an order of its own.
    given: BTreeMap<usize, Given>,
    /// Bad values that no good one has replaced. They stop the next start.
    refused: BTreeMap<String, Error>,
    changes: u64,
    /// How many of them `instance` has applied.
    pub(crate) applied: u64,
    /// The latest instance. It outlasts its run, so results can be read afterwards.
    pub(crate) instance: Option<Arc<dyn Attributes>>,
}

impl Values {
    pub(crate) fn accept(&mut self, place: usize, property: &PropertySpec, value: Value) {
        self.refused.remove(&property.attribute);
        let property = property.clone();
        self.changes += 1;
        self.given.insert(place, Given { property, value, change: self.changes });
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
        (given.change > self.applied).then(|| given.value.clone())
    }

    /// What is new to an instance that has `applied` so many changes, and how many there are now.
    pub(crate) fn since(&self, applied: u64) -> (Vec<(PropertySpec, Value)>, u64) {
        let new = self.given.values().filter(|given| given.change > applied);
        (new.map(|given| (given.property.clone(), given.value.clone())).collect(), self.changes)
    }
}
