//! Shows packed RGB to a hook as NV12, without leaving the device.

use std::collections::BTreeMap;
use std::ffi::CStr;
use std::ptr;

use parking_lot::Mutex;

use super::driver::call;
use super::memory::between;
use crate::{PixelFormat, Result, View, YuvConversion};

const PTX: &str = concat!(include_str!("kernels.ptx"), "\0");

/// Threads across and down in each block of threads.
const THREADS: (u32, u32) = (32, 8);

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

/// Where the colours are in a pixel of packed RGB.
#[derive(Debug, Clone, Copy)]
#[repr(C)]
pub struct RgbLayout {
    step: i32,
    offsets: [i32; 3],
}

impl RgbLayout {
    /// `None` for any other kind of format. The name spells the order of the channels.
    pub fn of(pixel: &PixelFormat) -> Option<Self> {
        let [only] = pixel.planes else { return None };
        let place = |colour| pixel.name.find(colour).map(|place| place as i32);
        Some(Self { step: only.channels as i32, offsets: [place('R')?, place('G')?, place('B')?] })
    }

    /// Fills `nv12` from `rgb`.
    ///
    /// # Safety
    ///
    /// Both views must describe live memory of one picture size, which the primary context can reach.
    pub unsafe fn to_nv12(self, rgb: &View, nv12: &View, yuv: YuvConversion) -> Result<()> {
        // SAFETY: the caller vouches for the views.
        unsafe { self.launch(c"rgb_to_nv12", rgb, nv12, yuv) }
    }

    /// Brings into `rgb` whatever differs in `nv12` from what [`to_nv12`](Self::to_nv12) gives.
    ///
    /// # Safety
    ///
    /// As for [`to_nv12`](Self::to_nv12), and `rgb` must be writable.
    pub unsafe fn take_edits(self, rgb: &View, nv12: &View, yuv: YuvConversion) -> Result<()> {
        // SAFETY: the caller vouches for the views.
        unsafe { self.launch(c"nv12_edits_to_rgb", rgb, nv12, yuv) }
    }

    unsafe fn launch(
        self,
        kernel: &CStr,
        rgb: &View,
        nv12: &View,
        yuv: YuvConversion,
    ) -> Result<()> {
        let planes = [rgb.planes()[0], nv12.planes()[0], nv12.planes()[1]];
        let (width, height) = (planes[1].shape.row_bytes as u32, planes[1].shape.rows as u32);
        let (luma_floor, luma_levels, chroma_levels) =
            if yuv.full_range { (0.0, 255.0, 255.0) } else { (16.0, 219.0, 224.0) };
        let mut job = Job {
            addresses: planes.map(|plane| plane.address as u64),
            pitches: planes.map(|plane| plane.stride as i64),
            size: [width as i32, height as i32],
            layout: self,
            kr: yuv.kr,
            kb: yuv.kb,
            luma_floor,
            luma_gain: luma_levels / 255.0,
            chroma_gain: chroma_levels / 255.0,
        };
        let ordinal = nv12.device().map_or(0, |device| device.ordinal);
        let grid = (width.div_ceil(2 * THREADS.0), height.div_ceil(2 * THREADS.1));
        // SAFETY: the kernel takes one `Job`, and stays inside the planes that it describes.
        between(rgb, nv12, |stream| unsafe {
            let mut function = ptr::null_mut();
            call!(cuModuleGetFunction(&mut function, module(ordinal)? as _, kernel.as_ptr()))?;
            let mut arguments = [(&raw mut job).cast()];
            call!(cuLaunchKernel(
                function,
                grid.0,
                grid.1,
                1,
                THREADS.0,
                THREADS.1,
                1,
                0,
                stream.raw(),
                arguments.as_mut_ptr(),
                ptr::null_mut()
            ))
        })
    }
}

/// The kernels, compiled for a device whose primary context is current.
fn module(ordinal: i32) -> Result<usize> {
    static MODULES: Mutex<BTreeMap<i32, usize>> = Mutex::new(BTreeMap::new());
    let mut modules = MODULES.lock();
    if let Some(module) = modules.get(&ordinal) {
        return Ok(*module);
    }
    let mut module = ptr::null_mut();
    // SAFETY: the text is PTX that ends with a NUL.
    unsafe { call!(cuModuleLoadData(&mut module, PTX.as_ptr().cast())) }?;
    Ok(*modules.entry(ordinal).or_insert(module as usize))
}
