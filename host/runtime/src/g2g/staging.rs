//! What a `g2g_*` hook adds to a frame. Labels are ids until the hook is over.

use std::sync::Arc;

use pyml_host::{Analytics, Classification, Detection, Geometry, Rect};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyString;
use smol_str::{SmolStr, ToSmolStr};

use crate::findings::{checked_label, picture_size};

pub(super) enum Record {
    Object { label: u32, rect: Rect, score: f32, track: Option<u64> },
    Classification { label: u32, score: f32 },
    Track(u64),
}

/// The names that one call's label ids count into.
#[derive(Default)]
pub(super) struct Labels(pub(super) Vec<Py<PyString>>);

impl Labels {
    /// The input of a batch that a label is for, and its name. An id with no
    /// name stands for itself.
    fn resolve(&self, py: Python, id: u32) -> PyResult<(usize, SmolStr)> {
        let Some(name) = self.0.get(id as usize) else {
            return Ok((0, id.to_smolstr()));
        };
        let name = name.to_str(py)?;
        let routed = name.strip_prefix("stream_").and_then(|rest| rest.split_once('_'));
        let (stream, name) = routed
            .and_then(|(stream, name)| Some((stream.parse().ok()?, name)))
            .unwrap_or((0, name));
        Ok((stream, checked_label(name)?))
    }
}

#[derive(Default)]
pub(super) struct Staging {
    /// A record's handle is its index.
    records: Vec<Record>,
    pub(super) labels: Option<Labels>,
    pub(super) upstream_tracks: Vec<(usize, u64)>,
    pub(super) blobs: Vec<(SmolStr, Arc<[u8]>)>,
}

impl Staging {
    pub(super) fn add(&mut self, record: Record) -> usize {
        self.records.push(record);
        self.records.len() - 1
    }

    pub(super) fn relate(&mut self, from: i64, to: i64) -> PyResult<()> {
        let index = |handle: i64| {
            let index = usize::try_from(handle).ok().filter(|index| *index < self.records.len());
            index.ok_or_else(|| {
                PyValueError::new_err(format!(
                    "cannot relate {handle}: it is the handle of no record of this frame"
                ))
            })
        };
        let (from, to) = (index(from)?, index(to)?);
        for (object, tracking) in [(from, to), (to, from)] {
            if let Record::Track(id) = self.records[tracking]
                && let Record::Object { track, .. } = &mut self.records[object]
            {
                *track = Some(id);
            }
        }
        Ok(())
    }

    /// Adds the first input's results to what its frame arrived with.
    pub(super) fn apply(
        self,
        py: Python,
        upstream: Option<Arc<Analytics>>,
        geometry: Option<Geometry>,
    ) -> PyResult<Option<Arc<Analytics>>> {
        if self.records.is_empty() && self.upstream_tracks.is_empty() && self.blobs.is_empty() {
            return Ok(upstream);
        }
        let mut analytics = upstream.map(Arc::unwrap_or_clone).unwrap_or_default();
        analytics.geometry = geometry;
        analytics.blobs.extend(self.blobs);
        for (object, id) in self.upstream_tracks {
            analytics.detections[object].track_id = Some(id);
        }

        let labels = self.labels.unwrap_or_default();
        // The latest id, the input that it is for, and its name.
        let mut last = (None, 0, SmolStr::default());
        analytics.detections.reserve(self.records.len());
        for record in &self.records {
            let (Record::Object { label: id, .. } | Record::Classification { label: id, .. }) =
                *record
            else {
                continue;
            };
            if last.0 != Some(id) {
                let (stream, name) = labels.resolve(py, id)?;
                last = (Some(id), stream, name);
            }
            let (_, 0, label) = &last else { continue };
            match *record {
                Record::Object { rect, score, track, .. } => {
                    if let Some(rect) = rect.clipped(picture_size(geometry)?) {
                        let found = Detection::new(label.clone(), rect, score);
                        analytics.detections.push(Detection { track_id: track, ..found });
                    }
                }
                Record::Classification { score, .. } => {
                    analytics.classifications.push(Classification { label: label.clone(), score });
                }
                Record::Track(_) => {}
            }
        }
        Ok((!analytics.is_empty()).then(|| Arc::new(analytics)))
    }
}
