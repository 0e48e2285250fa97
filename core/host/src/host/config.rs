//! A host's settings, its class, and the values of the class's properties.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use pyml_catalogue::{self, ClassSpec, Entry, PropertySpec, Value};
use pyml_media::{ANY_DETECTION, Analytics, Result, error};

use super::Host;
use crate::runtime::{BOUND_MODULE, Class};
use crate::settings::Settings;
use crate::settings::values::Values;
use crate::{Contract, Plan, Setting, loader, log};

/// Where `draw-label` comes among the class's properties.
const DRAW_LABEL_PLACE: usize = usize::MAX;

#[derive(Default)]
pub(crate) struct Config {
    settings: Settings,
    pub(crate) values: Values,
    /// A failure is kept until `check` reports it, so that the import runs once.
    pub(super) class: Option<Result<Arc<dyn Class>>>,
    properties: Option<Arc<[PropertySpec]>>,
    /// Known once the class has been checked.
    delegates_interval: bool,
    /// Present from `prepare` to `stop`.
    pub(super) contract: Option<Arc<Contract>>,
}

impl Config {
    pub(super) fn new(entry: Option<&Entry>) -> Self {
        let properties = entry.map(|entry| entry.description.properties.as_slice().into());
        let mut settings = Settings::default();
        if entry.is_some_and(Entry::is_builtin) {
            settings.set(Setting::Qos, Value::Bool(false));
        }
        Self { properties, settings, ..Self::default() }
    }
}

impl Host {
    pub fn setting(&self, setting: Setting) -> Value {
        self.config.lock().settings.get(setting).clone()
    }

    pub fn flag(&self, setting: Setting) -> bool {
        self.config.lock().settings.flag(setting)
    }

    /// The most frames of one stream that the element is going to hold for workers.
    pub fn depth(&self, contract: &Contract, is_live: bool) -> usize {
        contract.plan.depth(is_live, self.flag(Setting::Qos))
    }

    /// Whether `only-on` keeps a call with these analytics from the class.
    pub(crate) fn bypasses<'a>(
        &self,
        mut found: impl Iterator<Item = &'a Arc<Analytics>>,
    ) -> Result<bool> {
        if !self.has_only_on.load(Ordering::Relaxed) {
            return Ok(false);
        }
        let config = self.config.lock();
        let Some(name) = config.settings.text(Setting::OnlyOn) else { return Ok(false) };
        found.try_fold(true, |bypasses, analytics| Ok(bypasses && !analytics.carries(name)?))
    }

    pub(crate) fn is_only_on_boxes(&self) -> bool {
        self.config.lock().settings.text(Setting::OnlyOn) == Some(ANY_DETECTION)
    }

    /// Whether there may be frames that the class does not see.
    #[inline]
    pub(crate) fn may_skip(&self) -> bool {
        self.interval.load(Ordering::Relaxed) > 0 || self.has_only_on.load(Ordering::Relaxed)
    }

    /// The class sees one frame in so many.
    pub(crate) fn interval(&self) -> u64 {
        self.interval.load(Ordering::Relaxed).max(1)
    }

    /// The class's own `interval`, if it leaves that to the host.
    fn delegated_interval(&self) -> Option<u64> {
        let config = self.config.lock();
        let (values, _) = config.values.since(0);
        let given = values.iter().find_map(|(property, value)| match value {
            Value::Int(interval) if property.attribute == "interval" => {
                Some(*interval.max(&1) as u64)
            }
            _ => None,
        });
        let own = config.settings.number(Setting::Interval) as u64;
        config.delegates_interval.then(|| given.unwrap_or(1).max(own))
    }

    pub(super) fn fix_interval(&self, plan: &Plan) {
        let skips = plan.interval > 1 || plan.skips_when_busy();
        self.interval.store(if skips { plan.interval as u64 } else { 0 }, Ordering::Relaxed);
    }

    /// Applies `on-lost-boxes` to analytics whose boxes were lost upstream.
    #[cold]
    pub(crate) fn admit_lost_boxes(&self, analytics: &mut Arc<Analytics>) {
        if self.config.lock().settings.text(Setting::OnLostBoxes) == Some("DROP")
            && let Some(mover) = Arc::make_mut(analytics).lost_at.take()
            && !self.has_warned_of_lost_boxes.swap(true, Ordering::Relaxed)
        {
            self.bus.warn(&error!(
                Hook,
                "dropping boxes that could not follow the image through {mover}"
            ));
        }
    }

    pub fn set_setting(&self, setting: Setting, value: &Value) -> Result<()> {
        let value = setting.spec().check(value);
        let mut config = self.config.lock();
        if config.contract.is_none() {
            config.settings.record_refusal(setting, value.as_ref().err());
        }
        let value = value?;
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
        self.has_only_on.store(config.settings.text(Setting::OnlyOn).is_some(), Ordering::Relaxed);
        if let Some(value) = config.settings.given(Setting::DrawLabel).cloned() {
            config.values.accept(DRAW_LABEL_PLACE, Setting::DrawLabel.spec(), value);
        }
        self.version.fetch_add(1, Ordering::Release);
        drop((config, old));
        Ok(())
    }

    /// Hosts a class that is loaded already, in place of one that `module` names.
    pub fn adopt(&self, class: Arc<dyn Class>) {
        self.config.lock().class = Some(Ok(class));
    }

    /// The class, which is imported the first time.
    pub(crate) fn class(&self) -> Result<Arc<dyn Class>> {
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
        log!(
            self.bus,
            Debug,
            "importing {module} in {}",
            match loader::interpreter() {
                Ok(python) =>
                    format!("{}, chosen from {}", python.executable.display(), python.origin),
                Err(cause) => format!("no Python: {cause}"),
            }
        );
        let class = loader::runtime().and_then(|runtime| {
            if module.starts_with(BOUND_MODULE) {
                return runtime.bound(&module);
            }
            runtime.load(&module, name.as_deref(), &pyml_catalogue::folders(&loader::interpreter()))
        });
        if let Ok(class) = &class {
            let ClassSpec { name, convention, role, .. } = class.spec();
            let file = class.import_spec().file.clone().unwrap_or_default();
            log!(
                self.bus,
                Debug,
                "class {name} in {file:?} is a {role:?} with {convention:?} hooks"
            );
        }
        self.config.lock().class = Some(class.clone());
        class
    }

    /// What the class declares. A named element answers from its source until it is imported.
    pub fn class_spec(&self) -> Result<ClassSpec> {
        let Some(entry) = &self.entry else { return Ok(self.class()?.spec().clone()) };
        let listed = entry.description.class.clone();
        let Some(Ok(class)) = self.config.lock().class.clone() else { return Ok(listed) };
        // ModelPipe states some caps only for gst-python, where an import does not see them.
        let (values, _) = self.config.lock().values.since(0);
        let imported = class.spec_with(&values);
        Ok(ClassSpec { input_caps: imported.input_caps.or(listed.input_caps), ..imported })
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

    pub(crate) fn find_property(&self, name: &str) -> Result<(usize, PropertySpec)> {
        let properties = self.properties()?;
        if let Some(place) = properties.iter().position(|property| property.is_called(name)) {
            return Ok((place, properties[place].clone()));
        }
        let names: Vec<_> = properties.iter().map(PropertySpec::name).collect();
        let known = if names.is_empty() { "none".into() } else { names.join(", ") };
        let class = self.class_spec()?.name;
        let hint = pyml_media::suggestion(name, &names);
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
                self.version.fetch_add(1, Ordering::Release);
                drop(config);
                if let Some(interval) =
                    self.delegated_interval().filter(|_| property.attribute == "interval")
                {
                    self.interval.store(interval, Ordering::Relaxed);
                }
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
        let class = self.class().inspect_err(|_| self.config.lock().class = None)?;
        self.config.lock().settings.check()?;
        self.config.lock().values.check()?;
        let mut contract = self.contract()?;
        let delegates_interval = class.delegates_interval();
        self.config.lock().delegates_interval = delegates_interval;
        if let Some(interval) = self.delegated_interval() {
            Arc::make_mut(&mut contract).plan.interval = interval as usize;
        }
        self.check_plan(&*class, &contract)?;
        Ok(contract)
    }

    pub(super) fn check_plan(&self, class: &dyn Class, contract: &Contract) -> Result<()> {
        let (values, _) = self.config.lock().values.since(0);
        contract.plan.check(class, self.role, contract, &values)
    }

    /// For a backend that is certain to have frames in CUDA memory: fails if the class has no hook for them.
    pub fn check_cuda_hooks(&self) -> Result<()> {
        self.class()?.check_cuda_hooks()
    }
}
