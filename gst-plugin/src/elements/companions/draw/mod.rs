//! Draws on video frames in place, and touches only the pixels that it draws.
//!
//! ```ignore
//! let mut painter = Painter::new(&video_info); // when the caps come, and kept
//! painter.paint(buffer.make_mut(), |canvas| {
//!     canvas.outline(canvas.bounds(), 2 * canvas.stroke(), Color(230, 30, 30));
//!     let banner = canvas.label("intruder", Color(230, 30, 30));
//!     canvas.place(&banner, 0, 0);
//! })?;
//! ```

mod canvas;
mod fonts;
mod labels;
mod layout;
mod surface;

use gst_video::{VideoCapsBuilder, VideoFrameExt, VideoFrameRef, VideoInfo};
use pyml_media::{Result, error};

pub(crate) use self::canvas::Canvas;
pub(crate) use self::labels::Label;
use self::labels::Labels;
use self::layout::Layout;

/// Red, green and blue. They are converted by the caps' colorimetry.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Color(pub(crate) u8, pub(crate) u8, pub(crate) u8);

/// Whole pixels. What lies outside the frame is not drawn.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Area {
    pub(crate) x: i32,
    pub(crate) y: i32,
    pub(crate) w: i32,
    pub(crate) h: i32,
}

/// What can be drawn on. GStreamer stages CUDA memory through the host when it is mapped.
pub(crate) fn caps() -> gst::Caps {
    let video = || VideoCapsBuilder::new().format_list(layout::FORMATS);
    let mut caps = video().build();
    caps.merge(video().features([pyml_media::caps::CUDA_MEMORY]).build());
    caps
}

/// Draws on the frames of one format, and keeps the labels that it has rendered.
pub(crate) struct Painter {
    info: VideoInfo,
    layout: Layout,
    labels: Labels,
}

impl Painter {
    /// `info` must be within [`caps`]. No font is read until a label is drawn.
    pub(crate) fn new(info: &VideoInfo) -> Self {
        let labels = Labels::new(info.width(), info.height());
        Self { info: info.clone(), layout: Layout::new(info), labels }
    }

    /// Maps the frame, which copies it if it is shared. So call this only with something to draw.
    pub(crate) fn paint(
        &mut self,
        buffer: &mut gst::BufferRef,
        draw: impl FnOnce(&mut Canvas),
    ) -> Result<()> {
        let (info, len) = (&self.info, buffer.size());
        let unfit = || {
            let (format, width, height) = (info.format(), info.width(), info.height());
            error!(Memory, "cannot draw on a buffer of {len} bytes as {width}x{height} {format}")
        };
        let mut frame =
            VideoFrameRef::from_buffer_ref_writable(buffer, info).map_err(|_| unfit())?;
        let (width, height) = (info.width() as i32, info.height() as i32);
        let (strides, offsets) = (frame.info().stride().to_vec(), frame.info().offset().to_vec());
        let formats = &self.layout.planes;
        let fits = (formats.iter().zip(&strides).zip(offsets)).all(|((format, stride), offset)| {
            format.extent(width, height, *stride).is_some_and(|extent| offset + extent <= len)
        });
        if !fits || frame.format() != info.format() {
            return Err(unfit());
        }
        let surfaces = (formats.iter().zip(frame.planes_data_mut()).zip(strides))
            .map(|((format, data), stride)| format.surface(data, width, height, stride as usize));
        draw(&mut Canvas::new(surfaces.collect(), &self.layout, &mut self.labels));
        Ok(())
    }
}
