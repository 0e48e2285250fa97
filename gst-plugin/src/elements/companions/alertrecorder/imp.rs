use gst::{ClockTime, glib};
use gst_base::prelude::*;
use gst_base::subclass::prelude::*;
use gst_video::VideoInfo;
use parking_lot::Mutex;
use pyml_companions::alerts;

use super::history::{self, Frame};
use super::recording::{Notice, Recording, Settings};
use crate::elements::companions::base;
use crate::{meta, report};

/// For a stream with neither times nor a rate.
const DEFAULT_DURATION: ClockTime = ClockTime::from_mseconds(40);

struct Video {
    info: VideoInfo,
    /// As an encoder gets it: in system memory.
    caps: gst::Caps,
}

struct State {
    recording: Recording,
    video: Option<Video>,
    /// The time of the next frame, if it has none.
    next: ClockTime,
}

#[derive(Default, glib::Properties)]
#[properties(wrapper_type = Element)]
pub(crate) struct AlertRecorder {
    #[property(name = "location", get, set, member = location, type = Option<String>,
        default = "alert-%s.webm",
        blurb = "Each clip's file. %s stands for the local time, and a name that is taken gets a number")]
    #[property(name = "encoder", get, set, member = encoder, type = Option<String>,
        default = "vp8enc deadline=1 ! webmmux",
        blurb = "The encoder and muxer, as in a pipeline line")]
    #[property(name = "seconds-before", get, set, member = seconds_before, type = f64,
        minimum = 0.0, maximum = 600.0, default = 3.0,
        blurb = "How long before its first alert a clip starts")]
    #[property(name = "seconds-after", get, set, member = seconds_after, type = f64,
        minimum = 0.0, maximum = 3600.0, default = 5.0,
        blurb = "How long after its last alert a clip ends")]
    #[property(name = "max-size-bytes", get, set, member = max_size_bytes, type = u64,
        default = 2 << 30,
        blurb = "The most memory that the frames from before an alert may take")]
    settings: std::sync::Mutex<Settings>,
    state: Mutex<Option<State>>,
}

impl AlertRecorder {
    fn running_time(&self, pts: ClockTime) -> Option<ClockTime> {
        self.obj()
            .segment()
            .downcast_ref::<ClockTime>()
            .map_or(Some(pts), |it| it.to_running_time(pts))
    }

    fn record(&self, state: &mut State, buffer: &gst::Buffer) -> Result<(), String> {
        let Some(Video { info, caps }) = &state.video else { return Ok(()) };
        // One that lies outside the segment is never shown.
        let Some(time) = buffer.pts().map_or(Some(state.next), |pts| self.running_time(pts)) else {
            return Ok(());
        };
        let by_rate = || {
            ClockTime::SECOND.mul_div_round(info.fps().denom() as u64, info.fps().numer() as u64)
        };
        let length = buffer.duration().or_else(|| (info.fps().numer() > 0).then(by_rate)?);
        state.next = time.saturating_add(length.unwrap_or(DEFAULT_DURATION));

        let analytics = meta::read(self.obj().sink_pad(), buffer, Some(meta::geometry(info)));
        let has_alert = analytics.is_some_and(|found| found.blobs.contains_key(alerts::BLOB));
        state.recording.add(Frame { time, buffer: history::keep(buffer, info)? }, caps, has_alert)
    }

    /// Runs one step, and posts what came of it with no lock held.
    fn step(&self, step: impl FnOnce(&mut State) -> Result<(), String>) -> Result<(), String> {
        let (outcome, notices) = {
            let mut state = self.state.lock();
            let Some(state) = state.as_mut() else { return Ok(()) };
            let outcome = step(state).inspect_err(|_| state.recording.abandon());
            (outcome, std::mem::take(&mut state.recording.notices))
        };
        notices.into_iter().for_each(|notice| self.post(notice));
        outcome
    }

    fn post(&self, notice: Notice) {
        let element = self.obj();
        match notice {
            Notice::Written(path) => {
                gst::debug!(CAT, imp = self, "finished the clip {}", path.display());
                let name = format!("{}-clip", base::prefix(&*element));
                let fields =
                    gst::Structure::builder(name).field("location", &*path.to_string_lossy());
                let message = gst::message::Element::builder(fields.build()).src(&*element);
                report::post(element.upcast_ref(), message.build());
            }
            Notice::Shortened => {
                let cause = "seconds-before of this video do not fit in max-size-bytes, so clips start later";
                report::warn(&*element, gst::ResourceError::NoSpaceLeft, cause);
            }
        }
    }

    fn fail(&self, cause: String) -> gst::FlowError {
        report::fail(&*self.obj(), gst::ResourceError::Write, cause)
    }

    fn process(&self, buffer: &mut gst::Buffer) -> Result<(), gst::FlowError> {
        self.step(|state| self.record(state, buffer)).map_err(|cause| self.fail(cause))
    }
}

base::companion! {
    type: AlertRecorder extends gst_base::BaseTransform,
    category: "pymlalertrecorder",
    name: "Alert recorder",
    class: "Filter/Analyzer/Video",
    description: "Writes a clip of the seconds around each alert",
    pads: base::filter_pads(
        "video/x-raw; video/x-raw(memory:CUDAMemory)".parse().expect("constant caps")
    ),
    constructed: base::publish_metas,
}

impl BaseTransformImpl for AlertRecorder {
    base::in_place!(passthrough: true);
    base::refuse_crop_meta!();

    fn start(&self) -> Result<(), gst::ErrorMessage> {
        let settings = self.settings.lock().expect("nothing panics with the settings").clone();
        gst::debug!(CAT, imp = self, "starting, with clips at {:?}", settings.location);
        let recording = Recording::new(settings)
            .map_err(|cause| report::error(gst::ResourceError::Settings, cause))?;
        *self.state.lock() = Some(State { recording, video: None, next: ClockTime::ZERO });
        Ok(())
    }

    fn stop(&self) -> Result<(), gst::ErrorMessage> {
        // An error would keep the element from stopping.
        if let Err(cause) = self.step(|state| state.recording.finish()) {
            report::warn(&*self.obj(), gst::ResourceError::Write, cause);
        }
        *self.state.lock() = None;
        Ok(())
    }

    fn set_caps(&self, caps: &gst::Caps, _: &gst::Caps) -> Result<(), gst::LoggableError> {
        gst::debug!(CAT, imp = self, "caps: {caps}");
        let info = VideoInfo::from_caps(caps)?;
        let video = Video { caps: info.to_caps()?, info };
        let changed = self.step(|state| {
            let is_same = state.video.as_ref().is_some_and(|old| old.caps == video.caps);
            state.video = Some(video);
            if is_same { Ok(()) } else { state.recording.split() }
        });
        changed.map_err(|cause| gst::loggable_error!(CAT, "{}", self.fail(cause)))
    }

    fn sink_event(&self, event: gst::Event) -> bool {
        let followed = match event.view() {
            gst::EventView::Gap(gap) => match self.running_time(gap.get().0) {
                Some(time) => self.step(|state| state.recording.pass(time)),
                None => Ok(()),
            },
            gst::EventView::FlushStop(_) => self.step(|state| state.recording.interrupt()),
            // The files are complete when the application hears of the end.
            gst::EventView::Eos(_) => self.step(|state| state.recording.finish()),
            _ => Ok(()),
        };
        if let Err(cause) = followed {
            _ = self.fail(cause);
        }
        self.parent_sink_event(event)
    }
}
