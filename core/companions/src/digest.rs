//! `digest`: joins the texts of each window of time into one.

use std::fmt::Write;

use pyml_catalogue::Role;
use pyml_host::log;
use pyml_host::runtime::{Disposition, Emission, Emitter, StreamEvent};
use pyml_host::table::float;
use pyml_media::{Access, Frame, Pad, Result};

use crate::companion::{Companion, Context, Definition, Properties, property, with_text};

pub(crate) const DEFINITION: Definition = Definition {
    stem: "digest",
    class: "Digest",
    doc: "Gathers the texts of a stretch of time into one, each with its time",
    role: Role::Transform,
    properties: || {
        let length = float(60.0, 0.0, f64::MAX);
        vec![property("window_seconds", length, "How much time one digest covers")]
    },
    input: |_| ("text/x-raw".into(), Access::Read),
    start: |context, _| Ok(Box::new(Digest { context, length: 0, window: None })),
};

/// A window closes early at this many bytes, since text with no times would never close it.
const LIMIT: usize = 16 << 20;

struct Window {
    start: u64,
    /// Where its texts end.
    end: u64,
    text: String,
}

struct Digest {
    context: Context,
    length: u64,
    window: Option<Window>,
}

impl Digest {
    /// Emits the open window's digest, if that is over by `now`. With no time, it is over.
    fn close(&mut self, now: Option<u64>, emitter: &mut dyn Emitter) {
        let has_run = |start: u64| now.is_some_and(|now| now >= start.saturating_add(self.length));
        let is_over =
            |it: &mut Window| now.is_none() || has_run(it.start) || it.text.len() >= LIMIT;
        let Some(Window { start, end, text }) = self.window.take_if(is_over) else { return };
        log!(
            self.context.bus,
            Debug,
            "closing the window from {start} ns, with {} bytes",
            text.len()
        );
        // A sink that keeps time would wait out the rest of a window that closed early.
        let covered = (end > start).then(|| self.length.min(end - start));
        // The driver knows if downstream refused it.
        let _ = emitter.emit(Emission {
            origin: None,
            frame: 0,
            pad: Pad::Src,
            data: text.into_bytes().into(),
            size: None,
            pts: Some(Some(start)),
            duration: if has_run(start) { Some(self.length) } else { covered },
            analytics: None,
        });
    }
}

impl Companion for Digest {
    fn configure(&mut self, properties: &Properties) {
        self.length = properties.duration("window_seconds");
    }

    fn process(
        &mut self,
        frame: &mut Frame,
        _: Option<usize>,
        emitter: &mut dyn Emitter,
    ) -> Result<Disposition> {
        let start = frame.timing.pts.unwrap_or(0);
        self.close(Some(start), emitter);
        let seconds = frame.stream_time().unwrap_or(0) as f64 / 1e9;
        let Window { end, text, .. } =
            self.window.get_or_insert(Window { start, end: start, text: String::new() });
        *end = start.saturating_add(frame.timing.duration.unwrap_or(0)).max(*end);
        let separator = if text.is_empty() { "" } else { "\n" };
        with_text(frame, |added| write!(text, "{separator}At {seconds:.1}s: {}", added.trim()))?
            .expect("a string takes any text");
        Ok(Disposition::Consumed)
    }

    fn event(&mut self, event: StreamEvent, emitter: &mut dyn Emitter) -> Result<()> {
        match event {
            StreamEvent::Gap(time) => self.close(Some(time), emitter),
            StreamEvent::SegmentEnd => self.close(None, emitter),
        }
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        self.window = None;
        Ok(())
    }
}
