//! The class of the sink on a line's open end, which hands each frame's memory to the loop.

use std::sync::Arc;
use std::time::{Duration, Instant};

use pyml_catalogue::{ClassSpec, Convention, PropertySpec, Role, Value};
use pyml_media::{Block, Format, Frame, Owner, Result, USUAL_FRAME, error};

use super::events::Events;
use super::frames::{FrameQueue, LoopFrame};
use crate::runtime::{
    Attributes, Class, Disposition, Emitter, ImportSpec, Instance, Lifecycle, Setup,
};

/// How many buffers of a bounded pool the loop may hold. Further frames are copied.
const MOST_BORROWED: usize = 2;

pub(super) struct LoopClass {
    spec: ClassSpec,
    import_spec: ImportSpec,
    events: Arc<Events>,
}

impl LoopClass {
    pub(super) fn new(caps: String, events: Arc<Events>) -> Self {
        let spec = ClassSpec {
            name: "the loop".into(),
            doc: String::new(),
            role: Role::Sink,
            convention: Convention::Builtin,
            input_caps: Some(caps),
            output_caps: None,
            reads_pixels: true,
            writes_pixels: false,
            device_frames: false,
            batches: false,
            takes_objects: false,
        };
        Self { spec, import_spec: ImportSpec::default(), events }
    }
}

impl Class for LoopClass {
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
        Some(true)
    }

    fn import_spec(&self) -> &ImportSpec {
        &self.import_spec
    }

    fn reload(&self) -> Result<Arc<dyn Class>> {
        Err(error!(Load, "the loop has no file to load again"))
    }

    fn instantiate(&self, setup: Setup) -> Result<Box<dyn Instance>> {
        let events = self.events.clone();
        Ok(Box::new(LoopSink { events, setup, borrowed: Arc::default(), unbounded: None }))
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

struct LoopSink {
    events: Arc<Events>,
    setup: Setup,
    /// Each buffer of a bounded pool that the loop holds has a reference to this.
    borrowed: Arc<()>,
    /// The latest format whose buffers may be held in any number.
    unbounded: Option<Arc<Format>>,
}

impl LoopSink {
    fn queue(&self) -> &FrameQueue {
        &self.events.frames
    }

    fn hand_over(&mut self, frame: &mut Frame) -> Result<Disposition> {
        let is_known = self.unbounded.as_ref().is_some_and(|it| Arc::ptr_eq(it, frame.format));
        let is_bounded = !is_known && frame.buffer.is_from_bounded_pool();
        if !is_known && !is_bounded {
            self.unbounded = Some(frame.format.clone());
        }
        let (mut view, times) = (frame.buffer.map(false)?, frame.media_times());
        let owner: Owner = if !is_bounded {
            frame.buffer.surrender()
        } else if Arc::strong_count(&self.borrowed) <= MOST_BORROWED {
            Box::new((frame.buffer.surrender(), self.borrowed.clone()))
        } else {
            let block = Block::new(view.shapes());
            // SAFETY: the buffer is mapped, and the block is new.
            unsafe { view.copy_to(block.view()) }?;
            self.setup.copies.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
            view = *block.view();
            Box::new(block)
        };
        let Frame { timing, stream, is_live, .. } = *frame;
        let expiry = frame.format.video().filter(|_| is_live).map(|_| {
            Instant::now() + Duration::from_nanos(timing.period(frame.format).min(USUAL_FRAME) / 2)
        });
        let (format, analytics) = (frame.format.clone(), frame.analytics.take());
        let frame = LoopFrame { view, owner, format, timing, times, stream, analytics, expiry };
        self.queue().put(frame, is_live);
        Ok(Disposition::Consumed)
    }
}

impl Instance for LoopSink {
    fn attributes(&self) -> Arc<dyn Attributes> {
        Arc::new(NoAttributes)
    }

    fn notify(&mut self, event: Lifecycle) -> Result<()> {
        if event == Lifecycle::Flush {
            self.events.resume();
        }
        Ok(())
    }

    fn process(&mut self, frames: &mut [Frame], _: &mut dyn Emitter) -> Result<Disposition> {
        self.hand_over(&mut frames[0])
    }

    fn process_each(
        &mut self,
        frames: &mut [Frame],
        _: &mut dyn Emitter,
    ) -> Result<Vec<Disposition>> {
        frames.iter_mut().map(|frame| self.hand_over(frame)).collect()
    }

    fn drain(&mut self, _: &mut dyn Emitter) -> Result<()> {
        self.queue().end();
        Ok(())
    }

    fn produce(&mut self, _: &mut dyn Emitter) -> Result<Option<Disposition>> {
        Ok(None)
    }
}
