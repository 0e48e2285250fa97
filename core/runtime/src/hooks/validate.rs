//! Validates the detections, labels and blobs that a class adds, in either convention.

use std::sync::Arc;

use pyml_media::{Geometry, Rect, Size, limits};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyInt, PyMemoryView};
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
