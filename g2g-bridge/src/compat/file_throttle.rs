//! g2g 0.12 reads every input of a muxer as fast as it can. One that has a live input cannot
//! [pause](super::backpressure) for a file beside it, so this holds the file back on its own link.
//!
//! Test: `test_a_file_beside_a_camera_loses_nothing_and_holds_it_back_little` in tests/pipelines/test_live.py.

use std::any::Any;
use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Poll, Waker};

use g2g_core::element::BoxFuture;
use g2g_core::meta::FrameMeta;
use g2g_core::{
    AsyncElement, Caps, CapsConstraint, ConfigureOutcome, FrameMetaSet, G2gError, OutputSink,
    PipelinePacket,
};
use parking_lot::Mutex;

/// How many frames may be on their way from here to the demuxer. With one in a call and one that
/// waits for the next, a slow class never has to hold up the live streams for the file.
const MOST_AHEAD: usize = 2;

/// The count of those, and who waits for it to fall.
type Count = Arc<Mutex<(usize, Option<Waker>)>>;

/// Counts one frame for as long as it lives.
pub(crate) struct Permit(Count);

impl Drop for Permit {
    fn drop(&mut self) {
        let mut count = self.0.lock();
        count.0 -= 1;
        let waker = count.1.take();
        drop(count);
        waker.into_iter().for_each(Waker::wake);
    }
}

#[derive(Clone)]
struct PermitMeta(Option<Arc<Permit>>);

impl std::fmt::Debug for PermitMeta {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("PermitMeta")
    }
}

impl FrameMeta for PermitMeta {
    fn as_any(&self) -> &dyn Any {
        self
    }

    fn as_any_mut(&mut self) -> &mut dyn Any {
        self
    }

    fn clone_box(&self) -> Box<dyn FrameMeta> {
        Box::new(self.clone())
    }
}

pub(crate) fn has_permit(metas: &FrameMetaSet) -> bool {
    metas.get::<PermitMeta>().is_some_and(|meta| meta.0.is_some())
}

/// For a frame that leaves the batches, or whose metas are to be kept.
pub(crate) fn take_permit(metas: &mut FrameMetaSet) -> Option<Arc<Permit>> {
    metas.get_mut::<PermitMeta>()?.0.take()
}

#[derive(Default)]
pub(crate) struct FileThrottle(Count);

impl AsyncElement for FileThrottle {
    type ProcessFuture<'a> = BoxFuture<'a, Result<(), G2gError>>;

    fn intercept_caps(&self, upstream: &Caps) -> Result<Caps, G2gError> {
        Ok(upstream.clone())
    }

    fn caps_constraint_as_transform(&self) -> CapsConstraint<'_> {
        CapsConstraint::IdentityAny
    }

    fn configure_pipeline(&mut self, _: &Caps) -> Result<ConfigureOutcome, G2gError> {
        Ok(ConfigureOutcome::Accepted)
    }

    fn process<'a>(
        &'a mut self,
        mut packet: PipelinePacket,
        out: &'a mut dyn OutputSink,
    ) -> Self::ProcessFuture<'a> {
        Box::pin(async move {
            match &mut packet {
                // The runner sends it on.
                PipelinePacket::Eos => return Ok(()),
                PipelinePacket::DataFrame(frame) => {
                    let permit = poll_fn(|context| {
                        let (count, waker) = &mut *self.0.lock();
                        if *count >= MOST_AHEAD {
                            *waker = Some(context.waker().clone());
                            return Poll::Pending;
                        }
                        *count += 1;
                        Poll::Ready(Permit(self.0.clone()))
                    });
                    frame.meta.attach(PermitMeta(Some(permit.await.into())));
                }
                _ => {}
            }
            out.push(packet).await.map(drop)
        })
    }

    fn output_domain_follows_input(&self) -> bool {
        true
    }

    fn log_category(&self) -> &'static str {
        "pyml-file-throttle"
    }
}
