//! The items of `frame.detections` and `frame.classifications`.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::sync::Arc;

use numpy::{PyArray1, PyArrayDyn, PyArrayMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyml_media::limits::{KEYPOINTS, Limit, MASK_CELLS};
use pyml_media::{Mask, Rect, Size};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::hooks::validate::{
    self, Coordinate, checked_label, checked_rect, checked_score, coordinate, label_text,
    pixel_rect, within,
};
use crate::memory::layout;

/// A box in a frame. Changing it changes what goes downstream.
#[pyclass(module = "pyml", eq)]
#[derive(Clone)]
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

/// Two are equal if their attributes read the same, so in whole pixels.
impl PartialEq for Detection {
    fn eq(&self, other: &Self) -> bool {
        let (one, two) = (&self.found, &other.found);
        (&one.label, self.pixels(), one.score, one.track_id, &one.keypoints, &one.mask)
            == (&two.label, other.pixels(), two.score, two.track_id, &two.keypoints, &two.mask)
    }
}

fn hash_of(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

/// What a pickle has besides the label, score and track: the exact box, its frame's size, the
/// keypoints and the mask.
type State<'py> =
    ([f32; 4], Option<(u32, u32)>, Option<Bound<'py, PyAny>>, Option<Bound<'py, PyAny>>);

/// A box from the arguments that `Detection` and `add_detection` share.
#[inline]
pub(super) fn checked(
    label: &Bound<PyAny>,
    rect: [Coordinate; 4],
    score: f32,
    track_id: Option<u64>,
    points: Option<&Bound<PyAny>>,
    coverage: Option<&Bound<PyAny>>,
) -> PyResult<pyml_media::Detection> {
    let (label, rect) = (checked_label(label_text(label)?)?, pixel_rect(rect)?);
    let score = checked_score(score)?;
    Ok(pyml_media::Detection {
        track_id,
        keypoints: points.map(keypoints).transpose()?,
        mask: coverage.map(mask).transpose()?,
        ..pyml_media::Detection::new(label, rect, score)
    })
}

#[pymethods]
impl Detection {
    #[new]
    #[pyo3(signature = (label, x, y, w, h, score = 1.0, track_id = None, *, keypoints = None, mask = None))]
    #[expect(clippy::too_many_arguments, reason = "the signature is Python's")]
    fn new(
        label: &Bound<PyAny>,
        #[pyo3(from_py_with = coordinate)] x: Coordinate,
        #[pyo3(from_py_with = coordinate)] y: Coordinate,
        #[pyo3(from_py_with = coordinate)] w: Coordinate,
        #[pyo3(from_py_with = coordinate)] h: Coordinate,
        score: f32,
        #[pyo3(from_py_with = validate::track_id)] track_id: Option<u64>,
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
    fn set_label(&mut self, label: &Bound<PyAny>) -> PyResult<()> {
        checked_label(label_text(label)?).map(|label| self.found.label = label)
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
    fn set_track_id(&mut self, track_id: &Bound<PyAny>) -> PyResult<()> {
        validate::track_id(track_id).map(|track_id| self.found.track_id = track_id)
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

    fn __hash__(&self) -> u64 {
        hash_of((&self.found.label, self.pixels(), self.found.track_id))
    }

    fn __copy__(&self) -> Self {
        self.clone()
    }

    /// Keypoints and masks are never edited in place, so the two may share them.
    fn __deepcopy__(&self, _memo: &Bound<PyAny>) -> Self {
        self.clone()
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        let (found, Rect { x, y, w, h }) = (&self.found, self.found.rect);
        let frame = self.frame.map(|frame| (frame.width, frame.height));
        let state: State = ([x, y, w, h], frame, self.keypoints(py)?, self.mask(py)?);
        let arguments = (self.label(), 0, 0, 0, 0, found.score, found.track_id);
        (py.get_type::<Self>(), arguments, state).into_pyobject(py)
    }

    fn __setstate__(&mut self, state: State) -> PyResult<()> {
        let ([x, y, w, h], frame, points, coverage) = state;
        self.found.rect = checked_rect(x, y, w, h)?;
        self.frame = frame.map(|(width, height)| Size { width, height });
        self.set_keypoints(points.as_ref())?;
        self.set_mask(coverage.as_ref())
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
#[pyclass(module = "pyml", eq)]
#[derive(PartialEq)]
pub(super) struct Classification(pub(super) pyml_media::Classification);

#[pymethods]
impl Classification {
    #[new]
    #[pyo3(signature = (label, score = 1.0))]
    pub(super) fn new(label: &Bound<PyAny>, score: f32) -> PyResult<Self> {
        let (label, score) = (checked_label(label_text(label)?)?, checked_score(score)?);
        Ok(Self(pyml_media::Classification { label, score }))
    }

    fn __hash__(&self) -> u64 {
        hash_of(&self.0.label)
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        (py.get_type::<Self>(), (self.label(), self.0.score)).into_pyobject(py)
    }

    #[getter]
    fn label(&self) -> &str {
        &self.0.label
    }

    #[setter]
    fn set_label(&mut self, label: &Bound<PyAny>) -> PyResult<()> {
        checked_label(label_text(label)?).map(|label| self.0.label = label)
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

/// A grid of bytes, or of booleans, fractions or bytes of only 0 and 1, which stand for 0 to 255.
pub(super) fn mask(object: &Bound<PyAny>) -> PyResult<Arc<Mask>> {
    let array = layout::numpy(object.py())?.call_method1("asarray", (object,))?;
    within(MASK_CELLS.check(array.cast::<PyUntypedArray>()?.len()))?;
    let (shape, coverage) = if let Ok(bytes) = array.cast::<PyArrayDyn<u8>>() {
        let rows = array.call_method0("tobytes")?;
        let rows = rows.extract::<&[u8]>()?;
        let full = if rows.iter().all(|cell| *cell <= 1) { u8::MAX } else { 1 };
        (bytes.shape().to_vec(), rows.iter().map(|cell| cell * full).collect())
    } else {
        let (shape, numbers) = floats(&array)?;
        (shape, numbers.iter().map(|number| (number * 255.0 + 0.5) as u8).collect())
    };
    let ([height @ (1..), width @ (1..)] | [1, height @ (1..), width @ (1..)]) = shape[..] else {
        return Err(PyValueError::new_err(format!(
            "a mask must have rows and columns, not the shape {shape:?}"
        )));
    };
    Ok(Arc::new(Mask { size: Size { width: width as u32, height: height as u32 }, coverage }))
}
