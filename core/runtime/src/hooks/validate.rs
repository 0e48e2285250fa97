//! Validates the detections, labels and blobs that a class adds, in either convention.

use std::sync::Arc;

use pyml_media::{Geometry, Rect, Size, limits};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyInt, PyMemoryView, PyString};
use smol_str::SmolStr;

/// A coordinate. Python would make a float object of an integer on the way.
#[inline]
pub(crate) fn coordinate(number: &Bound<PyAny>) -> PyResult<f32> {
    if number.is_exact_instance_of::<PyInt>() {
        return number.extract::<i64>().map(|whole| whole as f32);
    }
    number.extract()
}

#[inline]
pub(crate) fn checked_rect(x: f32, y: f32, w: f32, h: f32) -> PyResult<Rect> {
    Rect::new(x, y, w, h).map_err(PyValueError::new_err)
}

/// Whether a box is smaller than a pixel and in the first one, as are boxes from 0 to 1.
#[inline]
fn is_normalised([x, y, w, h]: [f32; 4]) -> bool {
    w.min(h) < 1.0 && w.max(h) <= 1.0 && w.min(h) > 0.0 && x.abs().max(y.abs()) <= 1.0
}

#[cold]
fn normalised_error([x, y, w, h]: [f32; 4]) -> PyErr {
    PyValueError::new_err(format!(
        "boxes are in pixels, but x={x}, y={y}, w={w}, h={h} seems to run from 0 to 1; \
         scale it: multiply x and w by the image's width, and y and h by its height"
    ))
}

/// A new box of a model's.
#[inline]
pub(crate) fn pixel_rect(numbers @ [x, y, w, h]: [f32; 4]) -> PyResult<Rect> {
    if is_normalised(numbers) {
        return Err(normalised_error(numbers));
    }
    checked_rect(x, y, w, h)
}

/// Refuses a model's boxes if they all run from 0 to 1. A stray one among others is let through.
pub(crate) fn check_pixels(boxes: &[[f32; 4]]) -> PyResult<()> {
    // Models overshoot the image a little.
    let are_small = boxes.iter().flatten().all(|number| number.abs() < 2.0);
    let normalised = are_small.then(|| boxes.iter().find(|found| is_normalised(**found)));
    normalised.flatten().map_or(Ok(()), |found| Err(normalised_error(*found)))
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
    Ok(label.into())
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
