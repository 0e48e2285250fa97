//! g2g's types, as the driver carries them.

use std::sync::Arc;

use g2g_core::{FrameTiming, G2gError, Segment};
use pyml_host::Backend;
use pyml_media::{Error, Format};

use crate::caps::stream::StreamCaps;
use crate::compat::file_throttle;
use crate::failure;
use crate::memory::input::InputFrame;

pub(crate) struct G2g;

#[derive(Clone)]
pub(crate) struct Route {
    /// What the class's results must be. `None` for a sink.
    pub(crate) caps: Option<Arc<StreamCaps>>,
    /// Whether its video frames leave in CUDA memory.
    pub(super) on_device: bool,
    /// Whether they no longer need their input's rotation tag.
    pub(super) is_upright: bool,
    /// The stream that they belong to, between `streammux` and `streamdemux`.
    pub(super) muxed: Option<usize>,
}

pub(crate) enum Event {
    Segment(Segment),
    /// What has gathered since the last of these leaves in batches with these times, or else with its own.
    EndOfBatch(Option<FrameTiming>),
}

impl Backend for G2g {
    type Buffer = InputFrame;
    type Route = Route;
    type Event = Event;
    type Error = G2gError;

    fn input_format(buffer: &InputFrame) -> &Arc<Format> {
        buffer.format()
    }

    fn output_format(route: &Route) -> Option<&Arc<Format>> {
        Some(route.caps.as_ref()?.result_format(route.on_device))
    }

    fn share(buffer: &InputFrame) -> Result<InputFrame, Error> {
        Ok(buffer.share())
    }

    fn make_holdable(buffer: &InputFrame) -> Result<bool, Error> {
        buffer.with_metas(file_throttle::take_permit);
        buffer.release_surface().map(|()| true)
    }

    fn flow_error(cause: &Error) -> G2gError {
        failure::code(cause)
    }
}
