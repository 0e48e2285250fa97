//! One stream's counts, and what its frames and the application are told of them.

use std::sync::Arc;

use glam::Vec2;
use pyml_catalogue::Value;
use pyml_host::log;
use pyml_media::{Analytics, Attribute, Detection, Drawing, Frame, Result, StreamClock, error};
use serde_json::{Map, json};
use smol_str::format_smolstr;

use super::counter::{Counter, Event, Footing, Passage, Time, track_of};
use super::parse::{Outline, Zone};
use crate::companion::{Context, seconds};

/// The name of the frame's blob, and of a box's attribute.
const BLOB: &str = "zones";
/// After so many frames with boxes, none of which had a track, there is a warning.
const UNTRACKED_FRAMES: u32 = 50;

pub(super) struct Stream {
    muxed: Option<usize>,
    zones: Vec<Zone>,
    /// For each zone: in and out for a line, and the tracks inside for a polygon.
    counts: Vec<[u64; 2]>,
    counter: Counter,
    clock: StreamClock,
    /// Of the first frame, which the zones are in pixels of.
    size: Option<Vec2>,
    /// `None` once a box has had a track.
    untracked_frames: Option<u32>,
    report: Option<Report>,
}

/// What every frame gets, until a count or the size changes.
struct Report {
    counts: Vec<[u64; 2]>,
    scale: Vec2,
    blob: Arc<[u8]>,
    shapes: Vec<Drawing>,
}

fn zones_of(found: &Detection) -> impl Iterator<Item = &str> {
    let names = match found.attributes.get(BLOB) {
        Some(Attribute::Text(names)) => names.as_str(),
        _ => "",
    };
    names.split(',').filter(|name| !name.is_empty())
}

/// Whether a box is in the polygon of this name, or has just crossed the line.
pub(crate) fn is_in_zone(found: &Detection, name: &str) -> bool {
    zones_of(found).any(|own| own == name)
}

/// The names of the zones that a frame has been through.
pub(crate) fn names_on(analytics: &Analytics) -> Vec<String> {
    let counts = analytics.blobs.get(BLOB).and_then(|blob| serde_json::from_slice(blob).ok());
    counts.into_iter().flat_map(Map::into_iter).map(|(name, _)| name).collect()
}

fn corners(zone: &Zone) -> Vec<Vec2> {
    match &zone.outline {
        Outline::Line(line) => vec![line.from, line.to],
        Outline::Polygon(polygon) => polygon.corners.clone(),
    }
}

impl Stream {
    pub(super) fn new(muxed: Option<usize>) -> Self {
        let (zones, counts, counter, clock, size, report) = Default::default();
        Self { muxed, zones, counts, counter, clock, size, untracked_frames: Some(0), report }
    }

    /// A line that keeps its name keeps its counts.
    pub(super) fn set_zones(&mut self, context: &Context, all: &[Zone], index: usize) {
        self.end_tracks(context);
        let zones =
            Vec::from_iter(all.iter().filter(|it| it.stream.is_none_or(|it| it == index)).cloned());
        let is_line = |zone: &Zone| matches!(zone.outline, Outline::Line(_));
        let kept =
            |new: &Zone| self.zones.iter().position(|old| old.name == new.name && is_line(old));
        self.counts =
            zones.iter().map(|new| kept(new).map_or([0; 2], |old| self.counts[old])).collect();
        (self.zones, self.report, self.size) = (zones, None, None);
    }

    pub(super) fn end_tracks(&mut self, context: &Context) {
        self.counter.expire(None);
        self.post_events(context);
    }

    pub(super) fn process(&mut self, context: &Context, frame: &mut Frame) -> Result<()> {
        let geometry = frame.format.geometry().ok_or_else(|| error!(Caps, "zones are on video"))?;
        let pixels = Vec2::new(geometry.size.width as f32, geometry.size.height as f32);
        let size = self.size.unwrap_or_else(|| self.take_size(context, pixels));
        let tick = self.clock.tick(frame.timing, frame.segment, frame.format);
        if tick.restarts {
            self.end_tracks(context);
        }
        let stream_time = frame.stream_time();
        let analytics = Analytics::edit(&mut frame.analytics, Some(geometry));
        let now = Time { clock: tick.now, stream_time };
        // On a frame that `only-on` has passed over, all is as it was.
        if analytics.boxes()?.is_empty() && analytics.is_passed_over() {
            self.counter.postpone(tick.step);
        } else {
            self.count(&mut analytics.detections, size / pixels, size, now);
            self.warn_of_missing_tracks(context, &analytics.detections);
        }
        self.post_events(context);
        let Report { blob, shapes, .. } = self.report(pixels / size);
        analytics.shapes.extend_from_slice(shapes);
        let blob = analytics
            .blobs
            .get(BLOB)
            .and_then(|earlier| merged(earlier, blob))
            .unwrap_or_else(|| blob.clone());
        analytics.blobs.insert(BLOB.into(), blob);
        Ok(())
    }

    fn take_size(&mut self, context: &Context, size: Vec2) -> Vec2 {
        for zone in &self.zones {
            let corners = corners(zone);
            let is_beyond = |axis: usize| {
                corners.iter().all(|it| it[axis] >= size[axis])
                    || corners.iter().all(|it| it[axis] <= 0.0)
            };
            if is_beyond(0) || is_beyond(1) {
                context.warn(format!(
                    "the zone {:?} is outside the frame of {} × {}",
                    zone.name, size.x, size.y
                ));
            }
        }
        *self.size.insert(size)
    }

    fn count(&mut self, boxes: &mut [Detection], scale: Vec2, size: Vec2, now: Time) {
        let Self { zones, counts, counter, .. } = self;
        let is_polygon = |index: usize| matches!(zones[index].outline, Outline::Polygon(_));
        (0..zones.len()).filter(|it| is_polygon(*it)).for_each(|index| counts[index] = [0; 2]);
        counter.expire(Some(now.clock));
        for found in boxes {
            let touched = counter.step(zones, found, Footing::of(found, scale, size), now);
            for index in touched.iter().filter(|it| is_polygon(**it) && track_of(found).is_some()) {
                counts[*index][0] += 1;
            }
            // Those of an earlier element stay.
            let others = zones_of(found).filter(|name| zones.iter().all(|zone| zone.name != *name));
            let names =
                Vec::from_iter(others.chain(touched.iter().map(|it| &*zones[*it].name))).join(",");
            match names.is_empty() {
                true => _ = found.attributes.remove(BLOB),
                false => found.attributes.insert(BLOB.into(), Attribute::Text(names.into())),
            }
        }
    }

    fn warn_of_missing_tracks(&mut self, context: &Context, boxes: &[Detection]) {
        let Some(count) = self.untracked_frames.as_mut().filter(|_| !boxes.is_empty()) else {
            return;
        };
        *count += 1;
        let has_track = boxes.iter().any(|found| track_of(found).is_some());
        if !has_track && *count == UNTRACKED_FRAMES {
            context
                .warn("no box has a track, so none is counted; put pyml_track ahead of the zones");
        }
        self.untracked_frames.take_if(|count| has_track || *count == UNTRACKED_FRAMES);
    }

    /// Also counts the crossings among them.
    fn post_events(&mut self, context: &Context) {
        for Event { zone, passage, track, label, stream_time } in self.counter.events.drain(..) {
            let (name, [inward, outward]) = (&self.zones[zone].name, &mut self.counts[zone]);
            log!(context.bus, Debug, "track {track} at {name:?}: {passage:?}");
            *inward += u64::from(passage == Passage::In);
            *outward += u64::from(passage == Passage::Out);
            let (event, dwell) = match passage {
                Passage::In => ("in", None),
                Passage::Out => ("out", None),
                Passage::Entry => ("enter", None),
                Passage::Exit(dwell) => ("exit", Some(dwell)),
            };
            let fields = [
                ("zone", Some(Value::Str(name.to_string()))),
                ("event", Some(Value::Str(event.into()))),
                ("track_id", Some(Value::Int(track as i64))),
                ("label", Some(Value::Str(label.into()))),
                ("stream_time", stream_time.map(seconds)),
                ("dwell", dwell.map(seconds)),
            ];
            context.post("zone", fields, self.muxed);
        }
    }

    /// `scale` takes the zones' pixels to the frame's.
    fn report(&mut self, scale: Vec2) -> &Report {
        self.report.take_if(|report| report.counts != self.counts || report.scale != scale);
        self.report.get_or_insert_with(|| {
            let (mut entries, mut shapes) = (Vec::new(), Vec::new());
            for (zone, [first, second]) in self.zones.iter().zip(&self.counts) {
                let (name, is_closed) = (&zone.name, matches!(zone.outline, Outline::Polygon(_)));
                let (entry, text) = match is_closed {
                    true => (json!({"count": first}), format_smolstr!("{name}: {first}")),
                    false => (
                        json!({"in": first, "out": second}),
                        format_smolstr!("{name}: {first} in, {second} out"),
                    ),
                };
                entries.push(format!("{}:{entry}", json!(name)));
                let points = corners(zone).into_iter().map(|it| (it * scale).into()).collect();
                shapes.push(Drawing { points, is_closed, text: Some(text), color: None });
            }
            let blob = format!("{{{}}}", entries.join(",")).as_bytes().into();
            Report { counts: self.counts.clone(), scale, blob, shapes }
        })
    }
}

/// The counts of an earlier element, with ours.
fn merged(earlier: &[u8], own: &[u8]) -> Option<Arc<[u8]>> {
    let mut all: Map<_, _> = serde_json::from_slice(earlier).ok()?;
    all.extend(serde_json::from_slice::<Map<_, _>>(own).ok()?);
    serde_json::to_vec(&all).ok().map(Into::into)
}
