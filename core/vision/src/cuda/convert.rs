//! Shows packed RGB to a hook as NV12, without leaving the device.

use std::ffi::CStr;

use pyml_media::{Result, RgbLayout, View, YuvConversion};

use super::launch::launch;

/// Laid out as in kernels.cu.
#[repr(C)]
struct Job {
    addresses: [u64; 3],
    pitches: [i64; 3],
    size: [i32; 2],
    layout: RgbLayout,
    kr: f32,
    kb: f32,
    luma_floor: f32,
    luma_gain: f32,
    chroma_gain: f32,
}

/// How a stream's RGB maps to NV12.
#[derive(Clone, Copy)]
pub struct Nv12Conversion {
    pub layout: RgbLayout,
    pub yuv: YuvConversion,
}

impl Nv12Conversion {
    /// Fills `nv12` from `rgb`.
    ///
    /// # Safety
    ///
    /// Both views must describe live memory of one image size, which the primary context can reach.
    pub unsafe fn fill(self, rgb: &View, nv12: &View) -> Result<()> {
        // SAFETY: the caller guarantees the views.
        unsafe { self.run(c"rgb_to_nv12", rgb, nv12) }
    }

    /// Brings into `rgb` whatever differs in `nv12` from what [`fill`](Self::fill) gives.
    ///
    /// # Safety
    ///
    /// As for [`fill`](Self::fill), and `rgb` must be writable.
    pub unsafe fn apply_edits(self, rgb: &View, nv12: &View) -> Result<()> {
        // SAFETY: the caller guarantees the views.
        unsafe { self.run(c"nv12_edits_to_rgb", rgb, nv12) }
    }

    unsafe fn run(self, kernel: &CStr, rgb: &View, nv12: &View) -> Result<()> {
        let Self { layout, yuv } = self;
        let planes = [rgb.planes()[0], nv12.planes()[0], nv12.planes()[1]];
        let (width, height) = (planes[1].shape.row_bytes as u32, planes[1].shape.rows as u32);
        let (luma_floor, luma_gain, chroma_gain) = yuv.coding();
        let job = Job {
            addresses: planes.map(|plane| plane.address as u64),
            pitches: planes.map(|plane| plane.stride as i64),
            size: [width as i32, height as i32],
            layout,
            kr: yuv.kr,
            kb: yuv.kb,
            luma_floor,
            luma_gain,
            chroma_gain,
        };
        let threads = (width.div_ceil(2), height.div_ceil(2));
        // SAFETY: the kernel takes one `Job`, and stays inside the planes that it describes.
        unsafe { launch(kernel, job, threads, [rgb, nv12]) }
    }
}
