//! What kind of tensor is wanted.

use pyml_media::{Sample, Size, limits};

use super::{TensorMapping, Window};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TensorLayout {
    Chw,
    Hwc,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct TensorSpec {
    pub(crate) size: Size,
    pub(crate) layout: TensorLayout,
    pub(crate) sample: Sample,
    /// A level of 0 to 255 becomes `level * gain + offset`, in red, green and blue.
    pub(crate) gain: [f32; 3],
    pub(crate) offset: [f32; 3],
    /// The level of a letterbox's margins. Without one, the image is stretched.
    pub margin: Option<u8>,
    /// Whether an image that shrinks is filtered over all its pixels, and not only sampled.
    pub antialias: bool,
}

impl TensorSpec {
    /// Floats run from 0 to 1, and bytes from 0 to 255. The errors name a user's arguments.
    pub fn new(
        [width, height]: [i64; 2],
        layout: TensorLayout,
        sample: Sample,
    ) -> Result<Self, String> {
        if width.min(height) < 1 {
            return Err(format!("a tensor needs at least one pixel, not {width}×{height}"));
        }
        limits::TENSOR_SIDE.check(width.max(height) as usize).map_err(|_| {
            format!("{width}×{height} is past the limit of {}", limits::TENSOR_SIDE)
        })?;
        assert!(matches!(sample, Sample::F32 | Sample::F16 | Sample::U8));
        let size = Size { width: width as u32, height: height as u32 };
        let gain = [if sample == Sample::U8 { 1.0 } else { 1.0 / 255.0 }; 3];
        Ok(Self { size, layout, sample, gain, offset: [0.0; 3], margin: None, antialias: false })
    }

    pub fn normalised(self, mean: [f32; 3], std: [f32; 3]) -> Result<Self, String> {
        if self.sample == Sample::U8 {
            return Err("mean and std need a dtype of float32 or float16, not uint8".into());
        }
        if !mean.iter().all(|mean| mean.is_finite()) {
            return Err(format!("mean must be finite, not {mean:?}"));
        }
        if !std.iter().all(|std| std.is_normal() && *std > 0.0) {
            return Err(format!("std must be finite and above 0, not {std:?}"));
        }
        let offset = std::array::from_fn(|colour| -mean[colour] / std[colour]);
        Ok(Self { gain: std.map(|std| 1.0 / (255.0 * std)), offset, ..self })
    }

    pub fn mapping(&self, window: Window) -> TensorMapping {
        TensorMapping::new(window, self.size, self.margin.is_some())
    }

    pub fn size(&self) -> Size {
        self.size
    }

    pub fn sample(&self) -> Sample {
        self.sample
    }

    pub fn shape(&self) -> [usize; 3] {
        let (width, height) = (self.size.width as usize, self.size.height as usize);
        match self.layout {
            TensorLayout::Chw => [3, height, width],
            TensorLayout::Hwc => [height, width, 3],
        }
    }

    pub fn bytes(&self) -> usize {
        self.shape().iter().product::<usize>() * self.sample.bytes()
    }

    /// How many numbers lie between two colours, two rows and two columns.
    pub(crate) fn strides(&self) -> [usize; 3] {
        let (width, height) = (self.size.width as usize, self.size.height as usize);
        match self.layout {
            TensorLayout::Chw => [width * height, width, 1],
            TensorLayout::Hwc => [1, 3 * width, 3],
        }
    }
}
