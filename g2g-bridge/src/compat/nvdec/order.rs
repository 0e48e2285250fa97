//! g2g 0.12's `nvdec` maps a picture on the default stream of its own context, and pushes it
//! without waiting. Work in any other context could read it half written.
//!
//! Test: `test_a_decoders_stream_is_waited_for_before_its_frame_is_read` in tests/cuda/test_g2g.py.

use g2g_core::OwnedCudaBuffer;
use pyml_media::Result;
use pyml_media::cuda::Stream;

pub(crate) fn wait_for_picture(buffer: &OwnedCudaBuffer) -> Result<()> {
    Stream::LEGACY.finish(buffer.context as usize)
}
