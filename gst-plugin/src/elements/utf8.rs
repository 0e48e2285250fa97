//! Keeps a text file's characters whole, since its blocks can end inside one.

use parking_lot::Mutex;
use pyml_media::{Media, Utf8Carry};

use crate::caps::stream::StreamCaps;

/// `None` unless the stream is a file's bytes.
#[derive(Default)]
pub(crate) struct Utf8Joiner(Mutex<Option<Utf8Carry>>);

impl Utf8Joiner {
    pub(crate) fn begin(&self, segment: &gst::Segment) {
        *self.0.lock() = (segment.format() == gst::Format::Bytes).then(Utf8Carry::default);
    }

    /// The whole characters so far, if there are any.
    pub(crate) fn complete(&self, stream: &StreamCaps, block: gst::Buffer) -> Option<gst::Buffer> {
        if !matches!(stream.format.media, Media::Text) {
            return Some(block);
        }
        let (Some(carry), Ok(bytes)) = (&mut *self.0.lock(), block.map_readable()) else {
            return Some(block.clone());
        };
        let mut whole = gst::Buffer::from_mut_slice(carry.complete(&bytes).into_owned());
        whole.make_mut().set_pts(block.pts());
        (whole.size() > 0).then_some(whole)
    }

    /// What a file that ends inside a character leaves over.
    pub(crate) fn end(&self) -> Option<gst::Buffer> {
        self.0.lock().take()?.end().map(gst::Buffer::from_mut_slice)
    }
}
