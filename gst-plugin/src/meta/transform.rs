//! Decodes the arguments of a meta's transform function: a copy, a scale or a matrix.

use std::ffi::c_void;
use std::sync::LazyLock;

use gst::ffi::{GstBuffer, GstMeta};
use gst::glib::ffi::gboolean;
use gst::glib::translate::*;
use gst::glib::{self};
use gst_video::ffi::{GstVideoInfo, GstVideoMetaTransform, GstVideoRectangle};
use pyml_media::{Geometry, Orientation, Placement, Rect, Size};

pub(crate) const MATRIX: &str = "gst-video-matrix";

/// `GstVideoMetaTransformMatrix`, of GStreamer 1.28.
#[repr(C)]
pub(crate) struct Matrix {
    pub(crate) in_info: *const GstVideoInfo,
    pub(crate) in_rectangle: GstVideoRectangle,
    pub(crate) out_info: *const GstVideoInfo,
    pub(crate) out_rectangle: GstVideoRectangle,
    pub(crate) matrix: [[f32; 3]; 3],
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
        // A rotation's matrix counts from the last pixel and not from the edge, so it is one short.
        let fills = |[x, y, shift]: [f32; 3], len: f32| {
            let reach = x * from.w + y * from.h;
            (reach.abs() - len).abs() <= 1.0 && (shift + reach.min(0.0)).abs() <= 1.0
        };
        let mirrored = [across, down].map(|[x, y, _]| x + y < 0.0);
        (is_square && from.w > 0.0 && from.h > 0.0 && fills(across, to.w) && fills(down, to.h))
            .then_some(Placement { from, to, orientation: Orientation { transposed, mirrored } })
    }
}

/// A scale, crop or rotation that an element reports.
pub(super) struct Transform {
    pub(super) from: Geometry,
    pub(super) to: Geometry,
    pub(super) mapping: Mapping,
}

pub(super) enum Mapping {
    /// Before 1.28, a scaler says no more than this, whether or not it added borders.
    Scaled,
    Placed(Placement),
    Warped,
}

impl Transform {
    pub(super) fn rotates(&self) -> bool {
        matches!(&self.mapping, Mapping::Placed(placement) if placement.is_rotation())
    }

    /// Whether every pixel stays where it is, as in a converter.
    pub(super) fn moves_nothing(&self) -> bool {
        let size = self.from.size;
        size == self.to.size
            && match &self.mapping {
                Mapping::Scaled => true,
                Mapping::Placed(placement) => placement.only_scales(size, size),
                Mapping::Warped => false,
            }
    }
}

fn geometry(info: &gst_video::VideoInfo) -> Geometry {
    let (size, shape) = (Size { width: info.width(), height: info.height() }, info.par());
    Geometry { size, pixel_aspect: shape.numer() as f32 / shape.denom() as f32 }
}

/// A meta that is carried over from one buffer to another.
pub(super) trait Transformable: Send + Sync {
    /// A plain copy has no [`Transform`].
    fn follow(source: &gst::BufferRef, target: &mut gst::BufferRef, change: Option<Transform>);
}

/// The transform function of such a meta.
///
/// # Safety
///
/// The arguments must be those of a `GstMetaTransformFunction`.
pub(super) unsafe extern "C" fn transform<M: Transformable>(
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
        let change = |from: *const GstVideoInfo, to: *const GstVideoInfo, mapping| {
            let [from, to] = [from, to].map(|info| geometry(&from_glib_none(info)));
            Some(Transform { from, to, mapping })
        };
        let change = match KINDS.iter().position(|known| *known == kind) {
            Some(0) => None,
            Some(1) => {
                let scale = &*data.cast::<GstVideoMetaTransform>();
                change(scale.in_info, scale.out_info, Mapping::Scaled)
            }
            Some(_) => {
                let matrix = &*data.cast::<Matrix>();
                let mapping = matrix.placement().map_or(Mapping::Warped, Mapping::Placed);
                change(matrix.in_info, matrix.out_info, mapping)
            }
            None => return glib::ffi::GFALSE,
        };
        M::follow(gst::BufferRef::from_ptr(source), gst::BufferRef::from_mut_ptr(target), change);
    }
    glib::ffi::GTRUE
}
