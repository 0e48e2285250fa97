//! What the elements that manage their own pads have in common.

use std::time::Duration;

use gst::prelude::*;
use gst::subclass::prelude::*;

pub(crate) type Flow = Result<gst::FlowSuccess, gst::FlowError>;
pub(crate) type TimeSegment = gst::FormattedSegment<gst::ClockTime>;

/// What an element does on the pads that [`new_pad`] makes. Source pads have GStreamer's defaults.
pub(crate) trait PadHandler: ElementImpl {
    fn chain(&self, pad: &gst::Pad, buffer: gst::Buffer) -> Flow;

    fn sink_event(&self, pad: &gst::Pad, event: gst::Event) -> bool;

    fn sink_query(&self, pad: &gst::Pad, query: &mut gst::QueryRef) -> bool;

    fn src_event(&self, pad: &gst::Pad, event: gst::Event) -> bool {
        gst::Pad::event_default(pad, pad.parent().as_ref(), event)
    }

    fn src_query(&self, pad: &gst::Pad, query: &mut gst::QueryRef) -> bool {
        gst::Pad::query_default(pad, pad.parent().as_ref(), query)
    }
}

pub(crate) fn new_pad<T: PadHandler>(template: &gst::PadTemplate, name: &str) -> gst::Pad {
    let is_sink = template.direction() == gst::PadDirection::Sink;
    let on_event = if is_sink { T::sink_event } else { T::src_event };
    let on_query = if is_sink { T::sink_query } else { T::src_query };
    let builder = gst::Pad::builder_from_template(template)
        .name(name)
        .event_function(move |pad, parent, event| {
            T::catch_panic_pad_function(parent, || false, |this| on_event(this, pad, event))
        })
        .query_function(move |pad, parent, query| {
            T::catch_panic_pad_function(parent, || false, |this| on_query(this, pad, query))
        });
    if !is_sink {
        return builder.build();
    }
    let failed = || Err(gst::FlowError::Error);
    builder
        .chain_function(move |pad, parent, buffer| {
            T::catch_panic_pad_function(parent, failed, |this| this.chain(pad, buffer))
        })
        .build()
}

/// An event for the log. Others than these can hold addresses and passwords.
pub(crate) fn describe(event: &gst::Event) -> String {
    match event.view() {
        gst::EventView::Caps(caps) => format!("caps {}", caps.caps()),
        gst::EventView::Segment(segment) => format!("{:?}", segment.segment()),
        _ => format!("{:?} event", event.type_()),
    }
}

pub(crate) fn remove_pad(element: &impl IsA<gst::Element>, pad: &gst::Pad) {
    // Both fail only for a pad that is not the element's.
    let _ = pad.set_active(false);
    let _ = element.remove_pad(pad);
}

pub(crate) fn add_latency(query: &mut gst::query::Latency, extra: Duration) {
    let ((is_live, min, max), extra) = (query.result(), extra.try_into().unwrap_or_default());
    query.set(is_live, min.saturating_add(extra), max.map(|max| max.saturating_add(extra)));
}

pub(crate) fn without_end(segment: &TimeSegment) -> TimeSegment {
    let mut segment = segment.clone();
    segment.set_stop(gst::ClockTime::NONE);
    segment.set_duration(gst::ClockTime::NONE);
    segment
}

/// Posts the error for a push that failed with none of its own.
pub(crate) fn report_flow(element: &gst::Element, cause: gst::FlowError) {
    if matches!(cause, gst::FlowError::NotLinked | gst::FlowError::NotNegotiated) {
        gst::element_error!(element, gst::StreamError::Failed, ["streaming stopped: {cause}"]);
    }
}

/// The name for a request pad: the one that is `wanted`, or else the first that is free from `first` on.
pub(crate) fn pad_name(
    element: &impl IsA<gst::Element>,
    template: &gst::PadTemplate,
    wanted: Option<&str>,
    first: u32,
) -> Option<String> {
    let numbered = |number: u32| template.name_template().replace("%u", &number.to_string());
    let free = || (first..).map(numbered).find(|name| element.static_pad(name).is_none());
    wanted.filter(|name| !name.contains('%')).map(String::from).or_else(free)
}

/// The number in a pad's name, or 0.
pub(crate) fn pad_index(pad: &gst::Pad) -> usize {
    pad.name().as_str().rsplit_once('_').and_then(|(_, number)| number.parse().ok()).unwrap_or(0)
}
