//! The shape, strides and dtype of an array over a frame.

use numpy::PyArrayDescr;
use pyml_media::{Format, Media, PixelFormat, Plane, Sample, Video, View};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;

/// A plane or a tensor as an array of up to four dimensions.
#[derive(Debug, Clone, Copy)]
pub(crate) struct ArrayLayout {
    pub(crate) address: usize,
    pub(crate) sample: Sample,
    pub(crate) rank: usize,
    pub(crate) shape: [isize; 4],
    /// In bytes.
    pub(crate) strides: [isize; 4],
}

impl ArrayLayout {
    pub(crate) fn bytes(address: usize, len: usize) -> Self {
        Self::packed(address, Sample::U8, &[len])
    }

    /// With no gaps.
    #[inline]
    pub(crate) fn packed(address: usize, sample: Sample, sides: &[usize]) -> Self {
        let shape = std::array::from_fn(|axis| sides.get(axis).map_or(1, |len| *len as isize));
        let [_, b, c, d] = shape;
        let strides = [b * c * d, c * d, d, 1].map(|step| step * sample.bytes() as isize);
        Self { address, sample, rank: sides.len(), shape, strides }
    }

    /// Rows × columns × channels. A planar format's single channels have no third dimension.
    pub(crate) fn video_plane(pixel: &PixelFormat, index: usize, view: &View) -> Self {
        let Plane { address, stride, shape } = view.planes()[index];
        let (channels, size) =
            (pixel.planes[index].channels as isize, pixel.sample.bytes() as isize);
        Self {
            address,
            sample: pixel.sample,
            rank: if channels == 1 && pixel.planes.len() > 1 { 2 } else { 3 },
            shape: [shape.rows as isize, shape.row_bytes as isize / (channels * size), channels, 1],
            strides: [stride, channels * size, size, size],
        }
    }

    /// A video plane, samples × channels for audio, or else bytes.
    pub(crate) fn of(format: &Format, index: usize, view: &View) -> Self {
        match &format.media {
            Media::Video(Video { pixel: Some(pixel), .. }) => Self::video_plane(pixel, index, view),
            Media::Audio(audio) => {
                let shape = [view.bytes() / audio.frame_bytes(), audio.channels as usize];
                Self::packed(view.address(), audio.sample, &shape)
            }
            _ => Self::bytes(view.address(), view.bytes()),
        }
    }
}

/// The `numpy` module. The `numpy` crate would panic if it were missing.
pub(crate) fn numpy(py: Python<'_>) -> PyResult<&Bound<'_, PyModule>> {
    static NUMPY: PyOnceLock<Py<PyModule>> = PyOnceLock::new();
    Ok(NUMPY.get_or_try_init(py, || py.import("numpy").map(Bound::unbind))?.bind(py))
}

pub(crate) fn dtype(py: Python<'_>, sample: Sample) -> PyResult<&Bound<'_, PyArrayDescr>> {
    static DTYPES: [PyOnceLock<Py<PyArrayDescr>>; 9] = [const { PyOnceLock::new() }; 9];
    let make = || {
        numpy(py)?;
        PyArrayDescr::new(py, sample.typestr()).map(Bound::unbind)
    };
    Ok(DTYPES[sample as usize].get_or_try_init(py, make)?.bind(py))
}
