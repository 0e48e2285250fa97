//! An instance for each stream of a batch. A `g2g_*` hook is not told which stream a
//! frame is of, so one tracker for them all would follow an object from camera to camera.

use std::collections::{BTreeMap, BTreeSet};
use std::slice;
use std::sync::Arc;

use parking_lot::Mutex;
use pyml_catalogue::{PropertySpec, Value};
use pyml_host::runtime::{Attributes, Disposition, Emitter, Instance, Lifecycle, StreamEnd};
use pyml_media::{Frame, Result};

use super::instance::{IndexedEmitter, PyInstance};

type Maker = Box<dyn Fn() -> Result<PyInstance> + Send>;

pub(crate) struct PerStream {
    /// The instance of stream 0, which also gets every call that is not a batch.
    first: PyInstance,
    /// Once its stream has gone, it has been stopped, and only answers for the properties.
    is_first_stopped: bool,
    /// Whether that instance has been given batches, and so belongs to no one stream.
    is_shared: bool,
    others: BTreeMap<usize, PyInstance>,
    /// The streams whose instances have been drained ahead of the rest.
    drained: BTreeSet<usize>,
    make: Maker,
    attributes: Arc<SharedAttributes>,
}

/// Reads the first instance's properties, and sets them on all.
struct SharedAttributes {
    first: Arc<dyn Attributes>,
    others: Mutex<BTreeMap<usize, Arc<dyn Attributes>>>,
    /// For instances that are yet to be made.
    values: Mutex<Vec<(PropertySpec, Value)>>,
}

impl PerStream {
    pub(crate) fn new(make: Maker) -> Result<Self> {
        let first = make()?;
        let (others, values) = Default::default();
        let attributes = Arc::new(SharedAttributes { first: first.attributes(), others, values });
        let (others, drained) = Default::default();
        Ok(Self {
            first,
            is_first_stopped: false,
            is_shared: false,
            others,
            drained,
            make,
            attributes,
        })
    }

    fn of(&mut self, stream: usize) -> Result<&mut PyInstance> {
        if (stream != 0 || self.is_first_stopped) && !self.others.contains_key(&stream) {
            let mut new = (self.make)()?;
            let (attributes, values) = (new.attributes(), self.attributes.values.lock().clone());
            values.iter().try_for_each(|(property, value)| attributes.set(property, value))?;
            new.notify(Lifecycle::Start)?;
            self.attributes.others.lock().insert(stream, attributes);
            self.others.insert(stream, new);
        }
        Ok(self.others.get_mut(&stream).unwrap_or(&mut self.first))
    }

    /// Those that are running, with their streams.
    fn all(&mut self) -> impl Iterator<Item = (usize, &mut PyInstance)> {
        let first = (!self.is_first_stopped).then_some((0, &mut self.first));
        first.into_iter().chain(self.others.iter_mut().map(|(stream, one)| (*stream, one)))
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
        let outcomes: Vec<_> = self.all().map(|(_, one)| one.notify(event)).collect();
        outcomes.into_iter().collect()
    }

    fn process(&mut self, frames: &mut [Frame], emitter: &mut dyn Emitter) -> Result<Disposition> {
        self.of(0)?.process(frames, emitter)
    }

    fn process_each(
        &mut self,
        frames: &mut [Frame],
        emitter: &mut dyn Emitter,
    ) -> Result<Vec<Disposition>> {
        if self.first.takes_batch(frames)? {
            self.is_shared = true;
            return self.of(0)?.process_each(frames, emitter);
        }
        let single = |(position, frame): (_, &mut Frame)| {
            self.of(frame.stream)?
                .process(slice::from_mut(frame), &mut IndexedEmitter(position, emitter))
        };
        frames.iter_mut().enumerate().map(single).collect()
    }

    fn drain(&mut self, emitter: &mut dyn Emitter) -> Result<()> {
        let drained = std::mem::take(&mut self.drained);
        let mut rest = self.all().filter(|(stream, _)| !drained.contains(stream));
        rest.try_for_each(|(_, one)| one.drain(emitter))
    }

    fn end_stream(&mut self, end: StreamEnd, emitter: &mut dyn Emitter) -> Result<()> {
        let (StreamEnd { stream, is_gone }, is_shared) = (end, self.is_shared);
        let own = self.all().find(|(other, _)| *other == stream && !(is_shared && stream == 0));
        let Some((_, own)) = own else { return Ok(()) };
        let drained = own.drain(emitter);
        if !is_gone {
            self.drained.insert(stream);
            return drained;
        }
        let stopped = own.notify(Lifecycle::Stop);
        let attributes = self.attributes.others.lock().remove(&stream);
        self.is_first_stopped |= self.others.remove(&stream).is_none();
        drop(attributes);
        drained.and(stopped)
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
        others.values().try_for_each(|other| other.set(property, value))
    }
}
