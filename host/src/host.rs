//! One hosted element: its settings, its class, and the life of each instance.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;

use crate::catalogue::{self, Entry};
use crate::runtime::{Class, Fate, Instance, Lifecycle, Poster, Setup};
use crate::settings::Settings;
use crate::timeline::Timeline;
use crate::values::Values;
use crate::{
    ClassSpec, Contract, Frame, Outlet, PropertySpec, Result, Role, Setting, Value, error, loader,
};

/// Where `draw-label` comes among the class's properties.
const DRAW_LABEL_PLACE: usize = usize::MAX;

/// The part of an element that is the same on every backend.
///
/// A backend sets properties, calls [`prepare`](Self::prepare), negotiates from
/// the contract, and then feeds frames until it calls [`stop`](Self::stop).
/// Properties may be set and read from any thread at any time.
pub struct Host {
    role: Role,
    /// The class of a named element.
    entry: Option<Arc<Entry>>,
    post: Poster,
    /// Never held while calling Python, so a thread with the GIL may wait for it.
    config: Mutex<Config>,
    /// Whether `config` has changes that the run has not seen.
    changed: AtomicBool,
    /// Held during every hook, which keeps them from overlapping.
    run: Mutex<Option<Run>>,
}

#[derive(Default)]
struct Config {
    settings: Settings,
    values: Values,
    /// A failure is kept until `check` reports it, so that the import runs once.
    class: Option<Result<Arc<dyn Class>>>,
    properties: Option<Arc<[PropertySpec]>>,
    /// Present from `prepare` to `stop`.
    contract: Option<Arc<Contract>>,
}

struct Run {
    instance: Box<dyn Instance>,
    timeline: Timeline,
    converts: bool,
    only_on: Option<String>,
}

/// What became of the frames of one call.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Processed {
    /// Whether the backend is to send the first frame on.
    pub forward: bool,
    /// How many detections arrived for a picture of another shape, and were dropped.
    pub stale_detections: usize,
}

impl Host {
    /// A host for the class of `entry`, or else for the one that `module` and `class` name.
    pub fn new(role: Role, entry: Option<Arc<Entry>>, post: Poster) -> Self {
        let properties = entry.as_ref().map(|entry| entry.description.properties.as_slice().into());
        Self {
            role,
            entry,
            post,
            config: Mutex::new(Config { properties, ..Config::default() }),
            changed: AtomicBool::new(false),
            run: Mutex::new(None),
        }
    }

    pub fn setting(&self, setting: Setting) -> Value {
        self.config.lock().settings.get(setting).clone()
    }

    pub fn flag(&self, setting: Setting) -> bool {
        self.config.lock().settings.flag(setting)
    }

    pub fn set_setting(&self, setting: Setting, value: &Value) -> Result<()> {
        let value = setting.spec().check(value)?;
        let mut config = self.config.lock();
        if config.settings.given(setting) == Some(&value) {
            return Ok(());
        }
        if config.contract.is_some() && !setting.changes_while_playing() {
            let name = setting.spec().name();
            return Err(error!(
                Property,
                "property \"{name}\" cannot change while the element runs"
            ));
        }
        let mut old = None;
        if matches!(setting, Setting::Module | Setting::Class) {
            // The values given so far were for the old class.
            let settings = config.settings.clone();
            old = Some(std::mem::replace(&mut *config, Config { settings, ..Config::default() }));
        }
        config.settings.set(setting, value);
        if let Some(value) = config.settings.given(Setting::DrawLabel).cloned() {
            config.values.accept(DRAW_LABEL_PLACE, Setting::DrawLabel.spec(), value);
        }
        self.changed.store(true, Ordering::Release);
        drop((config, old));
        Ok(())
    }

    /// The class, which is imported the first time.
    fn class(&self) -> Result<Arc<dyn Class>> {
        let (module, name) = {
            let config = self.config.lock();
            if let Some(class) = &config.class {
                return class.clone();
            }
            let text = |setting| config.settings.text(setting).map(String::from);
            match &self.entry {
                Some(entry) => {
                    (Some(entry.module.clone()), Some(entry.description.class.name.clone()))
                }
                None => (text(Setting::Module), text(Setting::Class)),
            }
        };
        let module = module.ok_or_else(|| {
            error!(
                Property,
                "property \"module\" is not set; give a dotted name or the path of a .py file"
            )
        })?;
        let class = loader::runtime().and_then(|runtime| {
            runtime.load(&module, name.as_deref(), &catalogue::folders(&loader::interpreter()))
        });
        self.config.lock().class = Some(class.clone());
        class
    }

    /// What the class declares. A named element answers without Python.
    pub fn class_spec(&self) -> Result<ClassSpec> {
        match &self.entry {
            Some(entry) => Ok(entry.description.class.clone()),
            None => Ok(self.class()?.spec().clone()),
        }
    }

    /// The class's properties. A named element answers without Python.
    pub fn properties(&self) -> Result<Arc<[PropertySpec]>> {
        if let Some(properties) = self.config.lock().properties.clone() {
            return Ok(properties);
        }
        match self.class()?.properties() {
            Ok(properties) => Ok(self.config.lock().properties.insert(properties.into()).clone()),
            Err(cause) => {
                // The values that were meant for them are lost, so the class must not run.
                let old = self.config.lock().class.replace(Err(cause.clone()));
                drop(old);
                Err(cause)
            }
        }
    }

    fn find_property(&self, name: &str) -> Result<(usize, PropertySpec)> {
        let properties = self.properties()?;
        if let Some(place) = properties.iter().position(|property| property.is_called(name)) {
            return Ok((place, properties[place].clone()));
        }
        let names: Vec<_> = properties.iter().map(PropertySpec::name).collect();
        let known = if names.is_empty() { "none".into() } else { names.join(", ") };
        let class = self.class_spec()?.name;
        let hint = crate::suggestion(name, &names);
        Err(error!(Property, "{class} has no property \"{name}\"{hint}; it has {known}"))
    }

    /// Sets a property of the class. A running instance hears of it between two
    /// hooks. A bad value changes nothing, and keeps a stopped element from starting.
    pub fn set_property(&self, name: &str, value: &Value) -> Result<()> {
        let checked = self
            .find_property(name)
            .and_then(|(place, property)| Ok((place, property.check(value)?, property)));
        let mut config = self.config.lock();
        match checked {
            Ok((place, value, property)) => {
                config.values.accept(place, &property, value);
                self.changed.store(true, Ordering::Release);
                Ok(())
            }
            Err(cause) => {
                if config.contract.is_none() {
                    config.values.refuse(name, cause.clone());
                }
                Err(cause)
            }
        }
    }

    pub fn property(&self, name: &str) -> Result<Value> {
        let (place, property) = self.find_property(name)?;
        let (waiting, instance) = {
            let values = &self.config.lock().values;
            (values.waiting(place), values.instance.clone())
        };
        match (waiting, instance) {
            (Some(value), _) => Ok(value),
            (None, Some(instance)) => instance.get(&property),
            (None, None) => Ok(property.default),
        }
    }

    /// What the element takes and gives, with its present settings.
    pub fn contract(&self) -> Result<Arc<Contract>> {
        if let Some(contract) = self.config.lock().contract.clone() {
            return Ok(contract);
        }
        self.contract_for(&self.class_spec()?)
    }

    /// What the element would take and give if it hosted `class`. Needs no Python.
    pub fn contract_for(&self, class: &ClassSpec) -> Result<Arc<Contract>> {
        Ok(Arc::new(Contract::new(class, self.role, &self.config.lock().settings)?))
    }

    /// Makes every check that needs no instance: the import, the caps and the properties.
    pub fn check(&self) -> Result<Arc<Contract>> {
        self.class().inspect_err(|_| self.config.lock().class = None)?;
        self.config.lock().values.check()?;
        self.contract()
    }

    /// For a backend that is certain to lend frames in CUDA memory: fails if the class has no hook for them.
    pub fn check_cuda_hooks(&self) -> Result<()> {
        self.class()?.check_cuda_hooks()
    }

    /// Makes the checks, and fixes the settings for a run.
    pub fn prepare(&self) -> Result<Arc<Contract>> {
        let contract = self.check()?;
        self.config.lock().contract = Some(contract.clone());
        Ok(contract)
    }

    /// Makes an instance on this thread, and calls `start`.
    fn start(&self) -> Result<Run> {
        let contract = self.contract()?;
        let converts = contract.output.is_some();
        let instance = self.class()?.instantiate(Setup {
            role: self.role,
            access: contract.access,
            converts,
            post: self.post.clone(),
        })?;
        let mut run = Run { instance, timeline: Timeline::default(), converts, only_on: None };
        self.deliver(&mut run, true)?;
        let old = self.config.lock().values.instance.replace(run.instance.attributes());
        drop(old);
        run.instance.notify(Lifecycle::Start)?;
        Ok(run)
    }

    fn deliver(&self, run: &mut Run, new: bool) -> Result<()> {
        let outstanding = {
            let config = self.config.lock();
            self.changed.store(false, Ordering::Release);
            run.only_on = config.settings.text(Setting::OnlyOn).map(String::from);
            config.values.outstanding(new)
        };
        let attributes = run.instance.attributes();
        for (place, property, value) in outstanding {
            let outcome = attributes.set(&property, &value);
            self.config.lock().values.delivered(place, &value);
            outcome?;
        }
        Ok(())
    }

    fn with_run<T>(&self, hook: impl FnOnce(&mut Run) -> Result<T>) -> Result<T> {
        let mut slot = self.run.lock();
        let run = match &mut *slot {
            Some(run) => run,
            None => slot.insert(self.start()?),
        };
        if self.changed.load(Ordering::Acquire) {
            self.deliver(run, false)?;
        }
        hook(run)
    }

    /// Runs the class on one frame, or on one from each input. After an error,
    /// no frame may go on.
    pub fn process(&self, frames: &mut [Frame], outlet: &mut dyn Outlet) -> Result<Processed> {
        let mut stale_detections = 0;
        for frame in frames.iter_mut() {
            if let Some(analytics) = &mut frame.analytics {
                stale_detections += analytics.arrive(frame.format.geometry());
            }
        }
        self.with_run(|run| {
            let wanted = run.only_on.as_ref().is_none_or(|name| {
                frames.iter().flat_map(|frame| &frame.analytics).any(|found| found.carries(name))
            });
            let mut stamper = run.timeline.during(&frames[0], outlet);
            let fate = match (wanted, run.converts) {
                (true, _) => run.instance.process(frames, &mut stamper)?,
                (false, true) => Fate::Dropped,
                (false, false) => Fate::Forward,
            };
            stamper.finish(fate);
            Ok(Processed { forward: fate == Fate::Forward, stale_detections })
        })
    }

    /// Takes a source's next step. Returns `false` at the end of the stream.
    pub fn produce(&self, outlet: &mut dyn Outlet) -> Result<bool> {
        self.with_run(|run| {
            let mut stamper = run.timeline.after(outlet);
            let fate = run.instance.produce(&mut stamper)?;
            Ok(fate.map(|fate| stamper.finish(fate)).is_some())
        })
    }

    /// The stream has ended.
    pub fn drain(&self, outlet: &mut dyn Outlet) -> Result<()> {
        self.with_run(|run| run.instance.drain(&mut run.timeline.after(outlet)))
    }

    /// Times start afresh with the next frame.
    pub fn new_segment(&self) {
        if let Some(run) = &mut *self.run.lock() {
            run.timeline = Timeline::default();
        }
    }

    /// A seek has thrown away all data that was under way.
    pub fn flush(&self) -> Result<()> {
        self.new_segment();
        self.run.lock().as_mut().map_or(Ok(()), |run| run.instance.notify(Lifecycle::Flush))
    }

    /// Ends the run. The next one gets a new instance.
    pub fn stop(&self) -> Result<()> {
        let run = self.run.lock().take();
        self.config.lock().contract = None;
        run.map_or(Ok(()), |mut run| run.instance.notify(Lifecycle::Stop))
    }
}
