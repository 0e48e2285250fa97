//! What the doctor found, in the order and the layout in which it is shown.

use std::fmt;

use crate::arguments::Backend;

const MARGIN: usize = 11;

/// The pipelines that a fault stops.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Scope {
    All,
    Backend(Backend),
    /// Only those with a certain element, or started in a certain way.
    Few,
}

#[derive(Default)]
pub(crate) struct Report {
    text: String,
    faults: Vec<Scope>,
}

impl Report {
    pub(super) fn found(&mut self, subject: &str, text: impl AsRef<str>) {
        let indented = text.as_ref().replace('\n', &format!("\n{:MARGIN$}", ""));
        self.text += &format!("{subject:MARGIN$}{indented}\n");
    }

    /// More about the latest subject.
    pub(super) fn note(&mut self, text: impl AsRef<str>) {
        self.found("", text);
    }

    /// A fault of the latest subject, and the shell command that fixes it.
    pub(super) fn fault(&mut self, scope: Scope, what: impl fmt::Display, fix: impl fmt::Display) {
        self.note(format!("fault: {what}\nfix:   {fix}"));
        self.faults.push(scope);
    }

    pub(crate) fn can_run(&self, backend: Backend) -> bool {
        !self.faults.iter().any(|scope| [Scope::All, Scope::Backend(backend)].contains(scope))
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.text)?;
        f.write_str(match (self.can_run(Backend::Gst), self.can_run(Backend::G2g)) {
            (true, true) => "\nPipelines run on GStreamer and on g2g.",
            (true, false) => "\nPipelines run on GStreamer, but not on g2g.",
            (false, true) => "\nPipelines run on g2g, but not on GStreamer.",
            (false, false) => "\nPipelines cannot run.",
        })
    }
}

/// Rebuilds, where pip would otherwise use the wheel that it built before.
pub(super) const REINSTALL: &str =
    "pip install --force-reinstall --no-cache-dir .  # in pyml's source; or meson install";

/// A path or a name, as one word of a command to paste.
pub(super) fn word(text: impl AsRef<std::ffi::OsStr>) -> String {
    String::from_utf8_lossy(&crate::words::quote(text.as_ref())).into()
}
