//! Validates the detections, labels and blobs that a class adds, in either convention.

use std::sync::Arc;

use pyml_media::{Geometry, Rect, Size, limits};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyInt, PyMemoryView, PyString};
use smol_str::SmolStr;

/// The most bytes that a `SmolStr` holds without allocating.
const SHORT_LABEL: usize = 23;

/// One of a box's numbers.
#[derive(Clone, Copy)]
pub(crate) struct Coordinate {
    pixels: f32,
    is_integer: bool,
}

impl Coordinate {
    /// For callers such as ModelPipe, which make a float of every number.
    #[inline]
    pub(crate) fn of_any_type(self) -> Self {
        Self { is_integer: true, ..self }
    }
}

/// Python would make a float object of an integer on the way.
#[inline]
pub(crate) fn coordinate(number: &Bound<PyAny>) -> PyResult<Coordinate> {
    if number.is_exact_instance_of::<PyInt>() {
        return Ok(Coordinate { pixels: number.extract::<i64>()? as f32, is_integer: true });
    }
    let pixels = number.extract()?;
    // It matters only for these two values, and numpy's integers are slow to tell.
    let is_integer = (pixels == 0.0 || pixels == 1.0) && number.hasattr("__index__")?;
    Ok(Coordinate { pixels, is_integer })
}

#[inline]
pub(crate) fn checked_rect(x: f32, y: f32, w: f32, h: f32) -> PyResult<Rect> {
    Rect::new(x, y, w, h).map_err(PyValueError::new_err)
}

/// A new box of a model's.
#[inline]
pub(crate) fn pixel_rect(given: [Coordinate; 4]) -> PyResult<Rect> {
    let numbers @ [x, y, w, h] = given.map(|number| number.pixels);
    pyml_media::check_pixels(&[numbers], || given.iter().all(|number| number.is_integer))
        .map_err(PyValueError::new_err)?;
    checked_rect(x, y, w, h)
}

/// Refuses a model's `boxes`, which were read from `given`, if they run from 0 to 1.
pub(crate) fn check_pixels(boxes: &[[f32; 4]], given: &Bound<PyAny>) -> PyResult<()> {
    let kind = || {
        let array = given.py().import("numpy")?.call_method1("asarray", (given,))?;
        array.getattr("dtype")?.getattr("kind")?.extract::<char>()
    };
    pyml_media::check_pixels(boxes, || matches!(kind(), Ok('i' | 'u')))
        .map_err(PyValueError::new_err)
}

/// Turns boxes in a named format into x, y, w and h.
pub(crate) fn to_xywh(format: &str, boxes: &mut [[f32; 4]]) -> PyResult<()> {
    let convert: fn([f32; 4]) -> [f32; 4] = match format {
        "xywh" => return Ok(()),
        "xyxy" => |[left, top, right, bottom]| [left, top, right - left, bottom - top],
        "cxcywh" => |[x, y, w, h]| [x - w / 2.0, y - h / 2.0, w, h],
        _ => {
            return Err(PyValueError::new_err(format!(
                "format is \"xywh\", \"xyxy\" or \"cxcywh\", not {format:?}"
            )));
        }
    };
    for found in boxes {
        *found = convert(*found);
    }
    Ok(())
}

/// A track's id as trackers give it: perhaps as a float, and negative or NaN for no track.
#[inline]
pub(crate) fn track_id(given: &Bound<PyAny>) -> PyResult<Option<u64>> {
    if given.is_none() {
        return Ok(None);
    }
    given.extract().map(Some).or_else(|_| match given.extract::<f64>() {
        Ok(number) if number < 0.0 || number.is_nan() => Ok(None),
        Ok(number) if number.fract() == 0.0 && number < u64::MAX as f64 => Ok(Some(number as u64)),
        _ => Err(PyValueError::new_err(format!(
            "a track id is a whole number of up to 64 bits, or None or -1 for no track, not {given:?}"
        ))),
    })
}

/// A label's id in the `g2g_*` convention, which models often give as a float.
#[inline]
pub(crate) fn label_id(given: &Bound<PyAny>) -> PyResult<u32> {
    given.extract().or_else(|_| match given.extract::<f64>() {
        Ok(number) if f64::from(number as u32) == number => Ok(number as u32),
        _ => Err(PyTypeError::new_err(format!(
            "a label is a whole number here, not {given:?}; give the names to \
             meta.set_class_names, and pass a name's place among them"
        ))),
    })
}

#[inline]
pub(crate) fn label_text<'a>(given: &'a Bound<PyAny>) -> PyResult<&'a str> {
    let not_text = |_| {
        PyTypeError::new_err(format!(
            "labels must be text, not {given:?}; look class ids up in a list of names"
        ))
    };
    given.cast::<PyString>().map_err(not_text)?.to_str()
}

#[inline]
pub(crate) fn checked_score(score: f32) -> PyResult<f32> {
    if !score.is_finite() {
        return Err(PyValueError::new_err(format!("a score must be a finite number, not {score}")));
    }
    Ok(score)
}

/// The outcome of a check against one of the [`limits`].
#[inline]
pub(crate) fn within(check: Result<(), String>) -> PyResult<()> {
    check.map_err(PyValueError::new_err)
}

/// Labels end up in C strings.
#[inline]
pub(crate) fn checked_label(label: &str) -> PyResult<SmolStr> {
    within(limits::LABEL_BYTES.check(label.len()))?;
    if label.bytes().any(|byte| byte == 0) {
        return Err(PyValueError::new_err(format!("a name cannot hold a NUL: {label:?}")));
    }
    // This one is inlined, and a call would cost more than the copy.
    Ok(if label.len() <= SHORT_LABEL { SmolStr::new_inline(label) } else { label.into() })
}

/// The size of the image that boxes are counted in.
pub(crate) fn frame_size(geometry: Option<Geometry>) -> PyResult<Size> {
    let no_picture = || PyValueError::new_err("only a frame of raw video can have detections");
    geometry.map(|geometry| geometry.size).ok_or_else(no_picture)
}

/// A copy of anything with the buffer protocol.
pub(crate) fn blob_bytes(name: &str, value: &Bound<PyAny>) -> PyResult<Arc<[u8]>> {
    if let Ok(bytes) = value.cast::<PyBytes>() {
        within(limits::BLOB_BYTES.check(bytes.as_bytes().len()))?;
        return Ok(bytes.as_bytes().into());
    }
    match PyMemoryView::from(value) {
        Ok(view) => {
            within(limits::BLOB_BYTES.check(view.getattr("nbytes")?.extract()?))?;
            blob_bytes(name, &view.call_method0("tobytes")?)
        }
        Err(_) => Err(PyTypeError::new_err(format!(
            "blob {name:?} must be bytes, not {}",
            value.get_type().name()?
        ))),
    }
}
