//! A companion as the host's [`Class`] and [`Instance`].

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use pyml_catalogue::{ClassSpec, Convention, PropertySpec, Value};
use pyml_host::runtime::{
    Attributes, Class, Disposition, Emitter, ImportSpec, Instance, Lifecycle, Setup, StreamEnd,
    StreamEvent,
};
use pyml_media::{Access, Analytics, Frame, Result, error};

use crate::companion::{Companion, Context, Definition, Properties};

impl Definition {
    pub(crate) fn spec(&self, values: &[(PropertySpec, Value)]) -> ClassSpec {
        let mut properties = Properties::defaults((self.properties)());
        values.iter().for_each(|(property, value)| properties.set(&property.attribute, value));
        let (caps, access) = (self.input)(&properties);
        ClassSpec {
            name: self.class.into(),
            doc: self.doc.into(),
            role: self.role,
            convention: Convention::Builtin,
            input_caps: Some(caps),
            output_caps: None,
            reads_pixels: access != Access::None,
            writes_pixels: access == Access::Write,
            device_frames: true,
            batches: false,
            takes_objects: false,
        }
    }
}

pub(crate) struct BuiltinClass {
    definition: &'static Definition,
    spec: ClassSpec,
    import_spec: ImportSpec,
    context: Context,
}

impl BuiltinClass {
    pub(crate) fn new(definition: &'static Definition, context: Context) -> Self {
        Self { definition, spec: definition.spec(&[]), import_spec: ImportSpec::default(), context }
    }
}

impl Class for BuiltinClass {
    fn spec(&self) -> &ClassSpec {
        &self.spec
    }

    fn spec_with(&self, values: &[(PropertySpec, Value)]) -> ClassSpec {
        self.definition.spec(values)
    }

    fn properties(&self) -> Result<Vec<PropertySpec>> {
        Ok((self.definition.properties)())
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
        Err(error!(Load, "{} is built in, and has no file to load again", self.spec.name))
    }

    fn instantiate(&self, setup: Setup) -> Result<Box<dyn Instance>> {
        let values = Mutex::new(Properties::defaults(self.properties()?));
        Ok(Box::new(BuiltinInstance {
            definition: self.definition,
            context: Context { copies: setup.copies, ..self.context.clone() },
            properties: Arc::new(SharedProperties { values, is_new: true.into() }),
            companion: None,
        }))
    }
}

struct SharedProperties {
    values: Mutex<Properties>,
    /// Whether the companion is yet to see them. Set on its own thread, between its calls.
    is_new: AtomicBool,
}

impl Attributes for SharedProperties {
    fn get(&self, property: &PropertySpec) -> Result<Value> {
        Ok(self.values.lock().get(&property.attribute).clone())
    }

    fn set(&self, property: &PropertySpec, value: &Value) -> Result<()> {
        self.values.lock().set(&property.attribute, value);
        self.is_new.store(true, Ordering::Relaxed);
        Ok(())
    }
}

struct BuiltinInstance {
    definition: &'static Definition,
    context: Context,
    properties: Arc<SharedProperties>,
    /// Present from the start to the stop.
    companion: Option<Box<dyn Companion>>,
}

impl BuiltinInstance {
    fn companion(&mut self) -> &mut dyn Companion {
        let companion = self.companion.as_deref_mut().expect("the host starts an instance first");
        if self.properties.is_new.load(Ordering::Relaxed) {
            self.properties.is_new.store(false, Ordering::Relaxed);
            // A handler of a warning may read the properties, so the lock is not held.
            let properties = self.properties.values.lock().clone();
            companion.configure(&properties);
        }
        companion
    }
}

impl Instance for BuiltinInstance {
    fn attributes(&self) -> Arc<dyn Attributes> {
        self.properties.clone()
    }

    fn notify(&mut self, event: Lifecycle) -> Result<()> {
        match event {
            Lifecycle::Start => {
                let properties = self.properties.values.lock().clone();
                self.companion = Some((self.definition.start)(self.context.clone(), &properties)?);
                Ok(())
            }
            Lifecycle::Flush => self.companion().flush(),
            Lifecycle::Stop => self.companion.take().map_or(Ok(()), |mut last| last.finish()),
        }
    }

    fn process(&mut self, frames: &mut [Frame], emitter: &mut dyn Emitter) -> Result<Disposition> {
        self.companion().process(&mut frames[0], None, emitter)
    }

    /// Only `streammux` gives a companion several frames, and none that takes video emits.
    fn process_each(
        &mut self,
        frames: &mut [Frame],
        emitter: &mut dyn Emitter,
    ) -> Result<Vec<Disposition>> {
        let companion = self.companion();
        let process = |frame: &mut Frame| companion.process(frame, Some(frame.stream), emitter);
        frames.iter_mut().map(process).collect()
    }

    fn hold_time(&mut self) -> Option<u64> {
        self.companion().hold_time()
    }

    fn release(&mut self, stream: usize) -> Option<Arc<Analytics>> {
        self.companion().release(stream)
    }

    fn event(&mut self, event: StreamEvent, emitter: &mut dyn Emitter) -> Result<()> {
        self.companion().event(event, emitter)
    }

    fn end_stream(&mut self, end: StreamEnd, _: &mut dyn Emitter) -> Result<()> {
        if end.is_gone { self.companion().end_stream(end.stream) } else { Ok(()) }
    }

    fn drain(&mut self, emitter: &mut dyn Emitter) -> Result<()> {
        self.event(StreamEvent::SegmentEnd, emitter)?;
        self.companion().finish()
    }

    fn produce(&mut self, _: &mut dyn Emitter) -> Result<Option<Disposition>> {
        Ok(None)
    }
}
