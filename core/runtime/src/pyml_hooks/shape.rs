//! Checks the arguments of `frame.add_shape`.

use pyml_media::Drawing;
use pyml_media::limits::SHAPE_POINTS;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::arrays::rows;
use crate::hooks::validate::checked_label;

pub(super) fn checked(
    points: &Bound<PyAny>,
    is_closed: bool,
    text: Option<&str>,
    color: Option<&Bound<PyAny>>,
) -> PyResult<Drawing> {
    let (shape, numbers) = rows(points, 2, SHAPE_POINTS)?;
    // OpenCV's contours are N × 1 × 2.
    if !matches!(shape[..], [2] | [(1..), 2] | [(1..), 1, 2])
        || !numbers.iter().all(|it| it.is_finite())
    {
        return Err(PyValueError::new_err(format!(
            "a shape's points must be one or more pairs of finite numbers, x and y, not an array of {shape:?}"
        )));
    }
    Ok(Drawing {
        points: numbers.as_chunks().0.into(),
        is_closed,
        text: text.filter(|text| !text.is_empty()).map(checked_label).transpose()?,
        color: color.map(rgb).transpose()?,
    })
}

fn rgb(color: &Bound<PyAny>) -> PyResult<[u8; 3]> {
    let channels = match color.extract::<&str>() {
        Ok(text) => text
            .strip_prefix('#')
            .filter(|digits| digits.len() == 6 && digits.bytes().all(|it| it.is_ascii_hexdigit()))
            .and_then(|digits| u32::from_str_radix(digits, 16).ok())
            .and_then(|number| number.to_be_bytes()[1..].try_into().ok()),
        Err(_) => color.extract().ok(),
    };
    channels.ok_or_else(|| {
        PyValueError::new_err(format!(
            "a color is red, green and blue as whole numbers from 0 to 255, or \"#rrggbb\", not {color:?}"
        ))
    })
}
