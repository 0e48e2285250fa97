//! What a `g2g_*` hook adds to a frame. Labels are ids until the hook is over.

use std::sync::Arc;

use pyml_media::limits::Tally;
use pyml_media::{Analytics, Classification, Detection, Frame, Geometry, Rect, blob_name};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyString;
use smol_str::{SmolStr, ToSmolStr};

use super::tracks::Tracks;
use crate::hooks::validate::{checked_label, frame_size, within};

pub(super) enum StagedItem {
    Object { label: u32, rect: Rect, score: f32, track: Option<u64> },
    Classification { label: u32, score: f32 },
    Track(Option<u64>),
}

/// The frame of a batch that a label is for, and its name. An id with no name stands for itself.
fn resolve(py: Python, names: &[Py<PyString>], id: u32) -> PyResult<(usize, SmolStr)> {
    let Some(name) = names.get(id as usize) else { return Ok((0, id.to_smolstr())) };
    let (position, name) = addressed(name.to_str(py)?);
    Ok((position, checked_label(name)?))
}

/// Splits `stream_<i>_<name>`, where `i` is a frame's place in the call, whatever its stream.
fn addressed(name: &str) -> (usize, &str) {
    let parts = name.strip_prefix("stream_").and_then(|rest| rest.split_once('_'));
    parts.and_then(|(position, name)| Some((position.parse().ok()?, name))).unwrap_or((0, name))
}

/// One frame of a call, without its pixels.
#[derive(Clone)]
pub(super) struct FrameMeta {
    pub(super) analytics: Option<Arc<Analytics>>,
    pub(super) geometry: Option<Geometry>,
}

impl FrameMeta {
    pub(super) fn of(frame: &Frame) -> Self {
        Self { analytics: frame.analytics.clone(), geometry: frame.format.geometry() }
    }
}

#[derive(Default)]
pub(super) struct Staging {
    /// A record's handle is its index.
    records: Vec<StagedItem>,
    /// The names that label ids count into.
    pub(super) labels: Option<Vec<Py<PyString>>>,
    pub(super) upstream_tracks: Vec<(usize, Option<u64>)>,
    pub(super) blobs: Vec<(SmolStr, Arc<[u8]>)>,
    /// Stops a hook that adds without end.
    pub(super) added: Tally,
}

impl Staging {
    #[inline]
    pub(super) fn add(&mut self, record: StagedItem) -> PyResult<usize> {
        within(match record {
            StagedItem::Object { .. } => self.added.boxes(1),
            StagedItem::Classification { .. } => self.added.classification(""),
            StagedItem::Track(_) => self.added.track(),
        })?;
        self.records.push(record);
        Ok(self.records.len() - 1)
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
            if let StagedItem::Track(id) = self.records[tracking]
                && let StagedItem::Object { track, .. } = &mut self.records[object]
            {
                *track = id;
            }
        }
        Ok(())
    }

    /// Adds the results to what each frame arrived with. Those that name no frame are the first's.
    pub(super) fn apply(
        mut self,
        py: Python,
        frames: &mut [FrameMeta],
        tracks: &mut Tracks,
    ) -> PyResult<()> {
        if self.records.is_empty() && self.upstream_tracks.is_empty() && self.blobs.is_empty() {
            return Ok(());
        }
        let mut drafts: Vec<_> = frames
            .iter_mut()
            .map(|frame| {
                let upstream = frame.analytics.take().map(Arc::unwrap_or_clone).unwrap_or_default();
                (upstream.detections.len(), Analytics { geometry: frame.geometry, ..upstream })
            })
            .collect();
        for (name, bytes) in self.blobs {
            let (position, name) = addressed(&name);
            if let Some((_, analytics)) = drafts.get_mut(position) {
                analytics.blobs.insert(blob_name(name), bytes);
            }
        }
        let (_, first) = &mut drafts[0];
        for (object, id) in self.upstream_tracks {
            first.detections[object].track_id = id;
        }
        first.detections.reserve(self.records.len() / frames.len());

        let labels = self.labels.unwrap_or_default();
        // The latest id, the frame that it is for, and its name.
        let mut last = (None, 0, SmolStr::default());
        for record in &self.records {
            let (StagedItem::Object { label: id, .. }
            | StagedItem::Classification { label: id, .. }) = *record
            else {
                continue;
            };
            if last.0 != Some(id) {
                let (position, name) = resolve(py, &labels, id)?;
                within(self.added.label(&name))?;
                last = (Some(id), position, name);
            }
            let (_, position, label) = &last;
            let Some((_, analytics)) = drafts.get_mut(*position) else { continue };
            match *record {
                StagedItem::Object { rect, score, track, .. } => {
                    if let Some(rect) = rect.clipped(frame_size(analytics.geometry)?) {
                        let found = Detection::new(label.clone(), rect, score);
                        analytics.detections.push(Detection { track_id: track, ..found });
                    }
                }
                StagedItem::Classification { score, .. } => {
                    analytics.classifications.push(Classification { label: label.clone(), score });
                }
                StagedItem::Track(_) => {}
            }
        }
        for (frame, (arrived, mut analytics)) in frames.iter_mut().zip(drafts) {
            within(Tally::check(&analytics))?;
            let (upstream, added) = analytics.detections.split_at_mut(arrived);
            tracks.complete(upstream, added);
            frame.analytics = (!analytics.is_empty()).then(|| Arc::new(analytics));
        }
        Ok(())
    }
}
