//! Many boxes at once: from a model's arrays, and back to arrays.

use numpy::{PyArray1, PyArrayMethods};
use pyml_media::limits::{BOXES, Tally};
use pyml_media::{Detection, Rect};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyString;
use smol_str::SmolStr;

use super::arrays::rows;
use crate::hooks::validate::{
    check_pixels, checked_label, checked_rect, checked_score, label_text, to_xywh, track_id, within,
};
use crate::memory::layout;

/// The boxes for the arguments of `add_detections`.
pub(super) fn from_arrays(
    labels: &Bound<PyAny>,
    boxes: &Bound<PyAny>,
    scores: Option<&Bound<PyAny>>,
    track_ids: Option<&Bound<PyAny>>,
    format: &str,
) -> PyResult<Vec<Detection>> {
    let (shape, mut numbers) = rows(boxes, 4, BOXES)?;
    let ([count, 4] | [count @ 0]) = shape[..] else {
        return Err(PyValueError::new_err(format!(
            "boxes must be N × 4, of {}, not of shape {shape:?}",
            if format == "xywh" { "x, y, w and h" } else { format }
        )));
    };
    let (given, boxes) = (boxes, numbers.as_chunks_mut().0);
    to_xywh(format, boxes)?;
    check_pixels(boxes, given)?;
    let scores = scores
        .map_or(Ok(vec![1.0; count]), |scores| rows(scores, 1, BOXES).map(|(_, scores)| scores))?;
    let runs = label_runs(labels, count)?;
    let labelled: usize = runs.iter().map(|(_, len)| len).sum();
    if labelled != count || scores.len() != count {
        return Err(PyValueError::new_err(format!(
            "{count} boxes need as many labels and scores, not {labelled} and {}",
            scores.len()
        )));
    }
    let mut found = Vec::with_capacity(count);
    let mut rows = boxes.iter().zip(scores);
    for (label, len) in runs {
        for ([x, y, w, h], score) in rows.by_ref().take(len) {
            let (rect, score) = (checked_rect(*x, *y, *w, *h)?, checked_score(score)?);
            found.push(Detection::new(label.clone(), rect, score));
        }
    }
    track_ids.map_or(Ok(()), |track_ids| set_tracks(&mut found, track_ids)).map(|()| found)
}

fn set_tracks(found: &mut [Detection], track_ids: &Bound<PyAny>) -> PyResult<()> {
    let listed = track_ids.getattr_opt("tolist")?.map(|tolist| tolist.call0()).transpose()?;
    // They may never end.
    let ids = listed.as_ref().unwrap_or(track_ids).try_iter()?.take(BOXES.most + 1);
    let ids = ids.map(|id| track_id(&id?)).collect::<PyResult<Vec<_>>>()?;
    if ids.len() != found.len() {
        return Err(PyValueError::new_err(format!(
            "{} boxes need as many track ids, not {}; a box with no track has -1 or None",
            found.len(),
            ids.len()
        )));
    }
    for (found, id) in found.iter_mut().zip(ids) {
        found.track_id = id;
    }
    Ok(())
}

/// Each label, and how many boxes in a row have it. One label stands for all `count`.
fn label_runs(labels: &Bound<PyAny>, count: usize) -> PyResult<Vec<(SmolStr, usize)>> {
    let Some(each) = labels.try_iter().ok().filter(|_| !labels.is_instance_of::<PyString>()) else {
        return Ok(vec![(checked_label(label_text(labels)?)?, count)]);
    };
    let mut runs: Vec<(_, usize)> = Vec::new();
    let (mut last, mut tally) = (None, Tally::default());
    // They may never end.
    for label in each.take(BOXES.most + 1) {
        let label = label?;
        match runs.last_mut() {
            Some((_, len)) if last.as_ref().is_some_and(|last| label.is(last)) => *len += 1,
            _ => {
                let text = label_text(&label)?;
                within(tally.label(text))?;
                runs.push((checked_label(text)?, 1));
            }
        }
        last = Some(label);
    }
    Ok(runs)
}

/// A `pyml.DetectionArrays`.
pub(super) fn to_arrays<'py>(py: Python<'py>, found: &[Detection]) -> PyResult<Bound<'py, PyAny>> {
    let numpy = layout::numpy(py)?;
    let corners = |Rect { x, y, w, h }| [x, y, x + w, y + h];
    let xyxy = PyArray1::from_iter(py, found.iter().flat_map(|found| corners(found.rect)));
    let scores = PyArray1::from_iter(py, found.iter().map(|found| found.score));
    let labels: Vec<_> = found.iter().map(|found| found.label.as_str()).collect();
    let ids: Vec<_> = found.iter().map(|found| found.track_id.map_or(-1, i128::from)).collect();
    let id_type = if ids.iter().all(|id| i64::try_from(*id).is_ok()) { "int64" } else { "object" };
    let fields = (
        xyxy.reshape([found.len(), 4])?,
        scores,
        numpy.call_method1("array", (labels, "str"))?,
        numpy.call_method1("array", (ids, id_type))?,
    );
    py.import("pyml._element")?.call_method1("DetectionArrays", fields)
}
