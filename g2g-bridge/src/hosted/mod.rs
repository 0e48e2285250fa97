//! What every element of this crate has: a host, its properties, and a way to report its failures.

pub(crate) mod bus;
pub(crate) mod element_class;
pub(crate) mod message;
mod properties;
pub(crate) mod property_specs;
pub(crate) mod surroundings;
pub(crate) mod utf8;

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use g2g_core::{Caps, G2gError};
use parking_lot::Mutex;
use pyml_catalogue::{ClassSpec, Convention, Value};
use pyml_host::{Bus, Contract, Host, Setting};
use pyml_media::caps::{RAW_VIDEO, Structure};
use pyml_media::{Error, ErrorKind, Result, error};

use self::bus::ElementBus;
use self::element_class::ElementClass;
use self::property_specs::Extra;
use self::surroundings::LiveStreams;
use crate::caps::negotiation::Constraints;
use crate::clip_encoder::G2gClipEncoder;
use crate::compat::input_probe::InputSignal;
use crate::failure;

/// A hidden property that gives the name of an element's factory, which g2g's traits do not.
pub(crate) const FACTORY_PROPERTY: &str = "pyml-factory";

thread_local! {
    static MAY_LOAD: Cell<bool> = const { Cell::new(true) };
}

/// Runs `work`, in which elements import no class to learn their caps.
///
/// Around `parse_launch`, it checks a line without starting Python. A generic
/// host then takes any caps in any memory, so the graph is not one to run.
pub fn without_python<T>(work: impl FnOnce() -> T) -> T {
    let before = MAY_LOAD.replace(false);
    let outcome = work();
    MAY_LOAD.set(before);
    outcome
}

#[derive(Default)]
struct Setup {
    /// Properties whose owner only the class can tell. `None` once it has.
    waiting: Option<Vec<(String, Value)>>,
    extras: BTreeMap<Extra, Value>,
    /// Caps that settings were spelt from.
    exact: Vec<Caps>,
    /// A failure is kept, so that the import runs once.
    constraints: Option<Result<Arc<Constraints>, G2gError>>,
    is_running: bool,
}

pub(crate) struct Hosted {
    pub(crate) host: Arc<Host>,
    pub(crate) input_signal: Arc<InputSignal>,
    /// Empty unless the graph has been surveyed.
    pub(crate) live_streams: OnceLock<LiveStreams>,
    pub(crate) element_class: &'static ElementClass,
    pub(crate) bus: Arc<ElementBus>,
    /// Whether to negotiate for a presumed class, and import the real one only to run it.
    presumes: bool,
    setup: Mutex<Setup>,
}

impl Hosted {
    pub(crate) fn new(element_class: &'static ElementClass, presumes: bool) -> Arc<Self> {
        #[cfg(feature = "linked-python")]
        pyml_host::loader::use_linked_runtime(pyml_runtime::pyml_entry);
        let bus = Arc::new(ElementBus::new(element_class.name));
        let (role, entry) = (element_class.role, element_class.entry.clone());
        Arc::new(Self {
            host: pyml_companions::new_host(role, entry, bus.clone(), Arc::new(G2gClipEncoder)),
            input_signal: Arc::default(),
            live_streams: OnceLock::new(),
            element_class,
            bus,
            presumes,
            setup: Mutex::new(Setup {
                waiting: element_class.entry.is_none().then(Vec::new),
                ..Setup::default()
            }),
        })
    }

    fn constraints_of(&self, contract: Arc<Contract>) -> Result<Arc<Constraints>> {
        let mut preferred = Structure { name: RAW_VIDEO.into(), features: None, fields: vec![] };
        for extra in [Extra::Width, Extra::Height, Extra::Framerate] {
            preferred.set(&extra.spec().name(), self.extra(extra).to_string().trim_matches('"'));
        }
        if g2g_core::CapsSet::from_gst_string(&preferred.to_string()).is_none() {
            let given = self.extra(Extra::Framerate);
            return Err(error!(Property, "property \"framerate\" takes a fraction, not {given}"));
        }
        let exact = self.setup.lock().exact.clone();
        Ok(Constraints::new(contract, &exact, Some(&preferred))?.into())
    }

    /// What the element takes and gives, for negotiation. `None` if that is not
    /// known. If a failure is why, [`start`](Self::start) returns it.
    pub(crate) fn constraints(&self) -> Option<Arc<Constraints>> {
        if let Some(known) = self.setup.lock().constraints.clone() {
            return known.ok();
        }
        if self.presumes {
            return self.constraints_of(self.host.contract_for(&self.presumed_class()).ok()?).ok();
        }
        // The parser asks a blank element what `decodebin` should give it.
        let is_blank = || self.host.setting(Setting::Module) == Value::None;
        if self.element_class.entry.is_none() && (!MAY_LOAD.get() || is_blank()) {
            return None;
        }
        let constraints = self.load().and_then(|()| self.constraints_of(self.host.contract()?));
        let constraints = constraints.map_err(|cause| self.fail(&cause));
        self.setup.lock().constraints.insert(constraints).clone().ok()
    }

    pub(crate) fn is_to_have_workers(&self, is_live: bool) -> bool {
        self.constraints().is_some_and(|it| self.host.depth(&it.contract, is_live) > 0)
    }

    #[inline]
    pub(crate) fn is_live(&self, stream: usize) -> bool {
        self.live_streams.get().is_some_and(|live| live.0.contains(&stream))
    }

    /// Whether the solver was told of output caps. A presumed class has only those of a setting.
    pub(crate) fn negotiated_a_conversion(&self) -> bool {
        !self.presumes || self.host.setting(Setting::OutputCaps) != Value::None
    }

    fn presumed_class(&self) -> ClassSpec {
        ClassSpec {
            name: self.host.setting(Setting::Class).to_string().trim_matches('"').into(),
            doc: String::new(),
            role: self.element_class.role,
            convention: Convention::G2g,
            input_caps: None,
            output_caps: None,
            reads_pixels: true,
            writes_pixels: true,
            device_frames: false,
            batches: true,
            takes_objects: false,
        }
    }

    /// Makes every check that needs no instance, and fixes the settings. Only the first call does.
    pub(crate) fn start(&self) -> Result<Arc<Constraints>, G2gError> {
        self.bus.report_held();
        match &*self.setup.lock() {
            Setup { constraints: Some(constraints), is_running, .. }
                if *is_running || constraints.is_err() =>
            {
                return constraints.clone();
            }
            _ => {}
        }
        let constraints = self.load().and_then(|()| self.constraints_of(self.host.prepare()?));
        let constraints = constraints.map_err(|cause| self.fail(&cause));
        let mut setup = self.setup.lock();
        setup.is_running = constraints.is_ok();
        setup.constraints.insert(constraints).clone()
    }

    /// Reports how the run `stopped`. g2g does not tell an element that negotiation failed, so a refusal is reported here.
    pub(crate) fn stop(&self, stopped: Result<()>) {
        let constraints = self.setup.lock().constraints.clone();
        let refusal = constraints.and_then(|constraints| constraints.ok()?.refusal());
        for cause in refusal.into_iter().chain(stopped.err()) {
            self.fail(&cause);
        }
    }

    /// Reports an error, and returns g2g's for it.
    pub(crate) fn fail(&self, cause: &Error) -> G2gError {
        if cause.kind() != ErrorKind::Exiting {
            self.bus.fail(cause);
        }
        failure::code(cause)
    }

    pub(crate) fn check<T>(&self, result: Result<T>) -> Result<T, G2gError> {
        result.map_err(|cause| self.fail(&cause))
    }
}
