//! What every element of this plugin has: a host, and a way to report its failures.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};

use gst::glib;
use gst::prelude::*;
use parking_lot::Mutex;
use pyml_host::{Error, ErrorKind, Host, Processed, Result};

use crate::blueprint::Blueprint;
use crate::negotiation::Terms;
use crate::{gst_launch, gst_python, message};

const KEY: &str = "pyml-hosting";

pub(crate) static CAT: LazyLock<gst::DebugCategory> = LazyLock::new(|| {
    gst::DebugCategory::new(
        "pyml",
        gst::DebugColorFlags::empty(),
        Some("Python classes as elements"),
    )
});

pub(crate) struct Hosting {
    pub(crate) host: Host,
    element: glib::WeakRef<gst::Element>,
    /// Present from READY to PAUSED, until the way back.
    terms: Mutex<Option<Arc<Terms>>>,
    /// Set by an error, after which the class is not called until a seek or a restart.
    failed: AtomicBool,
    warned_of_stale_boxes: AtomicBool,
}

impl Hosting {
    pub(crate) fn new(element: &gst::Element) -> Arc<Self> {
        gst_python::give_way();
        let blueprint = Blueprint::of(element.type_());
        let poster = element.downgrade();
        let post = move |posted| {
            if let Some(element) = poster.upgrade() {
                // There is nobody to tell when the element has no bus.
                let _ = element.post_message(
                    gst::message::Element::builder(message::structure(posted))
                        .src(&element)
                        .build(),
                );
            }
        };
        let hosting = Arc::new(Self {
            host: Host::new(blueprint.role, blueprint.entry.clone(), Arc::new(post)),
            element: element.downgrade(),
            terms: Mutex::default(),
            failed: AtomicBool::new(false),
            warned_of_stale_boxes: AtomicBool::new(false),
        });
        hosting.attach(element.upcast_ref());
        hosting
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
    pub(crate) fn terms(&self) -> Option<Arc<Terms>> {
        let fixed = self.terms.lock().clone();
        fixed.or_else(|| self.host.contract().and_then(Terms::new).ok().map(Arc::new))
    }

    /// Runs the host's part of a state change around the element's own.
    pub(crate) fn change_state(
        &self,
        transition: gst::StateChange,
        own: impl FnOnce() -> Result<gst::StateChangeSuccess, gst::StateChangeError>,
    ) -> Result<gst::StateChangeSuccess, gst::StateChangeError> {
        let before = match transition {
            gst::StateChange::NullToReady => self.host.check().and_then(Terms::new).map(drop),
            gst::StateChange::ReadyToPaused => self
                .host
                .prepare()
                .and_then(Terms::new)
                .map(|terms| *self.terms.lock() = Some(terms.into())),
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

    /// A failure here does not fail the state change, which would leave the rest of the pipeline running.
    fn stop(&self) {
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
        self.failed.store(false, Ordering::Relaxed);
        // `call` has posted any error.
        let _ = self.call(Host::flush);
    }

    /// Says once that boxes are being lost, and why.
    pub(crate) fn note(&self, processed: Processed) {
        if processed.stale_detections > 0
            && !self.warned_of_stale_boxes.swap(true, Ordering::Relaxed)
        {
            self.warn("dropping detections that were made before the picture was cropped, turned or given borders");
        }
    }

    /// A stopped element reports a bad property when it starts.
    pub(crate) fn warn_while_running(&self, cause: &Error) {
        if self.terms.lock().is_some() {
            self.warn(&cause.to_string());
        }
    }

    fn warn(&self, text: &str) {
        if let Some(element) = self.element() {
            gst::element_warning!(
                element,
                gst::LibraryError::Settings,
                ("{}", text.replace('\0', ""))
            );
        }
    }

    fn report(&self, cause: &Error) {
        let Some(element) = self.element() else { return };
        let mut text = cause.to_string().replace('\0', "");
        if let Some(remedy) = gst_python::remedy().filter(|_| text.contains("ModuleNotFoundError"))
        {
            text = format!("{text}. {remedy}");
        }
        let debug = cause.traceback().map(|traceback| traceback.replace('\0', ""));
        gst::error!(CAT, obj = element, "{text}");
        let message = match cause.kind() {
            ErrorKind::Interpreter | ErrorKind::Load => {
                gst::message::Error::builder(gst::LibraryError::Init, &text)
            }
            ErrorKind::Property => gst::message::Error::builder(gst::LibraryError::Settings, &text),
            ErrorKind::Caps => gst::message::Error::builder(gst::CoreError::Negotiation, &text),
            ErrorKind::Memory => gst::message::Error::builder(gst::ResourceError::Failed, &text),
            ErrorKind::Hook | ErrorKind::Exiting => {
                gst::message::Error::builder(gst::StreamError::Failed, &text)
            }
        };
        // There is nobody to tell when the element has no bus.
        let _ = element.post_message(message.debug_if_some(debug.as_deref()).src(&element).build());
    }
}
