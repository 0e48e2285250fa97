//! What `auto-rotate` does to a frame that has a rotation tag.
//!
//! A class that sees pixels gets them rotated, and they leave so. For any other class the frame
//! stays as it is, and the driver rotates only its size and its boxes, there and back.

use pyml_media::{Access, Buffer, Data, Format, Orientation, Result, error};

use super::contract::Contract;

impl Contract {
    pub fn rotates_pixels(&self) -> bool {
        self.auto_rotates && self.access != Access::None
    }

    /// Whether any video that leaves is upright, so that the tag no longer holds.
    pub fn gives_upright(&self) -> bool {
        self.rotates_pixels() || (self.auto_rotates && self.output.is_some())
    }

    /// The upright image of a frame.
    pub fn rotate(&self, buffer: &dyn Buffer, format: &Format, by: Orientation) -> Result<Data> {
        let refusal = |what: &str, first: &str| {
            error!(
                Caps,
                "{} got video with a rotation tag, and cannot rotate {what}. Put {first} ahead of it, \
                 or set auto-rotate=false to take it as it is stored",
                self.class
            )
        };
        if format.in_cuda_memory() {
            return Err(refusal("a frame in CUDA memory", "cudadownload"));
        }
        let video = format.video().and_then(|video| Some((video.pixel?, video.geometry.size)));
        let Some((pixel, size)) = video.filter(|(pixel, _)| pixel.can_rotate()) else {
            let name = format.name.as_deref().unwrap_or(&format.caps);
            return Err(refusal(name, "videoconvert ! video/x-raw,format=I420"));
        };
        let view = buffer.map(false)?;
        // SAFETY: the buffer is mapped in system memory, as its format says.
        Ok(unsafe { view.rotated(pixel, size, by) }.into())
    }
}
