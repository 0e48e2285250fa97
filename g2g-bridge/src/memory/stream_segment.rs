//! A link has one segment, so each frame in a batch carries that of its own stream.

use std::any::Any;

use g2g_core::meta::FrameMeta;
use g2g_core::{Frame, Segment};

#[derive(Debug, Clone, Copy)]
pub(crate) struct StreamSegment(pub(crate) Segment);

impl StreamSegment {
    pub(crate) fn of(frame: &Frame) -> Segment {
        frame.meta.get::<Self>().map(|own| own.0).unwrap_or_default()
    }
}

impl FrameMeta for StreamSegment {
    fn as_any(&self) -> &dyn Any {
        self
    }

    fn as_any_mut(&mut self) -> &mut dyn Any {
        self
    }

    fn clone_box(&self) -> Box<dyn FrameMeta> {
        Box::new(*self)
    }
}
