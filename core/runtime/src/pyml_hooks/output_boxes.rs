//! Decides where the boxes are in an image that a hook returned.

use std::sync::Arc;

use pyml_media::limits::{BOXES, Tally};
use pyml_media::{Analytics, Geometry, Placement, Size};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;

use super::detection::Detection;
use crate::hooks::validate::{frame_size, within};

/// What a `pyml.Output` says of its boxes.
#[derive(Clone, Default)]
pub(super) enum OutputBoxes {
    /// They are the frame's, where it is plain what became of those.
    #[default]
    Inferred,
    /// They are the frame's, even on a new image of another shape.
    Scaled,
    /// In the output's own pixels.
    Given(Arc<[pyml_media::Detection]>),
}

impl OutputBoxes {
    /// The detections are copied, so that a hook may edit them again for its next output.
    pub(super) fn new<'py>(
        detections: Option<&Bound<'py, PyAny>>,
        scale_boxes: bool,
    ) -> PyResult<Self> {
        let Some(detections) = detections else {
            return Ok(if scale_boxes { Self::Scaled } else { Self::Inferred });
        };
        if scale_boxes {
            return Err(PyValueError::new_err(
                "detections= are in the output's own pixels, so they cannot go with scale_boxes=True",
            ));
        }
        let cast = |item: PyResult<Bound<'py, PyAny>>| {
            let item = item?;
            let stray = |_| {
                PyTypeError::new_err(format!(
                    "detections= takes pyml.Detection objects, not {item:?}"
                ))
            };
            item.cast::<Detection>().cloned().map_err(stray)
        };
        // They may never end.
        let objects = detections.try_iter()?.take(BOXES.most + 1).map(cast);
        let found = Detection::read_all(&objects.collect::<PyResult<Vec<_>>>()?)?;
        within(Tally::default().detections(&found))?;
        Ok(Self::Given(found.into()))
    }

    /// Takes a frame's `analytics` to an output, which has a `size` if it is an image, and a
    /// `placement` if that is a view of the frame. `were_moved` says whether the hook moved boxes.
    pub(super) fn apply(
        self,
        analytics: &mut Option<Arc<Analytics>>,
        size: Option<Size>,
        placement: Option<Placement>,
        were_moved: impl FnOnce(&Analytics) -> bool,
    ) -> PyResult<()> {
        if let Self::Given(found) = self {
            let geometry = size.map(|size| Geometry { size, pixel_aspect: 1.0 });
            let clipped =
                found.iter().map(|found| Ok(found.clone().clipped(frame_size(geometry)?)));
            let detections = clipped.filter_map(Result::transpose).collect::<PyResult<_>>()?;
            let rest = analytics.take().map(Arc::unwrap_or_clone).unwrap_or_default();
            let given = Analytics { geometry, detections, lost_at: None, ..rest };
            *analytics = (!given.is_empty()).then(|| given.into());
            return Ok(());
        }
        let boxed = analytics.as_mut().filter(|analytics| !analytics.detections.is_empty());
        let Some((analytics, size)) = boxed.zip(size) else { return Ok(()) };
        let Some(from) = analytics.geometry else { return Ok(()) };
        let to = Geometry { size, ..from };
        match placement {
            Some(placement) if size == from.size && placement.only_scales(size, size) => {}
            Some(_) if were_moved(analytics) => {
                return Err(PyValueError::new_err(
                    "the hook moved boxes and returned a slice, mirror or rotation of the frame, which \
                     would move them again. Leave the boxes where they are, or return \
                     pyml.Output(view, detections=...) with boxes in the view's own pixels",
                ));
            }
            Some(placement) => analytics.follow(&placement, to),
            None if matches!(self, Self::Scaled) || from.has_shape_of(to) => {
                analytics.stretch(Some(to));
            }
            None => {
                return Err(PyValueError::new_err(format!(
                    "the frame is {}x{} and has boxes, and a new image of {}x{} does not say where \
                     they go. Return pyml.Output(image, scale_boxes=True) if it is the whole frame \
                     stretched, or pyml.Output(image, detections=...) with boxes in its own pixels",
                    from.size.width, from.size.height, size.width, size.height
                )));
            }
        }
        Ok(())
    }
}
