//! `alertrecorder`: writes a clip around each alert, and passes every frame on as it is.
//!
//! `history` holds the seconds before an alert. The backend encodes each `clip` on a thread of
//! its own, into a file that did not exist before (`location`).

mod clip;
mod history;
mod location;
mod recording;

use std::collections::BTreeMap;
use std::sync::Arc;

use pyml_catalogue::Role;
use pyml_host::log;
use pyml_host::runtime::{Disposition, Emitter, StreamEvent};
use pyml_host::table::{float, int, text};
use pyml_media::{Access, Format, Frame, Result, Segment, error};

use self::recording::{Recording, Settings};
use crate::alerts;
use crate::companion::{ClipFrame, Companion, Context, Definition, Properties, io_error, property};

/// For a stream with neither times nor a rate.
const DEFAULT_DURATION: u64 = 40_000_000;

pub(crate) const DEFINITION: Definition = Definition {
    stem: "alertrecorder",
    class: "AlertRecorder",
    doc: "Writes a clip of the seconds around each alert",
    role: Role::Transform,
    properties: || {
        vec![
            property(
                "location",
                text(Some("alert-%s.webm")),
                "Each clip's file. %s stands for the local time, and a name that is taken gets a number",
            ),
            property(
                "encoder",
                text(Some("vp8enc deadline=1 ! webmmux")),
                "The encoder and muxer, as in a pipeline",
            ),
            property(
                "seconds_before",
                float(3.0, 0.0, 600.0),
                "How long before its first alert a clip starts",
            ),
            property(
                "seconds_after",
                float(5.0, 0.0, 3600.0),
                "How long after its last alert a clip ends",
            ),
            property(
                "max_size_bytes",
                int(2 << 30, 0, i64::MAX),
                "The most memory that a stream's frames from before an alert may take",
            ),
        ]
    },
    input: |_| ("video/x-raw; video/x-raw(memory:CUDAMemory)".into(), Access::Read),
    start,
};

struct AlertRecorder {
    settings: Arc<Settings>,
    streams: BTreeMap<usize, Stream>,
}

struct Stream {
    recording: Recording,
    format: Arc<Format>,
    segment: Segment,
    /// The time of the next frame, if it has none.
    next: u64,
}

fn start(context: Context, properties: &Properties) -> Result<Box<dyn Companion>> {
    let [location, encoder] =
        ["location", "encoder"].map(|name| properties.text(name).unwrap_or_default().to_owned());
    log!(context.bus, Debug, "starting, with clips at {location:?}");
    location::check(&location).map_err(io_error)?;
    let refusal = |cause| error!(Property, "the encoder {encoder:?} cannot be used: {cause}");
    context.encoder.check(&encoder).map_err(refusal)?;
    let settings = Arc::new(Settings {
        context,
        location,
        encoder,
        before: properties.duration("seconds_before"),
        after: properties.duration("seconds_after"),
        most_bytes: properties.number("max_size_bytes") as usize,
    });
    Ok(Box::new(AlertRecorder { settings, streams: BTreeMap::new() }))
}

impl Stream {
    /// A clip that fails is dropped, so that it is reported once.
    fn step(&mut self, step: impl FnOnce(&mut Recording) -> Result<(), String>) -> Result<()> {
        step(&mut self.recording).inspect_err(|_| self.recording.abandon()).map_err(io_error)
    }
}

impl AlertRecorder {
    /// Every stream takes the step, even if one fails.
    fn step_all(&mut self, step: fn(&mut Recording) -> Result<(), String>) -> Result<()> {
        let outcomes: Vec<_> = self.streams.values_mut().map(|stream| stream.step(step)).collect();
        outcomes.into_iter().collect()
    }
}

impl Companion for AlertRecorder {
    fn process(
        &mut self,
        frame: &mut Frame,
        muxed: Option<usize>,
        _: &mut dyn Emitter,
    ) -> Result<Disposition> {
        let stream = self.streams.entry(frame.stream).or_insert_with(|| Stream {
            recording: Recording::new(self.settings.clone(), muxed),
            format: frame.format.clone(),
            segment: frame.segment,
            next: 0,
        });
        if stream.format != *frame.format {
            stream.format = frame.format.clone();
            stream.step(Recording::split)?;
        }
        stream.segment = frame.segment;
        let time = frame.timing.pts.map_or(Some(stream.next), |it| frame.segment.running_time(it));
        // A frame that lies outside its segment is never shown.
        let Some(time) = time else { return Ok(Disposition::Forward) };
        let duration = frame.timing.duration;
        let length = duration.filter(|it| *it > 0).or_else(|| frame.format.video()?.time_of(1));
        let length = length.unwrap_or(DEFAULT_DURATION);
        stream.next = time.saturating_add(length);
        let has_alert =
            frame.analytics.as_ref().is_some_and(|it| it.blobs.contains_key(alerts::BLOB));
        let kept = self.settings.context.encoder.keep(frame)?;
        stream.step(|recording| {
            recording.add(ClipFrame { time, duration, kept }, length, has_alert)
        })?;
        Ok(Disposition::Forward)
    }

    fn event(&mut self, event: StreamEvent, _: &mut dyn Emitter) -> Result<()> {
        if let (StreamEvent::Gap(pts), Some(stream)) = (event, self.streams.get_mut(&0))
            && let Some(time) = stream.segment.running_time(pts)
        {
            stream.step(|recording| recording.pass(time))?;
        }
        Ok(())
    }

    fn end_stream(&mut self, stream: usize) -> Result<()> {
        self.streams.remove(&stream).map_or(Ok(()), |mut gone| gone.step(Recording::finish))
    }

    fn flush(&mut self) -> Result<()> {
        self.step_all(Recording::interrupt)
    }

    fn finish(&mut self) -> Result<()> {
        self.step_all(Recording::finish)
    }
}
