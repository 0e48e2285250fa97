//! `overlay`: draws on each frame what has been found in it.

mod annotations;
mod render;
mod scene;
mod trails;

use std::collections::BTreeMap;

use pyml_catalogue::Role;
use pyml_host::log;
use pyml_host::runtime::{Disposition, Emitter};
use pyml_host::table::{flag, text};
use pyml_media::{Access, Analytics, Frame, Geometry, Result, Segment, error};

use self::annotations::Annotations;
use self::scene::Scene;
use self::trails::Trails;
use crate::companion::{Companion, Context, Definition, Properties, io_error, property};
use crate::paint::{FramePainter, drawable_caps};

/// ModelPipe's, of which the first is its default.
const RENDERERS: [&str; 2] = ["cairo", "skia"];

pub(crate) const DEFINITION: Definition = Definition {
    stem: "overlay",
    class: "Overlay",
    doc: "Draws boxes, labels, tracks, keypoints, masks and shapes on video",
    role: Role::Transform,
    properties: || {
        vec![
            property("tracking", flag(true), "Draw the id and the trail of each track"),
            property(
                "meta_path",
                text(None),
                "JSON file of objects to draw on the frames that carry none",
            ),
            property("renderer", text(Some(RENDERERS[0])), "cairo or skia, which are drawn alike"),
        ]
    },
    input: |_| (drawable_caps(), Access::Write),
    start,
};

struct Overlay {
    context: Context,
    tracking: bool,
    annotations: Option<Annotations>,
    streams: BTreeMap<usize, Stream>,
}

#[derive(Default)]
struct Stream {
    painter: FramePainter,
    geometry: Option<Geometry>,
    segment: Option<Segment>,
    frames_in_segment: u64,
    trails: Trails,
}

fn start(context: Context, properties: &Properties) -> Result<Box<dyn Companion>> {
    let renderer = properties.text("renderer").unwrap_or_default();
    if !RENDERERS.iter().any(|known| known.eq_ignore_ascii_case(renderer)) {
        return Err(error!(Property, "renderer is {}, not {renderer:?}", RENDERERS.join(" or ")));
    }
    let path = properties.text("meta_path");
    log!(context.bus, Debug, "starting, with meta-path {path:?}");
    let annotations = path.map(|path| annotations::read(path.as_ref())).transpose();
    let annotations = annotations.map_err(io_error)?;
    Ok(Box::new(Overlay { context, tracking: true, annotations, streams: BTreeMap::new() }))
}

/// A frame's number in its stream. It is counted from the start, and worked out after a seek.
fn frame_index(context: &Context, frame: &Frame, counted: u64) -> Option<u64> {
    if frame.segment.time <= 0 && frame.segment.rate > 0.0 {
        return Some(counted);
    }
    let framerate = frame.format.video()?.framerate;
    if framerate.is_none() && counted == 0 {
        context.warn("meta-path is not drawn after a seek in video with no steady frame rate");
    }
    let (frames, seconds) = framerate?;
    let time = frame.stream_time()? as f64 / 1e9;
    Some((time * f64::from(frames) / f64::from(seconds)).round() as u64)
}

impl Companion for Overlay {
    fn configure(&mut self, properties: &Properties) {
        self.tracking = properties.flag("tracking");
    }

    fn process(
        &mut self,
        frame: &mut Frame,
        _: Option<usize>,
        _: &mut dyn Emitter,
    ) -> Result<Disposition> {
        let Self { context, tracking, annotations, streams } = self;
        let Stream { painter, geometry, segment, frames_in_segment, trails } =
            streams.entry(frame.stream).or_default();
        let now = frame.format.geometry().ok_or_else(|| error!(Caps, "the overlay takes video"))?;
        if !segment.replace(frame.segment).is_some_and(|last| frame.segment.continues(&last)) {
            *frames_in_segment = 0;
        }
        if geometry.replace(now) != Some(now) || *frames_in_segment == 0 || !*tracking {
            trails.clear();
        }
        frame.analytics.as_deref().map(Analytics::boxes).transpose()?;
        let has_findings =
            |found: &&Analytics| !found.detections.is_empty() || !found.classifications.is_empty();
        let found = frame.analytics.as_deref().filter(has_findings).or_else(|| {
            annotations.as_ref()?.get(&frame_index(context, frame, *frames_in_segment)?)
        });
        *frames_in_segment += 1;
        let mut scene =
            found.map(|found| Scene::new(found, now.size, *tracking)).unwrap_or_default();
        scene.shapes = frame.analytics.as_ref().map_or(&[], |analytics| &analytics.shapes);
        trails.advance(&scene.objects, now.size);
        log!(context.bus, Frame, "{} objects to draw", scene.objects.len());
        if !scene.is_empty() || !trails.is_empty() {
            painter.paint(context, frame, |canvas| render::frame(canvas, &scene, trails))?;
        }
        Ok(Disposition::Forward)
    }

    fn end_stream(&mut self, stream: usize) -> Result<()> {
        self.streams.remove(&stream);
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        self.streams.values_mut().for_each(|stream| stream.segment = None);
        Ok(())
    }
}
