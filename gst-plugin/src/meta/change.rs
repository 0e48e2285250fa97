//! Decodes what an element tells a meta of its change to the picture.

use std::ffi::c_void;
use std::sync::LazyLock;

use gst::ffi::{GstBuffer, GstMeta};
use gst::glib::ffi::gboolean;
use gst::glib::translate::*;
use gst::glib::{self};
use gst_video::ffi::{GstVideoInfo, GstVideoMetaTransform, GstVideoRectangle};
use pyml_media::{Geometry, Placement, Rect, Size};

use super::own::Kept;

const MATRIX: &str = "gst-video-matrix";

/// `GstVideoMetaTransformMatrix`, of GStreamer 1.28.
#[repr(C)]
struct Matrix {
    in_info: *const GstVideoInfo,
    in_rectangle: GstVideoRectangle,
    out_info: *const GstVideoInfo,
    out_rectangle: GstVideoRectangle,
    matrix: [[f32; 3]; 3],
}

impl Matrix {
    /// `None` unless the one rectangle lands squarely on the other.
    fn placement(&self) -> Option<Placement> {
        let [from, to] = [&self.in_rectangle, &self.out_rectangle].map(|rect| Rect {
            x: rect.x as f32,
            y: rect.y as f32,
            w: rect.w as f32,
            h: rect.h as f32,
        });
        let [across, down, depth] = self.matrix;
        let transposed = across[0] == 0.0;
        let is_square = depth == [0.0, 0.0, 1.0]
            && if transposed { down[1] == 0.0 } else { across[1] == 0.0 && down[0] == 0.0 };
        // A turn's matrix counts from the last pixel and not from the edge, so it is one short.
        let fills = |[x, y, shift]: [f32; 3], len: f32| {
            let reach = x * from.w + y * from.h;
            (reach.abs() - len).abs() <= 1.0 && (shift + reach.min(0.0)).abs() <= 1.0
        };
        let mirrored = [across, down].map(|[x, y, _]| x + y < 0.0);
        (is_square && from.w > 0.0 && from.h > 0.0 && fills(across, to.w) && fills(down, to.h))
            .then_some(Placement { from, to, transposed, mirrored })
    }
}

/// What an element says that it did to the picture.
pub(super) struct Change {
    pub(super) from: Geometry,
    to: Geometry,
    how: How,
}

enum How {
    /// Before 1.28, a scaler says no more than this, whether or not it added borders.
    Scaled,
    Placed(Placement),
    Warped,
}

impl Change {
    pub(super) fn turns(&self) -> bool {
        matches!(&self.how, How::Placed(how) if how.transposed || how.mirrored != [false; 2])
    }

    pub(super) fn apply(&self, kept: &mut Kept) {
        let analytics = &mut kept.analytics;
        kept.lost_boxes |= match &self.how {
            How::Scaled => analytics.arrive(Some(self.to)) > 0,
            How::Placed(placement) => {
                kept.moves += usize::from(!placement.only_scales(self.from.size, self.to.size));
                analytics.follow(placement, self.to);
                false
            }
            How::Warped => analytics.drop_boxes(Some(self.to)) > 0,
        };
        kept.origin = [0, 0];
    }
}

pub(super) fn geometry(info: &gst_video::VideoInfo) -> Geometry {
    let (size, shape) = (Size { width: info.width(), height: info.height() }, info.par());
    Geometry { size, pixel_aspect: shape.numer() as f32 / shape.denom() as f32 }
}

/// Tells a meta that its picture was mirrored, as `videoflip` does.
///
/// # Safety
///
/// `meta` must be on `source`.
pub(super) unsafe fn flip(
    meta: *mut GstMeta,
    source: &gst::BufferRef,
    target: &mut gst::BufferRef,
) {
    let format = gst_video::VideoInfo::builder(gst_video::VideoFormat::Gray8, 2, 2).build();
    // SAFETY: the meta is live.
    let (Ok(format), Some(transform)) = (format, unsafe { (*(*meta).info).transform_func }) else {
        return;
    };
    let (info, whole) = (format.to_glib_none().0, GstVideoRectangle { x: 0, y: 0, w: 2, h: 2 });
    let mut change = Matrix {
        in_info: info,
        in_rectangle: whole,
        out_info: info,
        out_rectangle: whole,
        matrix: [[-1.0, 0.0, 1.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]],
    };
    let (kind, data) = (glib::Quark::from_str(MATRIX).into_glib(), (&raw mut change).cast());
    // SAFETY: the target is writable, and the data suits the kind.
    unsafe { transform(target.as_mut_ptr(), meta, source.as_ptr().cast_mut(), kind, data) };
}

/// A meta that goes from one buffer to another.
pub(super) trait Follower {
    /// A plain copy has no [`Change`].
    fn follow(source: &gst::BufferRef, target: &mut gst::BufferRef, change: Option<Change>);
}

/// The transform function of such a meta.
///
/// # Safety
///
/// The arguments must be those of a `GstMetaTransformFunction`.
pub(super) unsafe extern "C" fn transform<M: Follower>(
    target: *mut GstBuffer,
    _: *mut GstMeta,
    source: *mut GstBuffer,
    kind: u32,
    data: *mut c_void,
) -> gboolean {
    static KINDS: LazyLock<[u32; 3]> = LazyLock::new(|| {
        ["gst-copy", "gst-video-scale", MATRIX].map(|name| glib::Quark::from_str(name).into_glib())
    });
    // The caller is walking the source's metas, so those must stay as they are.
    if target == source {
        return glib::ffi::GFALSE;
    }
    // SAFETY: each kind of transform comes with its own type of data.
    unsafe {
        let change = |from: *const GstVideoInfo, to: *const GstVideoInfo, how| {
            let [from, to] = [from, to].map(|info| geometry(&from_glib_none(info)));
            Some(Change { from, to, how })
        };
        let change = match KINDS.iter().position(|known| *known == kind) {
            Some(0) => None,
            Some(1) => {
                let scale = &*data.cast::<GstVideoMetaTransform>();
                change(scale.in_info, scale.out_info, How::Scaled)
            }
            Some(_) => {
                let matrix = &*data.cast::<Matrix>();
                let how = matrix.placement().map_or(How::Warped, How::Placed);
                change(matrix.in_info, matrix.out_info, how)
            }
            None => return glib::ffi::GFALSE,
        };
        M::follow(gst::BufferRef::from_ptr(source), gst::BufferRef::from_mut_ptr(target), change);
    }
    glib::ffi::GTRUE
}
