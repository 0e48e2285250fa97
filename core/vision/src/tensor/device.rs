//! Makes a model's input on the device, with one kernel.

use pyml_media::{Result, Sample, View};

use super::{Encoding, SourceImage, TensorSpec};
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

/// Laid out as in kernels.cu.
#[repr(C)]
struct TensorJob {
    components: [Component; 3],
    tensor: u64,
    strides: [i32; 3],
    item_bytes: i32,
    frame: [i32; 2],
    size: [i32; 2],
    inner: [i32; 2],
    corner: [i32; 2],
    scale: [f32; 2],
    /// Which bytes of a sample are its high and low ones.
    halves: [i32; 2],
    /// Luma below this sample is black, as on the processor.
    floor: f32,
    /// From a 16-bit sample of each component, and 1, to levels of red, green and blue.
    matrix: [[f32; 4]; 3],
    gain: [f32; 3],
    offset: [f32; 3],
    margin: f32,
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
/// As for [`SourceImage::write_tensor`].
pub(super) unsafe fn write_tensor(
    image: &SourceImage,
    spec: &TensorSpec,
    target: &View,
) -> Result<()> {
    let mapping = spec.mapping(image.size);
    let [frame, size, inner] =
        [image.size, spec.size, mapping.inner].map(|size| [size.width as i32, size.height as i32]);
    let (floor, matrix) = colour_terms(image);
    let job = TensorJob {
        components: components(image),
        tensor: target.address() as u64,
        strides: spec.strides().map(|stride| stride as i32),
        item_bytes: spec.sample.bytes() as i32,
        frame,
        size,
        inner,
        corner: [mapping.left as i32, mapping.top as i32],
        scale: mapping.scale(),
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
    };
    let threads = (spec.size.width, spec.size.height);
    // SAFETY: the kernel takes this job, which describes the two views.
    unsafe { launch(c"picture_to_tensor", job, threads, [&image.view, target]) }
}
