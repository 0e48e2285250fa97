//! A class whose hooks follow a script, and record their calls.

use std::sync::Arc;

use pyml_catalogue::{ClassSpec, PropertySpec, Value};
use pyml_host::runtime::{
    Attributes, Class, Disposition, Emission, Emitter, ImportSpec, Instance, Lifecycle, Origin,
    Setup,
};
use pyml_media::{Frame, Pad, Result, error};

use super::{Journal, number_of};

/// What the class does with a frame.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Action {
    Forward,
    Drop,
    /// Gives so many outputs in its place.
    Replace(u8),
    /// Gives an output for it in `drain`.
    Hold,
    /// Fails the whole call.
    Raise,
    /// The same, and the instance is lost.
    Crash,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Hook {
    Lifecycle(Lifecycle),
    /// With the numbers of its frames.
    Process(Vec<u64>),
    Drain,
}

pub(crate) type Script = Arc<dyn Fn(u64) -> Action + Send + Sync>;

#[derive(Clone)]
pub(super) struct FakeClass {
    pub(super) spec: ClassSpec,
    pub(super) import_spec: ImportSpec,
    pub(super) script: Script,
    pub(super) hooks: Arc<Journal<Hook>>,
}

impl Class for FakeClass {
    fn spec(&self) -> &ClassSpec {
        &self.spec
    }

    fn properties(&self) -> Result<Vec<PropertySpec>> {
        Ok(Vec::new())
    }

    fn check_cuda_hooks(&self) -> Result<()> {
        Ok(())
    }

    fn keeps_state(&self, _: &[(PropertySpec, Value)]) -> Option<bool> {
        Some(false)
    }

    fn import_spec(&self) -> &ImportSpec {
        &self.import_spec
    }

    fn reload(&self) -> Result<Arc<dyn Class>> {
        Ok(Arc::new(self.clone()))
    }

    fn instantiate(&self, _: Setup) -> Result<Box<dyn Instance>> {
        Ok(Box::new(FakeInstance {
            class: self.clone(),
            held: Vec::new(),
            made: 0,
            is_lost: false,
        }))
    }
}

struct FakeInstance {
    class: FakeClass,
    /// Each with its stream.
    held: Vec<(usize, u64)>,
    /// How many steps it has taken as a source.
    made: u64,
    is_lost: bool,
}

/// An output's bytes are the number of its frame, and its own among that frame's outputs.
fn output(frame: usize, number: u64, part: u8) -> Emission {
    let data = [&number.to_le_bytes()[..], &[part]].concat().into();
    let (size, pts, duration, analytics) = Default::default();
    Emission { frame, pad: Pad::Src, data, size, pts, duration, analytics, origin: None }
}

fn emit(emitter: &mut dyn Emitter, frame: usize, number: u64, part: u8) -> bool {
    emitter.emit(output(frame, number, part)).is_continue()
}

impl FakeInstance {
    /// Only so many of the frames have `results`.
    fn call(
        &mut self,
        frames: &[Frame],
        results: usize,
        emitter: &mut dyn Emitter,
    ) -> Result<Vec<Disposition>> {
        let numbers: Vec<_> = frames.iter().map(|frame| number_of(frame.timing)).collect();
        self.class.hooks.add(Hook::Process(numbers.clone()));
        let actions: Vec<_> =
            numbers[..results].iter().map(|number| (self.class.script)(*number)).collect();
        self.is_lost = actions.contains(&Action::Crash);
        if self.is_lost || actions.contains(&Action::Raise) {
            return Err(error!(Hook, "the script fails {numbers:?}"));
        }
        let act = |(place, action)| match action {
            Action::Replace(count) => {
                (0..count).all(|part| emit(emitter, place, numbers[place], part));
                Disposition::Consumed
            }
            Action::Hold => {
                self.held.push((frames[place].stream, numbers[place]));
                Disposition::Consumed
            }
            Action::Drop => Disposition::Dropped,
            _ => Disposition::Forward,
        };
        Ok(actions.into_iter().enumerate().map(act).collect())
    }
}

impl Instance for FakeInstance {
    fn attributes(&self) -> Arc<dyn Attributes> {
        Arc::new(NoAttributes)
    }

    fn is_lost(&self) -> bool {
        self.is_lost
    }

    fn notify(&mut self, event: Lifecycle) -> Result<()> {
        self.held.clear();
        self.class.hooks.add(Hook::Lifecycle(event));
        Ok(())
    }

    fn process(&mut self, frames: &mut [Frame], emitter: &mut dyn Emitter) -> Result<Disposition> {
        Ok(self.call(frames, 1, emitter)?[0])
    }

    fn process_each(
        &mut self,
        frames: &mut [Frame],
        emitter: &mut dyn Emitter,
    ) -> Result<Vec<Disposition>> {
        self.call(frames, frames.len(), emitter)
    }

    fn drain(&mut self, emitter: &mut dyn Emitter) -> Result<()> {
        self.class.hooks.add(Hook::Drain);
        self.held.drain(..).all(|(stream, number)| {
            let origin = Some(Origin { stream, metas: None });
            emitter.emit(Emission { origin, ..output(0, number, 0) }).is_continue()
        });
        Ok(())
    }

    /// The stream ends at the first number that the script would drop.
    fn produce(&mut self, emitter: &mut dyn Emitter) -> Result<Option<Disposition>> {
        let has_more =
            (self.class.script)(self.made) != Action::Drop && emit(emitter, 0, self.made, 0);
        self.made += 1;
        Ok(has_more.then_some(Disposition::Consumed))
    }
}

struct NoAttributes;

impl Attributes for NoAttributes {
    fn get(&self, property: &PropertySpec) -> Result<Value> {
        Ok(property.default.clone())
    }

    fn set(&self, _: &PropertySpec, _: &Value) -> Result<()> {
        Ok(())
    }
}
