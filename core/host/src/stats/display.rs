//! What `--stats` shows: a live line on a terminal, and a table of where the time went.

use std::fmt::Write as _;
use std::io::{IsTerminal, Write, stderr};
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::streams::StreamCounts;
use crate::Stats;

/// The GStreamer tracer that fills the table.
pub const TRACER: &str = "pymlstats";

const INTERVAL: Duration = Duration::from_millis(500);
const CLEAR_LINE: &str = "\r\x1b[K";

static TABLE: OnceLock<Mutex<Table>> = OnceLock::new();

#[derive(Default)]
struct Table {
    rows: Vec<Row>,
    /// From the first work to the latest.
    span: Option<(Instant, Instant)>,
    is_closed: bool,
}

#[derive(Default)]
struct Row {
    name: String,
    /// For a hosted element, these stand in for the backend's own measure.
    hooks: Option<Arc<Stats>>,
    work: Work,
    /// As of the last live line.
    shown: Work,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Work {
    pub frames: u64,
    pub time: Duration,
}

impl Work {
    fn milliseconds_a_frame(self) -> f64 {
        self.time.as_secs_f64() * 1e3 / self.frames.max(1) as f64
    }
}

impl Row {
    fn work(&self) -> Work {
        self.hooks.as_ref().map_or(self.work, |hooks| hooks.work())
    }
}

impl Table {
    fn row(&mut self, name: &str) -> &mut Row {
        let place = self.rows.iter().position(|row| row.name == name).unwrap_or_else(|| {
            self.rows.push(Row { name: name.into(), ..Row::default() });
            self.rows.len() - 1
        });
        &mut self.rows[place]
    }

    /// The busiest elements of the last interval come first, since a terminal cuts the rest off.
    fn line(&mut self) -> String {
        let mut recent = Vec::new();
        for row in &mut self.rows {
            let (now, before) = (row.work(), row.shown);
            let frames = now.frames.saturating_sub(before.frames);
            recent.push((&row.name, Work { frames, time: now.time.saturating_sub(before.time) }));
            row.shown = now;
        }
        recent.sort_by_key(|(_, work)| std::cmp::Reverse(work.time));
        let part = |(name, work): (&String, Work)| {
            let rate = work.frames as f64 / INTERVAL.as_secs_f64();
            format!("{name} {rate:.0}/s {:.2} ms", work.milliseconds_a_frame())
        };
        recent.into_iter().map(part).collect::<Vec<_>>().join(" | ")
    }

    fn summary(&mut self) -> Result<String, std::fmt::Error> {
        let run = self.span.map_or(0.0, |(first, latest)| (latest - first).as_secs_f64());
        self.rows.retain(|row| row.hooks.is_some() || row.work.frames > 0);
        self.rows.sort_by_key(|row| std::cmp::Reverse(row.work().time));
        let width = self.rows.iter().map(|row| row.name.len()).fold("element".len(), usize::max);
        let mut text = format!("Where the time went, in a run of {run:.2} s:\n");
        writeln!(
            text,
            "{:width$}    frames   seconds  of run  ms a frame    p99 ms   drops  copies",
            "element"
        )?;
        for row in &self.rows {
            let (work, name) = (row.work(), &row.name);
            let (frames, seconds) = (work.frames, work.time.as_secs_f64());
            let (share, each) = (100.0 * seconds / run.max(1e-3), work.milliseconds_a_frame());
            write!(text, "{name:width$} {frames:9} {seconds:9.3} {share:6.0}% {each:11.3}")?;
            if let Some(hooks) = &row.hooks {
                let slow = hooks.percentile(99) as f64 / 1e6;
                write!(text, " {slow:9.3} {:7} {:7}", hooks.drops(), hooks.copies())?;
            }
            text.push('\n');
        }
        let hosted = self.rows.iter().filter_map(|row| Some((&row.name, row.hooks.as_ref()?)));
        let streams =
            hosted.flat_map(|(name, it)| it.streams.all().into_iter().map(move |it| (name, it)));
        for (line, (name, (stream, counts))) in streams.enumerate() {
            if line == 0 {
                writeln!(
                    text,
                    "\n{:width$}  stream    frames   drops  delay ms  at most",
                    "element"
                )?;
            }
            let StreamCounts { frames, drops, longest_delay, .. } = counts;
            let [mean, most] = [counts.mean_delay(), longest_delay].map(|time| time as f64 / 1e6);
            writeln!(text, "{name:width$} {stream:7} {frames:9} {drops:7} {mean:9.1} {most:8.1}")?;
        }
        Ok(text)
    }
}

fn print(text: &str) {
    // The run is worth more than its figures.
    let _ = stderr().write_all(text.as_bytes());
}

/// From now on the figures are kept, and their table is printed when the process exits.
pub fn open() {
    extern "C" fn close() {
        let Some(mut table) = TABLE.get().map(Mutex::lock) else { return };
        table.is_closed = true;
        print(if stderr().is_terminal() { CLEAR_LINE } else { "" });
        if table.span.is_some() {
            print(&table.summary().unwrap_or_default());
        }
    }
    if TABLE.set(Mutex::default()).is_err() {
        return;
    }
    // SAFETY: `close` takes no arguments, and this library stays loaded.
    unsafe { libc::atexit(close) };
    if stderr().is_terminal() {
        thread::spawn(|| {
            while let Some(mut table) =
                TABLE.get().map(Mutex::lock).filter(|table| !table.is_closed)
            {
                // The codes keep a long line from wrapping.
                print(&format!("{CLEAR_LINE}\x1b[?7l{}\x1b[?7h\r", table.line()));
                drop(table);
                thread::sleep(INTERVAL);
            }
        });
    }
}

/// Says that an element is hosted, so that its row is of its hooks.
pub fn add_hosted(element: &str, hooks: &Arc<Stats>) {
    if let Some(table) = TABLE.get() {
        table.lock().row(element).hooks = Some(hooks.clone());
    }
}

/// Changes what the backend has measured of an element.
pub fn measure(element: &str, change: impl FnOnce(&mut Work)) {
    if let Some(table) = TABLE.get() {
        let (mut table, now) = (table.lock(), Instant::now());
        table.span.get_or_insert((now, now)).1 = now;
        change(&mut table.row(element).work);
    }
}
