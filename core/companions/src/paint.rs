//! Maps a frame to draw on it.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use pyml_media::caps::{self, CUDA_MEMORY, RAW_VIDEO};
use pyml_media::{Block, Format, Frame, Plane, Result, RgbLayout, View, error};
use pyml_vision::draw::{Canvas, FORMATS, Layout, Painter};

use crate::companion::Context;

/// What can be drawn on.
pub(crate) fn drawable_caps() -> String {
    let formats = FORMATS.join(",");
    format!("{RAW_VIDEO},format={{{formats}}}; {RAW_VIDEO}({CUDA_MEMORY}),format={{{formats}}}")
}

pub(crate) fn is_drawable(format: &Format) -> bool {
    format.name.as_deref().is_some_and(|name| FORMATS.contains(&name))
}

/// Draws on the frames of one stream.
#[derive(Default)]
pub(crate) struct FramePainter {
    painter: Option<(Arc<Format>, Painter)>,
    /// Where a frame in CUDA memory is drawn on.
    staging: Option<Block>,
}

impl FramePainter {
    /// Maps the frame, which copies it if it is shared. So call this only with something to draw.
    pub(crate) fn paint(
        &mut self,
        context: &Context,
        frame: &Frame,
        draw: impl FnOnce(&mut Canvas),
    ) -> Result<()> {
        let unfit = || error!(Memory, "cannot draw on this buffer as {}", frame.format.caps);
        self.painter
            .take_if(|(known, _)| !Arc::ptr_eq(known, frame.format) && known != frame.format);
        let (_, painter) = match &mut self.painter {
            Some(known) => known,
            unset => {
                let layout = layout(frame.format).ok_or_else(unfit)?;
                unset.insert((frame.format.clone(), Painter::new(layout)))
            }
        };
        context.copies.fetch_add(frame.buffer.is_shared().into(), Ordering::Relaxed);
        let view = frame.buffer.map(true)?;
        if view.device().is_none() {
            // SAFETY: the frame is mapped for writing.
            return unsafe { paint_view(painter, &view, draw) }.ok_or_else(unfit);
        }
        let block = Block::reuse(self.staging.take(), view.shapes(), None)?;
        let staged = *self.staging.insert(block).view();
        // SAFETY: the frame is mapped for writing, and the block is this painter's alone.
        unsafe {
            view.copy_to(&staged)?;
            paint_view(painter, &staged, draw).ok_or_else(unfit)?;
            staged.copy_to(&view)
        }
    }
}

/// `None` if rows overlap or run backwards.
///
/// # Safety
///
/// `view` must describe writable system memory in the painter's format, which nothing else uses.
unsafe fn paint_view(
    painter: &mut Painter,
    view: &View,
    draw: impl FnOnce(&mut Canvas),
) -> Option<()> {
    let rows = |plane: &Plane| {
        let stride =
            usize::try_from(plane.stride).ok().filter(|it| *it >= plane.shape.row_bytes)?;
        let len = stride * plane.shape.rows.checked_sub(1)? + plane.shape.row_bytes;
        // SAFETY: that is from the plane's first byte to its last, for which the caller vouches.
        let bytes = unsafe { std::slice::from_raw_parts_mut(plane.row(0), len) };
        Some((bytes, i32::try_from(stride).ok()?))
    };
    let planes: Vec<_> = view.planes().iter().map(rows).collect::<Option<_>>()?;
    draw(&mut Canvas::new(painter, planes.into_iter()));
    Some(())
}

fn layout(format: &Format) -> Option<Layout> {
    let video = format.video()?;
    let pixel = video.pixel?;
    let is_yuv = RgbLayout::of(pixel).is_none() && pixel.planes.len() > 1;
    // RGB and grey have the full range unless the caps say otherwise.
    let is_tagged = || {
        let fixed = caps::first(&format.caps).ok();
        let colorimetry = fixed.as_ref().and_then(|fixed| fixed.get("colorimetry"));
        colorimetry.is_some_and(|name| name.starts_with("2:") || name.starts_with("bt"))
    };
    let limited_range = !video.yuv.full_range && (is_yuv || is_tagged());
    let weights = (video.yuv.kr.into(), video.yuv.kb.into());
    Layout::new(pixel.name, video.geometry.size, weights, limited_range)
}
