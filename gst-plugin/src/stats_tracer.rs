//! The tracer behind `pyml-launch --stats`.
//!
//! A streaming thread passes from one element to another only at a push or a pull. Its
//! processor time between two of those is one element's, and waiting counts for nobody.

use std::cell::Cell;
use std::time::Duration;

use gst::glib;
use gst::prelude::*;
use gst::subclass::prelude::*;
use pyml_host::stats::display;
use rustix::time::{ClockId, clock_gettime};

thread_local! {
    static CHARGED: Cell<Option<Duration>> = const { Cell::new(None) };
}

pub(crate) fn register(plugin: &gst::Plugin) -> Result<(), glib::BoolError> {
    gst::Tracer::register(Some(plugin), display::TRACER, Stats::static_type())
}

/// Gives the element of `pad` this thread's time since the last call, and any `frames`.
fn charge(pad: Option<&gst::Pad>, frames: impl FnOnce(&gst::Element) -> usize) {
    let element = pad.and_then(|pad| pad.parent()).and_downcast::<gst::Element>();
    let Some(element) = element.filter(|element| !element.is::<gst::Bin>()) else { return };
    let now = Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap_or_default();
    let (time, frames) = (now - CHARGED.replace(Some(now)).unwrap_or(now), frames(&element));
    display::measure(&element.name(), |work| {
        work.time += time;
        work.frames += frames as u64;
    });
}

/// An element's frames are those that it pushes. A sink's are those that it receives.
fn charge_receiver(pad: &gst::Pad) {
    let is_sink =
        |element: &gst::Element| element.element_flags().contains(gst::ElementFlags::SINK);
    charge(pad.peer().as_ref(), |element| is_sink(element).into());
}

glib::wrapper! {
    pub(crate) struct Stats(ObjectSubclass<StatsImp>) @extends gst::Tracer, gst::Object;
}

#[derive(Default)]
pub(crate) struct StatsImp;

#[glib::object_subclass]
impl ObjectSubclass for StatsImp {
    const NAME: &'static str = "GstPymlStats";
    type Type = Stats;
    type ParentType = gst::Tracer;
}

impl ObjectImpl for StatsImp {
    fn constructed(&self) {
        use TracerHook::*;
        self.parent_constructed();
        display::open();
        for hook in [
            PadPushPre,
            PadPushPost,
            PadPushListPre,
            PadPushListPost,
            PadPullRangePre,
            PadPullRangePost,
        ] {
            self.register_hook(hook);
        }
    }
}

impl GstObjectImpl for StatsImp {}

type Flow = Result<gst::FlowSuccess, gst::FlowError>;

impl TracerImpl for StatsImp {
    fn pad_push_pre(&self, _: u64, pad: &gst::Pad, _: &gst::Buffer) {
        charge(Some(pad), |_| 1);
    }

    fn pad_push_post(&self, _: u64, pad: &gst::Pad, _: Flow) {
        charge_receiver(pad);
    }

    fn pad_push_list_pre(&self, _: u64, pad: &gst::Pad, list: &gst::BufferList) {
        charge(Some(pad), |_| list.len());
    }

    fn pad_push_list_post(&self, _: u64, pad: &gst::Pad, _: Flow) {
        charge_receiver(pad);
    }

    fn pad_pull_range_pre(&self, _: u64, pad: &gst::Pad, _: u64, _: u32) {
        charge(Some(pad), |_| 0);
    }

    fn pad_pull_range_post(&self, _: u64, pad: &gst::Pad, _: Result<&gst::Buffer, gst::FlowError>) {
        charge(pad.peer().as_ref(), |_| 1);
    }
}
