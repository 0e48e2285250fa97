//! How a companion tells of trouble. One that cannot start returns its error from `start` instead.

use std::fmt::Display;

use gst::message::MessageErrorDomain;
use gst::prelude::*;

use crate::hosting::CAT;
use crate::{batch, gst_launch};

/// Posts an error from a streaming thread. Returning the result ends the stream.
pub(super) fn fail(
    element: &impl IsA<gst::Element>,
    kind: impl MessageErrorDomain,
    cause: impl Display,
) -> gst::FlowError {
    gst_launch::wait_for_main_loop();
    element.post_error_message(error(kind, cause));
    gst::FlowError::Error
}

/// For a sink that takes any caps, and would find nothing on a batch's empty buffer.
pub(super) fn refuse_batches(
    element: &impl IsA<gst::Element>,
    caps: &gst::Caps,
) -> Result<(), gst::LoggableError> {
    if !batch::is_named_by(caps) {
        return Ok(());
    }
    let cause = "this element takes one stream, not batches; put it after streamdemux";
    let _ = fail(element, gst::CoreError::Negotiation, cause);
    Err(gst::loggable_error!(CAT, "{cause}"))
}

/// An error for `start` to return.
pub(super) fn error(kind: impl MessageErrorDomain, cause: impl Display) -> gst::ErrorMessage {
    gst::error_msg!(kind, ("{}", text(cause)))
}

/// Posts a warning, from any thread.
pub(super) fn warn(
    element: &impl IsA<gst::Element>,
    kind: impl MessageErrorDomain,
    cause: impl Display,
) {
    let text = text(cause);
    gst_launch::warn_if_quiet(element.upcast_ref(), &text);
    gst::element_warning!(element, kind, ("{}", text));
}

/// GLib's strings end at a NUL.
fn text(cause: impl Display) -> String {
    cause.to_string().replace('\0', "")
}
