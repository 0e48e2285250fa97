//! Posts errors and warnings on the bus.

use std::fmt::Display;

use gst::message::{self, MessageErrorDomain};
use gst::prelude::*;
use pyml_media::{Error, ErrorKind};

use crate::compat::gst_launch;
use crate::log::CAT;
use crate::registry::gst_python;

/// Posts an error from a streaming thread. Returning the result ends the stream.
pub(crate) fn fail(
    element: &impl IsA<gst::Element>,
    kind: impl MessageErrorDomain,
    cause: impl Display,
) -> gst::FlowError {
    gst_launch::wait_for_main_loop();
    element.post_error_message(gst::error_msg!(kind, ("{}", text(cause))));
    gst::FlowError::Error
}

/// Posts a warning, from any thread.
pub(crate) fn warn(
    element: &impl IsA<gst::Element>,
    kind: impl MessageErrorDomain,
    cause: impl Display,
) {
    warn_with(element.upcast_ref(), kind, cause, None);
}

fn warn_with(
    element: &gst::Element,
    kind: impl MessageErrorDomain,
    cause: impl Display,
    debug: Option<String>,
) {
    let text = text(cause);
    gst::warning!(CAT, obj = element, "{text}");
    gst_launch::warn_if_quiet(element, &text);
    let message = message::Warning::builder(kind, &text).debug_if_some(debug.as_deref());
    post(element, message.src(element).build());
}

/// Posts the core's error as a warning.
pub(crate) fn forgiven(element: &gst::Element, cause: &Error) {
    let debug = cause.traceback().map(text);
    match cause.kind() {
        ErrorKind::Property => warn_with(element, gst::LibraryError::Settings, cause, debug),
        _ => warn_with(element, gst::StreamError::Failed, cause, debug),
    }
}

/// Posts the core's error.
pub(crate) fn failure(element: &gst::Element, cause: &Error) {
    let (mut text, debug) = (text(cause), cause.traceback().map(text));
    if let Some(remedy) = gst_python::remedy().filter(|_| text.contains("ModuleNotFoundError")) {
        text = format!("{text}. {remedy}");
    }
    gst::error!(CAT, obj = element, "{text}");
    let message = match cause.kind() {
        ErrorKind::Interpreter | ErrorKind::Load => {
            message::Error::builder(gst::LibraryError::Init, &text)
        }
        ErrorKind::Property => message::Error::builder(gst::LibraryError::Settings, &text),
        ErrorKind::Caps => message::Error::builder(gst::CoreError::Negotiation, &text),
        ErrorKind::Memory | ErrorKind::Io => {
            message::Error::builder(gst::ResourceError::Failed, &text)
        }
        ErrorKind::Hook | ErrorKind::Exiting => {
            message::Error::builder(gst::StreamError::Failed, &text)
        }
    };
    post(element, message.debug_if_some(debug.as_deref()).src(element).build());
}

pub(crate) fn post(element: &gst::Element, message: gst::Message) {
    // There is nobody to tell when the element has no bus.
    let _ = element.post_message(message);
}

/// GLib's strings end at a NUL.
fn text(cause: impl Display) -> String {
    cause.to_string().replace('\0', "")
}
