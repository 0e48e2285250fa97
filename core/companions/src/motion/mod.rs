//! `motion`: marks the frames that have changed, so that a model can pass over the others.

mod difference;

use std::collections::BTreeMap;
use std::sync::Arc;

use pyml_catalogue::Role;
use pyml_host::log;
use pyml_host::runtime::{Disposition, Emitter};
use pyml_host::table::float;
use pyml_media::caps::{CUDA_MEMORY, RAW_VIDEO};
use pyml_media::{Access, Analytics, Format, Frame, PIXEL_FORMATS, Result, StreamClock, error};
use pyml_vision::thumbnail::Thumbnailer;

use crate::companion::{Companion, Context, Definition, Properties, property};

const BLOB: &str = "motion";

pub(crate) const DEFINITION: Definition = Definition {
    stem: "motion",
    class: "Motion",
    doc: "Sets the blob motion on frames that have changed, for only-on=motion",
    role: Role::Transform,
    properties: || {
        vec![
            property(
                "threshold",
                float(0.0001, 0.0, 1.0),
                "The share of the image that must have changed",
            ),
            property(
                "hold",
                float(0.5, 0.0, f64::MAX),
                "Seconds of the stream for which frames are still marked after a change",
            ),
        ]
    },
    input: |_| {
        let formats = Vec::from_iter(PIXEL_FORMATS.iter().map(|pixel| pixel.name)).join(",");
        let taken = |memory| format!("{RAW_VIDEO}{memory},format={{{formats}}}");
        ([String::new(), format!("({CUDA_MEMORY})")].map(taken).join("; "), Access::Read)
    },
    start: |context, _| {
        Ok(Box::new(Motion { context, threshold: 0.0, hold: 0, streams: BTreeMap::new() }))
    },
};

struct Motion {
    context: Context,
    threshold: f64,
    hold: u64,
    streams: BTreeMap<usize, Stream>,
}

/// Lasts until a seek or a change of format.
struct Stream {
    format: Arc<Format>,
    clock: StreamClock,
    thumbnailer: Thumbnailer,
    /// The last frame that changed. Slow movement adds up against it.
    reference: Vec<f32>,
    current: Vec<f32>,
    /// The time of the reference, until the hold is over.
    changed_at: Option<u64>,
}

impl Stream {
    fn new(frame: &Frame) -> Result<Self> {
        let video = frame.format.video().and_then(|it| Some((it.pixel?, it.geometry.size)));
        let (pixel, size) = video
            .filter(|(_, size)| size.width > 0 && size.height > 0)
            .ok_or_else(|| error!(Caps, "cannot look for motion in {}", frame.format.caps))?;
        Ok(Self {
            format: frame.format.clone(),
            clock: StreamClock::default(),
            thumbnailer: Thumbnailer::new(pixel, size),
            reference: Vec::new(),
            current: Vec::new(),
            changed_at: None,
        })
    }

    /// All of the first frame has changed.
    fn changed_share(&mut self, frame: &Frame) -> Result<f64> {
        // SAFETY: the frame is mapped, and has the layout that the thumbnailer was made for.
        unsafe { self.thumbnailer.fill(&frame.buffer.map(false)?, &mut self.current) }?;
        let grid = self.thumbnailer.size();
        Ok(match self.reference.is_empty() {
            true => 1.0,
            false => difference::changed_share(&self.reference, &self.current, grid),
        })
    }
}

impl Companion for Motion {
    fn configure(&mut self, properties: &Properties) {
        (self.threshold, self.hold) = (properties.number("threshold"), properties.duration("hold"));
    }

    fn process(
        &mut self,
        frame: &mut Frame,
        _: Option<usize>,
        _: &mut dyn Emitter,
    ) -> Result<Disposition> {
        let Self { context, threshold, hold, streams } = self;
        if !streams
            .get(&frame.stream)
            .is_some_and(|stream| frame.format.has_same_layout(&stream.format))
        {
            let stream = Stream::new(frame)?;
            let (number, grid) = (frame.stream, stream.thumbnailer.size());
            log!(context.bus, Debug, "stream {number} starts anew, with a grid of {grid:?}");
            streams.insert(number, stream);
        }
        let stream = streams.get_mut(&frame.stream).expect("it is there by now");
        let tick = stream.clock.tick(frame.timing, frame.segment, frame.format);
        if tick.restarts {
            stream.reference.clear();
        }
        let share = stream.changed_share(frame)?;
        let has_changed = share > 0.0 && share >= *threshold;
        if has_changed {
            std::mem::swap(&mut stream.reference, &mut stream.current);
            stream.changed_at = Some(tick.now);
        }
        stream.changed_at.take_if(|at| tick.now - *at >= *hold);
        let is_marked = has_changed || stream.changed_at.is_some();
        log!(context.bus, Frame, "{share:.5} of the image has changed; marked: {is_marked}");
        if is_marked {
            let blob = format!(r#"{{"changed":{share:.5}}}"#).into_bytes();
            let analytics = Analytics::edit(&mut frame.analytics, frame.format.geometry());
            analytics.blobs.insert(BLOB.into(), blob.into());
        } else if let Some(stale) =
            frame.analytics.as_mut().filter(|it| it.blobs.contains_key(BLOB))
        {
            Arc::make_mut(stale).blobs.remove(BLOB);
        }
        Ok(Disposition::Forward)
    }

    fn end_stream(&mut self, stream: usize) -> Result<()> {
        self.streams.remove(&stream);
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        self.streams.clear();
        Ok(())
    }
}
