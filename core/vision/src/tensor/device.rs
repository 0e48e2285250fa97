//! Makes a model's input on the device, with one kernel for many crops.

use pyml_media::{Result, Sample, Size, View};

use super::{Encoding, SourceImage, TensorMapping, TensorSpec, Window};
use crate::cuda::launch;

/// Where an image has its Y, U or V, or its R, G or B. Laid out as in kernels.cu.
#[derive(Clone, Copy)]
#[repr(C)]
struct Component {
    address: u64,
    pitch: i64,
    step: i32,
    last_column: i32,
    shifts: [i32; 2],
}

/// A window of the image, and its place in a tensor. Laid out as in kernels.cu.
#[derive(Clone, Copy, Default)]
#[repr(C)]
struct Crop {
    origin: [i32; 2],
    size: [i32; 2],
    corner: [i32; 2],
    inner: [i32; 2],
}

/// The crops of one launch, whose arguments may have 4 KiB.
const MOST_CROPS: usize = 96;

/// Laid out as in kernels.cu.
#[repr(C)]
struct TensorJob {
    components: [Component; 3],
    tensor: u64,
    strides: [i32; 3],
    item_bytes: i32,
    size: [i32; 2],
    antialias: i32,
    /// Which bytes of a sample are its high and low ones.
    halves: [i32; 2],
    /// Luma below this sample is black, as on the processor.
    floor: f32,
    /// From a 16-bit sample of each component, and 1, to levels of red, green and blue.
    matrix: [[f32; 4]; 3],
    gain: [f32; 3],
    offset: [f32; 3],
    margin: f32,
    count: i32,
    crops: [Crop; MOST_CROPS],
}

fn components(image: &SourceImage) -> [Component; 3] {
    let bytes = image.pixel.sample.bytes();
    image.encoding.places().map(|(index, first, pixels)| {
        let (plane, format) = (image.view.planes()[index], &image.pixel.planes[index]);
        let (start, step) = (first * bytes, pixels * format.channels * bytes);
        Component {
            address: (plane.address + start) as u64,
            pitch: plane.stride as i64,
            step: step as i32,
            last_column: ((plane.shape.row_bytes - 1 - start) / step) as i32,
            shifts: [pixels * format.step.0, format.step.1].map(|step| step.ilog2() as i32),
        }
    })
}

/// The job's `floor` and `matrix`.
fn colour_terms(image: &SourceImage) -> (f32, [[f32; 4]; 3]) {
    // A byte is both halves of its sample.
    const BYTE: f32 = 1.0 / 257.0;
    if let Encoding::PackedRgb(_) | Encoding::PlanarRgb | Encoding::Grey = image.encoding {
        return (0.0, [[BYTE, 0.0, 0.0, 0.0], [0.0, BYTE, 0.0, 0.0], [0.0, 0.0, BYTE, 0.0]]);
    }
    let code = match image.pixel.sample {
        Sample::U8 => BYTE,
        _ => 1.0 / (1 << (image.pixel.bits() - 8)) as f32,
    };
    let (kr, kb, (floor, luma_gain, chroma_gain)) =
        (image.yuv.kr, image.yuv.kb, image.yuv.coding());
    let (y, kg) = (1.0 / luma_gain, 1.0 - kr - kb);
    let (red, blue) = (2.0 * (1.0 - kr) / chroma_gain, 2.0 * (1.0 - kb) / chroma_gain);
    let matrix = [(0.0, red), (-blue * kb / kg, -red * kr / kg), (blue, 0.0)]
        .map(|(u, v)| [y * code, u * code, v * code, -y * floor - 128.0 * (u + v)]);
    (floor / code, matrix)
}

/// # Safety
///
/// As for [`SourceImage::write_tensors`].
pub(super) unsafe fn write_tensors(
    image: &SourceImage,
    spec: &TensorSpec,
    windows: &[Window],
    target: &View,
) -> Result<()> {
    let sides = |size: Size| [size.width as i32, size.height as i32];
    let (floor, matrix) = colour_terms(image);
    for (launched, windows) in windows.chunks(MOST_CROPS).enumerate() {
        let mut crops = [Crop::default(); MOST_CROPS];
        for (crop, window) in crops.iter_mut().zip(windows) {
            let TensorMapping { inner, left, top, .. } = spec.mapping(*window);
            *crop = Crop {
                origin: [window.x as i32, window.y as i32],
                size: sides(window.size),
                corner: [left as i32, top as i32],
                inner: sides(inner),
            };
        }
        let job = TensorJob {
            components: components(image),
            tensor: (target.address() + launched * MOST_CROPS * spec.bytes()) as u64,
            strides: spec.strides().map(|stride| stride as i32),
            item_bytes: spec.sample.bytes() as i32,
            size: sides(spec.size),
            antialias: spec.antialias.into(),
            halves: match image.pixel.sample {
                Sample::U8 => [0, 0],
                Sample::U16Be => [0, 1],
                _ => [1, 0],
            },
            floor,
            matrix,
            gain: spec.gain,
            offset: spec.offset,
            margin: spec.margin.unwrap_or(0).into(),
            count: windows.len() as i32,
            crops,
        };
        let threads = (spec.size.width * windows.len() as u32, spec.size.height);
        // SAFETY: the kernel takes this job, which describes the two views.
        unsafe { launch(c"picture_to_tensor", job, threads, [&image.view, target]) }?;
    }
    Ok(())
}
