//! The items of `frame.detections` and `frame.classifications`.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::num::NonZeroU64;
use std::sync::{Arc, OnceLock};

use numpy::{PyArrayDyn, PyUntypedArray, PyUntypedArrayMethods};
use pyml_media::limits::{KEYPOINTS, MASK_CELLS, PARENTS};
use pyml_media::{BoxId, Mask, Parents, Rect, Size};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use super::arrays::{floats, read_only, rows};
use super::attributes;
use crate::hooks::validate::{
    self, Coordinate, checked_label, checked_rect, checked_score, coordinate, label_text,
    pixel_rect, within,
};
use crate::memory::layout;

/// A box in a frame. Changing it changes what goes downstream.
#[pyclass(module = "pyml")]
pub(super) struct Detection {
    found: pyml_media::Detection,
    /// The frame that it lies in. Once a hook has placed it, it may be meant for a larger output.
    pub(super) frame: Option<Size>,
    /// Once Python has asked for it, this overrides the attributes of `found`.
    attributes: OnceLock<Py<PyDict>>,
    parent: Option<Py<Detection>>,
}

const ANY_FRAME: Size = Size { width: u32::MAX, height: u32::MAX };

impl Detection {
    pub(super) fn in_frame(found: pyml_media::Detection, frame: Size) -> Self {
        Self { found, frame: Some(frame), attributes: OnceLock::new(), parent: None }
    }

    /// A frame's boxes as objects, each with its parent.
    pub(super) fn wrap_all<'py>(
        py: Python<'py>,
        found: &[pyml_media::Detection],
        frame: Size,
    ) -> PyResult<Vec<Bound<'py, Self>>> {
        let wrap =
            |found: &pyml_media::Detection| Bound::new(py, Self::in_frame(found.clone(), frame));
        let objects = found.iter().map(wrap).collect::<PyResult<Vec<_>>>()?;
        let parents = Parents::among(found);
        for (child, object) in found.iter().zip(&objects) {
            let parent = parents.index_for(child).map(|index| &objects[index]);
            // Another program's boxes may form a circle.
            if let Some(parent) = parent.filter(|parent| Self::check_parent(object, parent).is_ok())
            {
                object.borrow_mut().parent = Some(parent.clone().unbind());
            }
        }
        Ok(objects)
    }

    /// The way back from [`wrap_all`](Self::wrap_all).
    pub(super) fn read_all(objects: &[Bound<Self>]) -> PyResult<Vec<pyml_media::Detection>> {
        let mut found = Vec::with_capacity(objects.len());
        let mut links = Vec::new();
        for (index, object) in objects.iter().enumerate() {
            let this = object.try_borrow()?;
            found.push(this.current(object.py())?);
            links.extend(this.parent.as_ref().map(|parent| (index, parent.as_ptr())));
        }
        if links.is_empty() {
            return Ok(found);
        }
        // A copy has the id of its original, and needs its own once both are here and it has children.
        let places: HashMap<_, _> = objects.iter().map(Bound::as_ptr).zip(0..).collect();
        let (parents, mut renewed) = (Parents::among(&found), HashMap::new());
        for (child, parent) in links {
            if let Some(&place) = places.get(&parent)
                && parents.index_for(&found[child]) != Some(place)
            {
                let id = Some(*renewed.entry(place).or_insert_with(BoxId::unique));
                (found[place].id, found[child].parent) = (id, id);
            }
        }
        Ok(found)
    }

    /// Whether reading it would give `arrived` again. It may say no in doubt.
    #[inline]
    pub(super) fn is_still(&self, arrived: &pyml_media::Detection) -> bool {
        self.attributes.get().is_none() && self.parent.is_none() && self.found == *arrived
    }

    #[inline]
    fn current(&self, py: Python) -> PyResult<pyml_media::Detection> {
        let mut found = self.found.clone();
        if let Some(dict) = self.attributes.get() {
            found.attributes = attributes::from_mapping(dict.bind(py))?;
        }
        Ok(found)
    }

    fn check_parent(child: &Bound<Self>, parent: &Bound<Self>) -> PyResult<()> {
        let (mut above, mut count) = (Some(parent.clone()), 0);
        while let Some(ancestor) = above {
            if ancestor.is(child) {
                return Err(PyValueError::new_err(
                    "a box cannot be its own parent, or its parent's",
                ));
            }
            count += 1;
            within(PARENTS.check(count))?;
            above = ancestor.try_borrow()?.parent.as_ref().map(|it| it.bind(child.py()).clone());
        }
        Ok(())
    }

    pub(super) fn rect(&self) -> Rect {
        self.found.rect
    }

    fn pixels(&self) -> [u32; 4] {
        self.found.rect.pixels(self.frame.unwrap_or(ANY_FRAME))
    }

    /// Whether all but the attributes and the parents read the same, so in whole pixels.
    fn is_same_box(&self, other: &Self) -> bool {
        let (one, two) = (&self.found, &other.found);
        (&one.label, self.pixels(), one.score, one.track_id, &one.keypoints, &one.mask)
            == (&two.label, other.pixels(), two.score, two.track_id, &two.keypoints, &two.mask)
    }

    fn reshape(&mut self, rect @ Rect { x, y, w, h }: Rect) -> PyResult<()> {
        if rect != self.found.rect {
            (self.found.rect, self.frame) = (checked_rect(x, y, w, h)?, None);
        }
        Ok(())
    }
}

/// Frees a long line of parents without recursion.
impl Drop for Detection {
    fn drop(&mut self) {
        let Some(mut above) = self.parent.take() else { return };
        Python::try_attach(|py| {
            // SAFETY: the object is live.
            while unsafe { pyo3::ffi::Py_REFCNT(above.as_ptr()) } == 1
                && let Some(next) =
                    above.try_borrow_mut(py).ok().and_then(|mut it| it.parent.take())
            {
                above = next;
            }
        });
    }
}

fn hash_of(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

/// What a pickle has besides the label, score and track: the exact box, its frame's size, the
/// keypoints, mask, attributes and parent, and its id as a parent.
type State<'py> =
    ([f32; 4], Option<(u32, u32)>, [Option<Bound<'py, PyAny>>; 4], Option<NonZeroU64>);

/// A box from the arguments that `Detection` and `add_detection` share.
#[inline(always)]
pub(super) fn checked(
    label: &Bound<PyAny>,
    rect: [Coordinate; 4],
    score: f32,
    track_id: Option<u64>,
    points: Option<&Bound<PyAny>>,
    coverage: Option<&Bound<PyAny>>,
    attributes: Option<&Bound<PyAny>>,
) -> PyResult<pyml_media::Detection> {
    let (label, rect) = (checked_label(label_text(label)?)?, pixel_rect(rect)?);
    let score = checked_score(score)?;
    Ok(pyml_media::Detection {
        track_id,
        keypoints: points.map(keypoints).transpose()?,
        mask: coverage.map(mask).transpose()?,
        attributes: attributes.map(attributes::from_mapping).transpose()?.unwrap_or_default(),
        ..pyml_media::Detection::new(label, rect, score)
    })
}

#[pymethods]
impl Detection {
    #[new]
    #[pyo3(signature = (label, x, y, w, h, score = 1.0, track_id = None, *, keypoints = None, mask = None, attributes = None, parent = None))]
    #[expect(clippy::too_many_arguments, reason = "the signature is Python's")]
    fn new<'py>(
        label: &Bound<'py, PyAny>,
        #[pyo3(from_py_with = coordinate)] x: Coordinate,
        #[pyo3(from_py_with = coordinate)] y: Coordinate,
        #[pyo3(from_py_with = coordinate)] w: Coordinate,
        #[pyo3(from_py_with = coordinate)] h: Coordinate,
        score: f32,
        #[pyo3(from_py_with = validate::track_id)] track_id: Option<u64>,
        keypoints: Option<&Bound<PyAny>>,
        mask: Option<&Bound<PyAny>>,
        attributes: Option<&Bound<PyAny>>,
        parent: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, Self>> {
        let found = checked(label, [x, y, w, h], score, track_id, keypoints, mask, attributes)?;
        let new = Bound::new(label.py(), Self::in_frame(found, ANY_FRAME))?;
        Self::set_parent(&new, parent).map(|()| new)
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

    /// What later stages found out: text, numbers, bools and 1-D arrays of floats, by name.
    #[getter]
    fn attributes<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        if let Some(dict) = self.attributes.get() {
            return Ok(dict.bind(py).clone());
        }
        let dict = attributes::to_dict(py, &self.found.attributes)?.unbind();
        Ok(self.attributes.get_or_init(|| dict).bind(py).clone())
    }

    #[setter]
    fn set_attributes(&mut self, given: &Bound<PyAny>) -> PyResult<()> {
        if !self.attributes.get().is_some_and(|own| given.is(own)) {
            self.found.attributes = attributes::from_mapping(given)?;
            self.attributes.take();
        }
        Ok(())
    }

    /// The box that this one was found in.
    #[getter]
    fn parent(&self, py: Python) -> Option<Py<Self>> {
        self.parent.as_ref().map(|parent| parent.clone_ref(py))
    }

    #[setter]
    pub(super) fn set_parent(slf: &Bound<Self>, given: Option<&Bound<PyAny>>) -> PyResult<()> {
        let (mut id, mut parent) = (None, None);
        if let Some(given) = given {
            let given = given.cast::<Self>().map_err(|_| {
                PyTypeError::new_err(format!("a parent is a pyml.Detection or None, not {given:?}"))
            })?;
            Self::check_parent(slf, given)?;
            id = Some(given.try_borrow_mut()?.found.id_as_parent());
            parent = Some(given.clone().unbind());
        }
        let mut this = slf.try_borrow_mut()?;
        (this.found.parent, this.parent) = (id, parent);
        Ok(())
    }

    /// Of their parents, only the boxes are compared.
    fn __eq__(&self, py: Python, other: PyRef<Self>) -> PyResult<bool> {
        let has_same_parent = match (&self.parent, &other.parent) {
            (Some(one), Some(two)) => one.try_borrow(py)?.is_same_box(&*two.try_borrow(py)?),
            (one, two) => one.is_none() && two.is_none(),
        };
        Ok(has_same_parent
            && self.is_same_box(&other)
            && self.current(py)?.attributes == other.current(py)?.attributes)
    }

    fn __hash__(&self) -> u64 {
        hash_of((&self.found.label, self.pixels(), self.found.track_id))
    }

    /// The copy has attributes of its own, and the same parent.
    fn __copy__(&self, py: Python) -> PyResult<Self> {
        let (found, parent) = (self.current(py)?, self.parent(py));
        Ok(Self { found, frame: self.frame, attributes: OnceLock::new(), parent })
    }

    /// Keypoints, masks and vectors are never edited in place, so the two may share them.
    fn __deepcopy__(&self, memo: &Bound<PyAny>) -> PyResult<Self> {
        let mut copy = self.__copy__(memo.py())?;
        if let Some(parent) = &mut copy.parent {
            let deep = memo.py().import("copy")?.call_method1("deepcopy", (&*parent, memo))?;
            *parent = deep.cast_into()?.unbind();
        }
        Ok(copy)
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        let (found, Rect { x, y, w, h }) = (self.current(py)?, self.found.rect);
        let frame = self.frame.map(|frame| (frame.width, frame.height));
        let attributes = attributes::to_dict(py, &found.attributes)?.into_any();
        let parent = self.parent(py).map(|parent| parent.into_bound(py).into_any());
        let parts = [self.keypoints(py)?, self.mask(py)?, Some(attributes), parent];
        let state: State = ([x, y, w, h], frame, parts, found.id.map(|id| id.0));
        let arguments = (self.label(), 0, 0, 0, 0, found.score, found.track_id);
        (py.get_type::<Self>(), arguments, state).into_pyobject(py)
    }

    fn __setstate__(slf: &Bound<Self>, state: State) -> PyResult<()> {
        let ([x, y, w, h], frame, [points, coverage, attributes, parent], id) = state;
        Self::set_parent(slf, parent.as_ref())?;
        let mut this = slf.try_borrow_mut()?;
        (this.found.rect, this.found.id) = (checked_rect(x, y, w, h)?, id.map(BoxId));
        this.frame = frame.map(|(width, height)| Size { width, height });
        this.set_keypoints(points.as_ref())?;
        this.set_mask(coverage.as_ref())?;
        attributes.map_or(Ok(()), |attributes| this.set_attributes(&attributes))
    }

    fn __repr__(&self, py: Python) -> PyResult<String> {
        let ([x, y, w, h], found) = (self.pixels(), &self.found);
        let mut more = found.track_id.map_or(String::new(), |id| format!(", track_id={id}"));
        let attributes = self.attributes(py)?;
        if !attributes.is_empty() {
            more += &format!(", attributes={}", attributes.repr()?);
        }
        let (label, score) = (&found.label, found.score);
        Ok(format!("Detection({label:?}, x={x}, y={y}, w={w}, h={h}, score={score}{more})"))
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
