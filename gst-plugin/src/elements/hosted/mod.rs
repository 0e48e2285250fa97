//! What every element of this plugin has: a host, and a way to report its failures.

pub(crate) mod child;
pub(crate) mod message;
pub(crate) mod properties;
pub(crate) mod turns;
pub(crate) mod utf8;
mod workers;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};

use gst::glib;
use gst::prelude::*;
use parking_lot::Mutex;
use pyml_catalogue::Role;
use pyml_host::stats::display;
use pyml_host::{Bus, Host};
use pyml_media::{Error, ErrorKind, Result, error};

use self::turns::Turns;
use crate::caps::negotiation::ElementCaps;
use crate::compat::gst_launch;
use crate::registry::element_class::ElementClass;
use crate::registry::gst_python;
use crate::report;

const KEY: &str = "pyml-hosted";

pub(crate) struct Hosted {
    pub(crate) host: Arc<Host>,
    /// Runs while the element does, if it has workers and an input.
    pub(crate) turns: Turns,
    element: glib::WeakRef<gst::Element>,
    /// Present from READY to PAUSED, until the way back.
    terms: Mutex<Option<Arc<ElementCaps>>>,
    /// Set by an error, after which the class is not called until a seek or a restart.
    failed: AtomicBool,
}

impl Hosted {
    pub(crate) fn new(element: &gst::Element) -> Arc<Self> {
        gst_python::give_way();
        gst_launch::let_crashes_end_the_process();
        let element_class = ElementClass::of(element.type_());
        let poster = element.downgrade();
        let post = move |posted| {
            if let Some(element) = poster.upgrade() {
                let message = gst::message::Element::builder(message::structure(posted));
                report::post(&element, message.src(&element).build());
            }
        };
        let bus = |me: &Weak<Self>| {
            let tell = |how: fn(&Self, &Error)| {
                let me = me.clone();
                Arc::new(move |cause: &Error| me.upgrade().iter().for_each(|me| how(me, cause)))
            };
            Bus {
                post: Arc::new(post),
                warn: tell(Self::warn),
                fail: tell(|me, cause| _ = me.fail(cause)),
            }
        };
        let hosted = Arc::new_cyclic(|me| Self {
            host: Host::new(element_class.role, element_class.entry.clone(), bus(me)),
            turns: Turns::default(),
            element: element.downgrade(),
            terms: Mutex::default(),
            failed: AtomicBool::new(false),
        });
        hosted.attach(element.upcast_ref());
        hosted
    }

    /// Lets [`of`](Self::of) find this from `object`.
    pub(crate) fn attach(self: &Arc<Self>, object: &glib::Object) {
        // SAFETY: this key only ever holds this type.
        unsafe { object.set_data(KEY, self.clone()) };
    }

    pub(crate) fn of(object: &glib::Object) -> Arc<Self> {
        // SAFETY: only `attach` stores under this key, once for each object.
        unsafe { object.data::<Arc<Self>>(KEY).expect("attached on construction").as_ref().clone() }
    }

    /// `None` once the element is being destroyed.
    pub(crate) fn element(&self) -> Option<gst::Element> {
        self.element.upgrade()
    }

    /// What the element takes and gives. `None` while its class cannot be loaded.
    pub(crate) fn terms(&self) -> Option<Arc<ElementCaps>> {
        let fixed = self.terms.lock().clone();
        fixed.or_else(|| self.host.contract().and_then(ElementCaps::new).ok().map(Arc::new))
    }

    /// Runs the host's part of a state change around the element's own.
    pub(crate) fn change_state(
        &self,
        transition: gst::StateChange,
        own: impl FnOnce() -> Result<gst::StateChangeSuccess, gst::StateChangeError>,
    ) -> Result<gst::StateChangeSuccess, gst::StateChangeError> {
        if transition.next() < transition.current() {
            self.element().iter().for_each(gst_launch::notice_end);
        }
        let before = match transition {
            gst::StateChange::NullToReady => self.host.check().and_then(ElementCaps::new).map(drop),
            gst::StateChange::ReadyToPaused => self.start(),
            gst::StateChange::PausedToReady => {
                self.interrupt();
                Ok(())
            }
            _ => Ok(()),
        };
        let outcome = before
            .map_err(|cause| self.report(&cause))
            .map_err(|()| gst::StateChangeError)
            .and_then(|()| own());
        if transition == gst::StateChange::PausedToReady
            || (transition == gst::StateChange::ReadyToPaused && outcome.is_err())
        {
            self.stop();
        }
        outcome
    }

    fn start(&self) -> Result<()> {
        let terms = ElementCaps::new(self.host.prepare()?)?;
        let plan = terms.contract.plan;
        *self.terms.lock() = Some(terms.into());
        self.element().iter().for_each(|one| display::enrol(&one.name(), self.host.stats()));
        let is_fed =
            self.element().is_some_and(|one| ElementClass::of(one.type_()).role != Role::Source);
        if plan.has_crew() && is_fed {
            let started = self.turns.start(plan.depth());
            started.map_err(|cause| error!(Memory, "cannot start a thread: {cause}"))?;
        }
        Ok(())
    }

    /// A failure here does not fail the state change, which would leave the rest of the pipeline running.
    fn stop(&self) {
        self.turns.stop();
        *self.terms.lock() = None;
        self.failed.store(false, Ordering::Relaxed);
        if let Err(cause) = self.host.stop()
            && cause.kind() != ErrorKind::Exiting
        {
            self.report(&cause);
        }
    }

    /// Calls the class, unless it has failed before. An error is posted, and ends the stream.
    pub(crate) fn call<T>(
        &self,
        work: impl FnOnce(&Host) -> Result<T>,
    ) -> Result<T, gst::FlowError> {
        if self.failed.load(Ordering::Relaxed) {
            return Err(gst::FlowError::Error);
        }
        work(&self.host).map_err(|cause| self.fail(&cause))
    }

    pub(crate) fn fail(&self, cause: &Error) -> gst::FlowError {
        if cause.kind() == ErrorKind::Exiting {
            return gst::FlowError::Flushing;
        }
        if !self.failed.swap(true, Ordering::Relaxed) {
            gst_launch::wait_for_main_loop();
            self.report(cause);
        }
        if cause.kind() == ErrorKind::Caps {
            gst::FlowError::NotNegotiated
        } else {
            gst::FlowError::Error
        }
    }

    pub(crate) fn flush(&self) {
        self.interrupt();
        self.settle();
        self.turns.resume();
        self.failed.store(false, Ordering::Relaxed);
        // `call` has posted any error.
        let _ = self.call(Host::flush);
    }

    /// A stopped element reports a bad property when it starts.
    pub(crate) fn warn_while_running(&self, cause: &Error) {
        if self.terms.lock().is_some() {
            self.warn(cause);
        }
    }

    fn warn(&self, cause: &Error) {
        self.element().iter().for_each(|element| report::forgiven(element, cause));
    }

    fn report(&self, cause: &Error) {
        self.element().iter().for_each(|element| report::failure(element, cause));
    }
}
