//! Maps GStreamer's buffers for the core to draw on.

use gst_video::{
    VideoCapsBuilder, VideoColorRange, VideoFormat, VideoFrameExt, VideoFrameRef, VideoInfo,
};
use pyml_media::{Result, Size, error};
use pyml_vision::draw::{Canvas, FORMATS, Layout, Painter};

const BT601: (f64, f64) = (0.299, 0.114);

/// What can be drawn on. GStreamer stages CUDA memory through the host when it is mapped.
pub(super) fn caps() -> gst::Caps {
    let video = || VideoCapsBuilder::new().format_list(FORMATS.map(VideoFormat::from_string));
    let mut caps = video().build();
    caps.merge(video().features([pyml_media::caps::CUDA_MEMORY]).build());
    caps
}

pub(super) struct BufferPainter(VideoInfo, Painter);

impl BufferPainter {
    /// `info` must be within [`caps`].
    pub(super) fn new(info: &VideoInfo) -> Self {
        let size = Size { width: info.width(), height: info.height() };
        let weights = info.colorimetry().matrix().kr_kb().unwrap_or(BT601);
        let limited_range = info.colorimetry().range() == VideoColorRange::Range16_235;
        let layout = Layout::new(info.format().to_str(), size, weights, limited_range);
        Self(info.clone(), Painter::new(layout.expect("the caps allow no other format")))
    }

    /// Maps the frame, which copies it if it is shared. So call this only with something to draw.
    pub(super) fn paint(
        &mut self,
        buffer: &mut gst::BufferRef,
        draw: impl FnOnce(&mut Canvas),
    ) -> Result<()> {
        let (Self(info, painter), len) = (self, buffer.size());
        let unfit = || {
            let (format, width, height) = (info.format(), info.width(), info.height());
            error!(Memory, "cannot draw on a buffer of {len} bytes as {width}x{height} {format}")
        };
        let mut frame =
            VideoFrameRef::from_buffer_ref_writable(buffer, info).map_err(|_| unfit())?;
        let (strides, offsets) = (frame.info().stride().to_vec(), frame.info().offset());
        if !painter.layout.fits(&strides, offsets, len) || frame.format() != info.format() {
            return Err(unfit());
        }
        draw(&mut Canvas::new(painter, frame.planes_data_mut().into_iter().zip(strides)));
        Ok(())
    }
}
