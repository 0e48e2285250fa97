//! `track`: gives each object's box an id and a smooth place, and fills in the frames that lack it.

mod annotate;
mod assignment;
mod fast_objects;
mod filter;
mod matching;
mod noise;
mod stream;
mod track_state;
mod tracker;
mod trajectory;

use std::collections::BTreeMap;
use std::sync::Arc;

use pyml_catalogue::{Role, Value};
use pyml_host::log;
use pyml_host::runtime::{Disposition, Emitter};
use pyml_host::table::float;
use pyml_media::{Access, Analytics, Frame, Result};

use self::stream::Stream;
use self::tracker::{Change, Register, Settings};
use crate::companion::{ANY_VIDEO, Companion, Context, Definition, Properties, property, seconds};

/// The `max-delay` of a file, unless one is given.
const FILE_DELAY: f64 = 1.0;

pub(crate) const DEFINITION: Definition = Definition {
    stem: "track",
    class: "Track",
    doc: "Gives each object's box a track id and a smooth place, and fills in skipped frames",
    role: Role::Transform,
    properties: || {
        vec![
            property(
                "max_delay",
                float(-1.0, -1.0, 10.0),
                "Seconds for which frames are held, to interpolate boxes. Below 0, it is 1 on a file and 0 on a live stream",
            ),
            property(
                "max_age",
                float(2.5, 0.0, 3600.0),
                "Seconds for which the detector may miss an object before its track ends",
            ),
            property(
                "min_score",
                float(0.25, 0.0, f64::MAX),
                "The lowest score that can start a track. A lower one can still continue it",
            ),
        ]
    },
    input: |_| (ANY_VIDEO.into(), Access::None),
    start: |context, _| {
        let settings = Settings { max_delay: -1.0, max_age: 0.0, min_score: 0.0 };
        Ok(Box::new(Track {
            context,
            settings,
            streams: BTreeMap::new(),
            register: Register::default(),
        }))
    },
};

struct Track {
    context: Context,
    /// As they were given.
    settings: Settings,
    streams: BTreeMap<usize, Stream>,
    register: Register,
}

impl Track {
    /// A muxer's batches stay whole, so no file is held beside a live stream.
    fn settings(&self) -> Settings {
        let max_delay = match self.settings.max_delay {
            given @ 0.0.. => given,
            _ if self.streams.is_empty() || self.streams.values().any(|it| it.is_live) => 0.0,
            _ => FILE_DELAY,
        };
        Settings { max_delay, ..self.settings }
    }

    fn post_changes(&mut self, muxed: Option<usize>) {
        for Change { id, label, first, last, has_ended } in self.register.changes.drain(..) {
            let (event, time) = if has_ended { ("end", last) } else { ("start", first) };
            log!(self.context.bus, Debug, "the {event} of track {id}, a {label}");
            let duration =
                first.zip(last).filter(|_| has_ended).map(|(one, other)| one.abs_diff(other));
            let fields = [
                ("event", Some(Value::Str(event.into()))),
                ("track_id", Some(Value::Int(id as i64))),
                ("label", Some(Value::Str(label.into()))),
                ("stream_time", time.map(seconds)),
                ("duration", duration.map(seconds)),
            ];
            self.context.post("track", fields, muxed);
        }
    }

    fn end_tracks(&mut self, index: usize) {
        let Some(stream) = self.streams.get_mut(&index) else { return };
        stream.restart(&mut self.register);
        let muxed = stream.muxed;
        self.post_changes(muxed);
    }
}

impl Companion for Track {
    fn configure(&mut self, properties: &Properties) {
        self.settings = Settings {
            max_delay: properties.number("max_delay"),
            max_age: properties.number("max_age"),
            min_score: properties.number("min_score") as f32,
        };
    }

    fn process(
        &mut self,
        frame: &mut Frame,
        muxed: Option<usize>,
        _: &mut dyn Emitter,
    ) -> Result<Disposition> {
        let stream = self.streams.entry(frame.stream).or_default();
        (stream.is_live, stream.muxed) = (frame.is_live, muxed);
        let settings = self.settings();
        self.streams.entry(frame.stream).or_default().add(frame, &settings, &mut self.register)?;
        self.post_changes(muxed);
        Ok(Disposition::Forward)
    }

    fn hold_time(&self) -> Option<u64> {
        Some((self.settings().max_delay * 1e9).round() as u64)
    }

    fn release(&mut self, stream: usize) -> Option<Arc<Analytics>> {
        let settings = self.settings();
        self.streams.get_mut(&stream)?.release(&settings)
    }

    fn end_stream(&mut self, stream: usize) -> Result<()> {
        self.end_tracks(stream);
        self.streams.remove(&stream);
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        self.finish()?;
        self.streams.values_mut().for_each(Stream::discard_frames);
        Ok(())
    }

    fn finish(&mut self) -> Result<()> {
        Vec::from_iter(self.streams.keys().copied()).into_iter().for_each(|it| self.end_tracks(it));
        Ok(())
    }
}
