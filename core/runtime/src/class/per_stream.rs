//! An instance for each stream of a batch. A `g2g_*` hook is not told which stream a
//! frame is of, so one tracker for them all would follow an object from camera to camera.

use std::collections::BTreeMap;
use std::slice;
use std::sync::Arc;

use parking_lot::Mutex;
use pyml_catalogue::{PropertySpec, Value};
use pyml_host::runtime::{Attributes, Disposition, Emitter, Instance, Lifecycle};
use pyml_media::{Frame, Result};

use super::instance::{IndexedEmitter, PyInstance};

type Maker = Box<dyn Fn() -> Result<PyInstance> + Send>;

pub(crate) struct PerStream {
    /// The instance of stream 0, which also gets every call that is not a batch.
    first: PyInstance,
    others: BTreeMap<usize, PyInstance>,
    make: Maker,
    attributes: Arc<SharedAttributes>,
}

/// Reads the first instance's properties, and sets them on all.
struct SharedAttributes {
    first: Arc<dyn Attributes>,
    others: Mutex<Vec<Arc<dyn Attributes>>>,
    /// For instances that are yet to be made.
    values: Mutex<Vec<(PropertySpec, Value)>>,
}

impl PerStream {
    pub(crate) fn new(make: Maker) -> Result<Self> {
        let first = make()?;
        let (others, values) = Default::default();
        let attributes = Arc::new(SharedAttributes { first: first.attributes(), others, values });
        Ok(Self { first, others: BTreeMap::new(), make, attributes })
    }

    fn of(&mut self, stream: usize) -> Result<&mut PyInstance> {
        if stream != 0 && !self.others.contains_key(&stream) {
            let mut new = (self.make)()?;
            let (attributes, values) = (new.attributes(), self.attributes.values.lock().clone());
            values.iter().try_for_each(|(property, value)| attributes.set(property, value))?;
            new.notify(Lifecycle::Start)?;
            self.attributes.others.lock().push(attributes);
            self.others.insert(stream, new);
        }
        Ok(self.others.get_mut(&stream).unwrap_or(&mut self.first))
    }

    fn all(&mut self) -> impl Iterator<Item = &mut PyInstance> {
        [&mut self.first].into_iter().chain(self.others.values_mut())
    }
}

impl Instance for PerStream {
    fn attributes(&self) -> Arc<dyn Attributes> {
        self.attributes.clone()
    }

    fn properties(&self) -> Result<Vec<PropertySpec>> {
        self.first.properties()
    }

    /// Every instance is notified, even if one fails.
    fn notify(&mut self, event: Lifecycle) -> Result<()> {
        let outcomes: Vec<_> = self.all().map(|one| one.notify(event)).collect();
        outcomes.into_iter().collect()
    }

    fn process(&mut self, frames: &mut [Frame], emitter: &mut dyn Emitter) -> Result<Disposition> {
        self.first.process(frames, emitter)
    }

    fn process_each(
        &mut self,
        frames: &mut [Frame],
        emitter: &mut dyn Emitter,
    ) -> Result<Vec<Disposition>> {
        if self.first.takes_batch(frames)? {
            return self.first.process_each(frames, emitter);
        }
        let single = |(position, frame): (_, &mut Frame)| {
            self.of(frame.stream)?
                .process(slice::from_mut(frame), &mut IndexedEmitter(position, emitter))
        };
        frames.iter_mut().enumerate().map(single).collect()
    }

    fn drain(&mut self, emitter: &mut dyn Emitter) -> Result<()> {
        self.all().try_for_each(|one| one.drain(emitter))
    }

    fn produce(&mut self, emitter: &mut dyn Emitter) -> Result<Option<Disposition>> {
        self.first.produce(emitter)
    }
}

impl Attributes for SharedAttributes {
    fn get(&self, property: &PropertySpec) -> Result<Value> {
        self.first.get(property)
    }

    fn set(&self, property: &PropertySpec, value: &Value) -> Result<()> {
        self.first.set(property, value)?;
        let mut values = self.values.lock();
        match values.iter_mut().find(|(known, _)| known.attribute == property.attribute) {
            Some((_, old)) => old.clone_from(value),
            None => values.push((property.clone(), value.clone())),
        }
        drop(values);
        let others = self.others.lock().clone();
        others.iter().try_for_each(|other| other.set(property, value))
    }
}
