//! g2g 0.12 reads every input of a muxer as fast as it can. One that has a live input cannot
//! [pause](super::backpressure) for a file beside it, so this holds the file back on its own link.
//!
//! Test: `test_a_file_beside_a_camera_loses_nothing_and_holds_it_back_little` in tests/pipelines/test_live.py.

use std::any::Any;
use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Poll, Waker};

use g2g_core::meta::FrameMeta;
use g2g_core::{AsyncElement, FrameMetaSet, G2gError, PipelinePacket};
use parking_lot::Mutex;

use crate::pass_through::{PassThrough, pass_through_methods};

/// How many frames are on their way from here to the demuxer, and who waits for that to fall.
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

pub(crate) struct FileThrottle {
    count: Count,
    most_ahead: usize,
}

impl FileThrottle {
    /// A class on workers has one frame in a call and one that waits for the next. Ahead of an
    /// inline class, that second frame would hold up the live ones behind it.
    pub(crate) fn new(feeds_inline_class: bool) -> Self {
        Self { count: Count::default(), most_ahead: if feeds_inline_class { 1 } else { 2 } }
    }
}

impl PassThrough for FileThrottle {
    async fn handle(&mut self, packet: &mut PipelinePacket) -> Result<bool, G2gError> {
        if let PipelinePacket::DataFrame(frame) = packet {
            let permit = poll_fn(|context| {
                let (count, waker) = &mut *self.count.lock();
                if *count >= self.most_ahead {
                    *waker = Some(context.waker().clone());
                    return Poll::Pending;
                }
                *count += 1;
                Poll::Ready(Permit(self.count.clone()))
            });
            frame.meta.attach(PermitMeta(Some(permit.await.into())));
        }
        Ok(true)
    }
}

impl AsyncElement for FileThrottle {
    pass_through_methods!();

    fn output_domain_follows_input(&self) -> bool {
        true
    }

    fn log_category(&self) -> &'static str {
        "pyml-file-throttle"
    }
}
