use std::sync::atomic::{AtomicBool, Ordering};

use gst::glib;
use gst_base::prelude::*;
use gst_base::subclass::prelude::*;
use gst_video::VideoInfo;
use parking_lot::Mutex;
use pyml_media::{Analytics, Geometry};

use super::annotations::{self, Annotations};
use super::render;
use super::scene::Scene;
use super::trails::Trails;
use crate::elements::companions::base;
use crate::elements::companions::draw::{self, BufferPainter};
use crate::{meta, report};

/// ModelPipe's, of which the first is its default.
const RENDERERS: [&str; 2] = ["cairo", "skia"];

#[derive(Default, glib::Properties)]
#[properties(wrapper_type = Element)]
pub(crate) struct Overlay {
    #[property(get, set, default = true, blurb = "Draw the id and the trail of each track")]
    tracking: AtomicBool,
    #[property(get, set, blurb = "JSON file of objects to draw on the frames that carry none")]
    meta_path: std::sync::Mutex<Option<String>>,
    #[property(get, set, default = "cairo", blurb = "cairo or skia, which are drawn alike")]
    renderer: std::sync::Mutex<String>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    video: Option<Video>,
    annotations: Option<Annotations>,
    trails: Trails,
    frames_in_segment: u64,
}

struct Video {
    painter: BufferPainter,
    geometry: Geometry,
    /// Zero unless the rate is steady.
    framerate: gst::Fraction,
}

impl Overlay {
    fn process(&self, buffer: &mut gst::Buffer) -> Result<(), gst::FlowError> {
        let State { video, annotations, trails, frames_in_segment } = &mut *self.state.lock();
        let video = video.as_mut().ok_or(gst::FlowError::NotNegotiated)?;
        let carried = meta::read(self.obj().sink_pad(), buffer, Some(video.geometry));
        let has_findings =
            |found: &&Analytics| !found.detections.is_empty() || !found.classifications.is_empty();
        let found = carried.as_deref().filter(has_findings).or_else(|| {
            annotations.as_ref()?.get(&self.frame_index(buffer, *frames_in_segment, video)?)
        });
        *frames_in_segment += 1;

        let tracking = self.tracking.load(Ordering::Relaxed);
        let size = video.geometry.size;
        let scene = found.map(|found| Scene::new(found, size, tracking)).unwrap_or_default();
        match tracking {
            true => trails.advance(&scene.objects, size),
            false => trails.clear(),
        }
        gst::log!(CAT, imp = self, "{} objects at {:?}", scene.objects.len(), buffer.pts());
        if scene.is_empty() && trails.is_empty() {
            return Ok(());
        }
        let painted = video
            .painter
            .paint(meta::make_writable(buffer), |canvas| render::frame(canvas, &scene, trails));
        painted.map_err(|cause| report::fail(&*self.obj(), gst::StreamError::Format, cause))
    }

    /// A frame's number in its stream. It is counted from the start, and worked out after a seek.
    fn frame_index(&self, buffer: &gst::Buffer, counted: u64, video: &Video) -> Option<u64> {
        let segment = self.obj().segment().downcast::<gst::ClockTime>().ok();
        let Some(segment) = segment
            .filter(|segment| segment.time() > Some(gst::ClockTime::ZERO) || segment.rate() < 0.0)
        else {
            return Some(counted);
        };
        let (frames, seconds): (i32, i32) = video.framerate.into();
        if frames == 0 && counted == 0 {
            let cause = "meta-path is not drawn after a seek in video with no steady frame rate";
            report::warn(&*self.obj(), gst::StreamError::Format, cause);
        }
        let time = segment.to_stream_time(buffer.pts()?).filter(|_| frames > 0)?;
        Some((time.seconds_f64() * f64::from(frames) / f64::from(seconds)).round() as u64)
    }
}

base::companion! {
    type: Overlay extends gst_base::BaseTransform,
    category: "pymloverlay",
    name: "Analytics overlay",
    class: "Filter/Effect/Video",
    description: "Draws boxes, labels, tracks, keypoints and masks on video",
    pads: base::filter_pads(draw::caps()),
    constructed: base::publish_metas,
}

impl BaseTransformImpl for Overlay {
    base::in_place!(passthrough: false);
    base::refuse_crop_meta!();

    fn start(&self) -> Result<(), gst::ErrorMessage> {
        let renderer = self.obj().renderer();
        if !RENDERERS.iter().any(|known| known.eq_ignore_ascii_case(&renderer)) {
            let cause = format!("renderer is {}, not {renderer:?}", RENDERERS.join(" or "));
            return Err(report::error(gst::LibraryError::Settings, cause));
        }
        let path = self.obj().meta_path().filter(|path| !path.is_empty());
        gst::debug!(CAT, imp = self, "starting, with meta-path {path:?}");
        let annotations = path.map(|path| annotations::read(path.as_ref())).transpose();
        self.state.lock().annotations =
            annotations.map_err(|cause| report::error(gst::ResourceError::Read, cause))?;
        Ok(())
    }

    fn stop(&self) -> Result<(), gst::ErrorMessage> {
        *self.state.lock() = State::default();
        Ok(())
    }

    fn set_caps(&self, caps: &gst::Caps, _: &gst::Caps) -> Result<(), gst::LoggableError> {
        gst::debug!(CAT, imp = self, "caps: {caps}");
        let info = VideoInfo::from_caps(caps)?;
        let geometry = meta::geometry(&info);
        let video = Video { painter: BufferPainter::new(&info), geometry, framerate: info.fps() };
        let mut state = self.state.lock();
        if state.video.replace(video).is_none_or(|old| old.geometry != geometry) {
            state.trails.clear();
        }
        Ok(())
    }

    fn sink_event(&self, event: gst::Event) -> bool {
        if let gst::EventView::Segment(new) = event.view()
            && base::is_break(&*self.obj(), new)
        {
            let mut state = self.state.lock();
            state.trails.clear();
            state.frames_in_segment = 0;
        }
        self.parent_sink_event(event)
    }
}
