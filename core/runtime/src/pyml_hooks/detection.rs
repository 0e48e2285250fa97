//! The items of `frame.detections` and `frame.classifications`.

use std::sync::Arc;

use numpy::{PyArray1, PyArrayDyn, PyArrayMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyml_media::limits::{KEYPOINTS, Limit, MASK_CELLS};
use pyml_media::{Mask, Rect, Size};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::hooks::validate::{checked_label, checked_rect, checked_score, within};
use crate::memory::layout;

/// A box in a frame. Changing it changes what goes downstream.
#[pyclass(module = "pyml")]
pub(super) struct Detection {
    pub(super) found: pyml_media::Detection,
    /// The frame that it lies in. Once a hook has placed it, it may be meant for a larger output.
    pub(super) frame: Option<Size>,
}

const ANY_FRAME: Size = Size { width: u32::MAX, height: u32::MAX };

impl Detection {
    pub(super) fn in_frame(found: pyml_media::Detection, frame: Size) -> Self {
        Self { found, frame: Some(frame) }
    }

    fn pixels(&self) -> [u32; 4] {
        self.found.rect.pixels(self.frame.unwrap_or(ANY_FRAME))
    }

    fn reshape(&mut self, rect @ Rect { x, y, w, h }: Rect) -> PyResult<()> {
        if rect != self.found.rect {
            (self.found.rect, self.frame) = (checked_rect(x, y, w, h)?, None);
        }
        Ok(())
    }
}

/// A box from the arguments that `Detection` and `add_detection` share.
#[inline]
pub(super) fn checked(
    label: &str,
    [x, y, w, h]: [f32; 4],
    score: f32,
    track_id: Option<u64>,
    points: Option<&Bound<PyAny>>,
    coverage: Option<&Bound<PyAny>>,
) -> PyResult<pyml_media::Detection> {
    Ok(pyml_media::Detection {
        label: checked_label(label)?,
        rect: checked_rect(x, y, w, h)?,
        score: checked_score(score)?,
        track_id,
        keypoints: points.map(keypoints).transpose()?,
        mask: coverage.map(mask).transpose()?,
        meta_rect: None,
    })
}

#[pymethods]
impl Detection {
    #[new]
    #[pyo3(signature = (label, x, y, w, h, score = 1.0, track_id = None, *, keypoints = None, mask = None))]
    #[expect(clippy::too_many_arguments, reason = "the signature is Python's")]
    fn new(
        label: &str,
        x: f32,
        y: f32,
        w: f32,
        h: f32,
        score: f32,
        track_id: Option<u64>,
        keypoints: Option<&Bound<PyAny>>,
        mask: Option<&Bound<PyAny>>,
    ) -> PyResult<Self> {
        let found = checked(label, [x, y, w, h], score, track_id, keypoints, mask)?;
        Ok(Self::in_frame(found, ANY_FRAME))
    }

    #[getter]
    fn label(&self) -> &str {
        &self.found.label
    }

    #[setter]
    fn set_label(&mut self, label: &str) -> PyResult<()> {
        checked_label(label).map(|label| self.found.label = label)
    }

    #[getter]
    fn x(&self) -> u32 {
        self.pixels()[0]
    }

    #[setter]
    fn set_x(&mut self, x: f32) -> PyResult<()> {
        self.reshape(Rect { x, ..self.found.rect })
    }

    #[getter]
    fn y(&self) -> u32 {
        self.pixels()[1]
    }

    #[setter]
    fn set_y(&mut self, y: f32) -> PyResult<()> {
        self.reshape(Rect { y, ..self.found.rect })
    }

    #[getter]
    fn w(&self) -> u32 {
        self.pixels()[2]
    }

    #[setter]
    fn set_w(&mut self, w: f32) -> PyResult<()> {
        self.reshape(Rect { w, ..self.found.rect })
    }

    #[getter]
    fn h(&self) -> u32 {
        self.pixels()[3]
    }

    #[setter]
    fn set_h(&mut self, h: f32) -> PyResult<()> {
        self.reshape(Rect { h, ..self.found.rect })
    }

    #[getter]
    fn score(&self) -> f32 {
        self.found.score
    }

    #[setter]
    fn set_score(&mut self, score: f32) -> PyResult<()> {
        checked_score(score).map(|score| self.found.score = score)
    }

    #[getter]
    fn track_id(&self) -> Option<u64> {
        self.found.track_id
    }

    #[setter]
    fn set_track_id(&mut self, track_id: Option<u64>) {
        self.found.track_id = track_id;
    }

    /// A read-only N × 3 array of x, y and score, in pixels of the frame.
    #[getter]
    fn keypoints<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        let table =
            |points: &Arc<[[f32; 3]]>| read_only(py, points.as_flattened(), [points.len(), 3]);
        self.found.keypoints.as_ref().map(table).transpose()
    }

    #[setter]
    fn set_keypoints(&mut self, points: Option<&Bound<PyAny>>) -> PyResult<()> {
        points.map(keypoints).transpose().map(|points| self.found.keypoints = points)
    }

    /// A read-only array of coverage from 0 to 255, stretched over the box.
    #[getter]
    fn mask<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        let grid = |mask: &Arc<Mask>| {
            read_only(py, &mask.coverage, [mask.size.height as usize, mask.size.width as usize])
        };
        self.found.mask.as_ref().map(grid).transpose()
    }

    #[setter]
    fn set_mask(&mut self, coverage: Option<&Bound<PyAny>>) -> PyResult<()> {
        coverage.map(mask).transpose().map(|mask| self.found.mask = mask)
    }

    fn __repr__(&self) -> String {
        let ([x, y, w, h], found) = (self.pixels(), &self.found);
        let track = found.track_id.map_or(String::new(), |id| format!(", track_id={id}"));
        format!(
            "Detection({:?}, x={x}, y={y}, w={w}, h={h}, score={}{track})",
            found.label, found.score
        )
    }
}

/// A result for a whole frame.
#[pyclass(module = "pyml")]
pub(super) struct Classification(pub(super) pyml_media::Classification);

#[pymethods]
impl Classification {
    #[getter]
    fn label(&self) -> &str {
        &self.0.label
    }

    #[setter]
    fn set_label(&mut self, label: &str) -> PyResult<()> {
        checked_label(label).map(|label| self.0.label = label)
    }

    #[getter]
    fn score(&self) -> f32 {
        self.0.score
    }

    #[setter]
    fn set_score(&mut self, score: f32) -> PyResult<()> {
        checked_score(score).map(|score| self.0.score = score)
    }

    fn __repr__(&self) -> String {
        format!("Classification({:?}, score={})", self.0.label, self.0.score)
    }
}

/// A copy that refuses edits, since they would not reach the detection.
fn read_only<'py, T: numpy::Element>(
    py: Python<'py>,
    values: &[T],
    shape: [usize; 2],
) -> PyResult<Bound<'py, PyAny>> {
    layout::numpy(py)?;
    let array = PyArray1::from_slice(py, values).reshape(shape)?.into_any();
    array.getattr("flags")?.setattr("writeable", false)?;
    Ok(array)
}

/// The shape and the numbers of anything that numpy can read.
pub(super) fn floats(object: &Bound<PyAny>) -> PyResult<(Vec<usize>, Vec<f32>)> {
    let py = object.py();
    let float32 = layout::dtype(py, pyml_media::Sample::F32)?;
    let array = layout::numpy(py)?
        .call_method1(pyo3::intern!(py, "ascontiguousarray"), (object, float32))?;
    let array = array.cast_into::<PyArrayDyn<f32>>()?;
    Ok((array.shape().to_vec(), array.to_vec()?))
}

/// [`floats`] for rows of up to `columns` numbers. An array with too many is not even copied.
pub(super) fn rows(
    object: &Bound<PyAny>,
    columns: usize,
    limit: Limit,
) -> PyResult<(Vec<usize>, Vec<f32>)> {
    layout::numpy(object.py())?;
    if let Ok(array) = object.cast::<PyUntypedArray>() {
        within(limit.check(array.len() / columns))?;
    }
    floats(object)
}

/// N × 2 or N × 3 numbers. A missing score is 1.
pub(super) fn keypoints(object: &Bound<PyAny>) -> PyResult<Arc<[[f32; 3]]>> {
    let (shape, numbers) = rows(object, 3, KEYPOINTS)?;
    match shape[..] {
        [_, columns @ (2 | 3)] if numbers.iter().all(|number| number.is_finite()) => Ok(numbers
            .chunks(columns)
            .map(|point| [point[0], point[1], point.get(2).copied().unwrap_or(1.0)])
            .collect()),
        _ => Err(PyValueError::new_err(
            "keypoints must be N × 2 or N × 3 finite numbers: x, y and perhaps a score",
        )),
    }
}

/// A grid of bytes, or of booleans or fractions that stand for 0 to 255.
pub(super) fn mask(object: &Bound<PyAny>) -> PyResult<Arc<Mask>> {
    let array = layout::numpy(object.py())?.call_method1("asarray", (object,))?;
    within(MASK_CELLS.check(array.cast::<PyUntypedArray>()?.len()))?;
    let (shape, coverage) = if let Ok(bytes) = array.cast::<PyArrayDyn<u8>>() {
        let rows = array.call_method0("tobytes")?;
        (bytes.shape().to_vec(), rows.extract::<&[u8]>()?.to_vec())
    } else {
        let (shape, numbers) = floats(&array)?;
        (shape, numbers.iter().map(|number| (number * 255.0 + 0.5) as u8).collect())
    };
    let [height @ (1..), width @ (1..)] = shape[..] else {
        return Err(PyValueError::new_err(format!(
            "a mask must have rows and columns, not the shape {shape:?}"
        )));
    };
    Ok(Arc::new(Mask { size: Size { width: width as u32, height: height as u32 }, coverage }))
}
