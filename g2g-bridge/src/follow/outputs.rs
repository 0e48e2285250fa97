//! Gives metas to the frames that a wrapped element pushes without any.

use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll};

use g2g_core::log::Target;
use g2g_core::{Frame, FrameMetaSet, G2gError, OutputSink, PipelinePacket, PushOutcome, g2g_debug};
use pyml_media::{Analytics, Geometry};

use super::effect::geometry;
use crate::hosted::bus::LOG_CATEGORY;
use crate::meta::{self, Labels};

/// The element's way downstream.
pub(super) struct Outputs<'a, F> {
    pub(super) out: &'a mut dyn OutputSink,
    /// Of the latest caps that it sent.
    pub(super) geometry: &'a mut Option<Geometry>,
    pub(super) complete: F,
}

impl<F: FnMut(&mut Frame, Option<Geometry>)> OutputSink for Outputs<'_, F> {
    fn poll_push(
        &mut self,
        context: &mut Context<'_>,
        packet: &mut Option<PipelinePacket>,
    ) -> Poll<Result<PushOutcome, G2gError>> {
        match packet {
            Some(PipelinePacket::CapsChanged(caps)) => *self.geometry = geometry(caps),
            Some(PipelinePacket::DataFrame(frame)) if !meta::has_boxes_meta(&frame.meta) => {
                (self.complete)(frame, *self.geometry);
            }
            _ => {}
        }
        self.out.poll_push(context, packet)
    }

    fn begin_push(&mut self) {
        self.out.begin_push();
    }
}

/// Boxes that ended at an element whose outputs cannot be told apart by their inputs. Once there
/// have been any, every output says that they were lost.
#[derive(Default)]
pub(super) struct Loss(OnceLock<String>);

impl Loss {
    /// Looks at an input of the element `name`.
    pub(super) fn note(&self, metas: &FrameMetaSet, geometry: Option<Geometry>, name: &str) {
        if !self.has_happened()
            && let Some(analytics) = meta::read(metas, geometry).filter(|it| it.had_boxes())
        {
            let mover = self.0.get_or_init(|| analytics.lost_at.as_deref().unwrap_or(name).into());
            g2g_debug!(Target::named(LOG_CATEGORY, name), "boxes are lost at {mover}");
        }
    }

    pub(super) fn has_happened(&self) -> bool {
        self.0.get().is_some()
    }

    pub(super) fn report(&self, frame: &mut Frame) {
        if let Some(mover) = self.0.get() {
            let rest = meta::read(&frame.meta, None).map(Arc::unwrap_or_clone).unwrap_or_default();
            let lost = Analytics { lost_at: Some(mover.into()), ..rest };
            Labels::default().write(&mut frame.meta, Some(lost.into()));
        }
    }
}

/// Passes methods on to the wrapped element. Most have defaults, so one that is left out fails silently.
macro_rules! delegate {
    (&self: $(fn $name:ident($($argument:ident: $type:ty),*) -> $result:ty;)*) => {
        $(fn $name(&self $(, $argument: $type)*) -> $result { self.inner.$name($($argument),*) })*
    };
    (&mut self: $(fn $name:ident($($argument:ident: $type:ty),*) -> $result:ty;)*) => {
        $(fn $name(&mut self $(, $argument: $type)*) -> $result { self.inner.$name($($argument),*) })*
    };
}
pub(crate) use delegate;
