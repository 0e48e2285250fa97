//! The g2g runner, and which of g2g's optional features it was built with.

use std::collections::BTreeSet;
use std::process::Command;

use pyml_host::application::g2g_library;

use super::ask::ask;
use super::report::{REINSTALL, Report, Scope};
use crate::arguments::Backend;
use crate::command::variable;
use crate::g2g::Runner;

const BACKEND: Scope = Scope::Backend(Backend::G2g);

/// Each feature, and an element that only it gives.
const FEATURES: [(&str, &str); 13] = [
    ("analytics", "analyticsoverlay"),
    ("ffmpeg", "ffmpegdec"),
    ("http", "httpsrc"),
    ("mjpeg", "mjpegdec"),
    ("nvdec", "nvdec"),
    ("opus", "opusenc"),
    ("pipewire", "pipewiresrc"),
    ("pulse", "pulsesink"),
    ("rtsp", "rtspsrc"),
    ("udp", "udpsrc"),
    ("v4l2", "v4l2src"),
    ("vpx", "vpxenc"),
    ("wayland", "waylandsink"),
];

/// What `pyml-g2g` is built with, on Debian. `meson.build` looks for the same.
const PACKAGES: &str = "cmake libclang-dev libavcodec-dev libavformat-dev libswscale-dev \
    libpipewire-0.3-dev libpulse-dev libvpx-dev libxkbcommon-dev";

pub(super) fn check(report: &mut Report) {
    let fix = match ["G2G_LAUNCH", "G2G_DIR"].into_iter().find(|name| variable(name).is_some()) {
        Some(name) => format!("unset {name}"),
        None => format!("sudo apt-get install {PACKAGES} && {REINSTALL}"),
    };
    let runner = match Runner::find() {
        Ok(runner) => runner,
        Err(cause) => {
            report.found("g2g", "none");
            return report.fault(BACKEND, cause.message, fix);
        }
    };
    report.found("g2g", runner.program.to_string_lossy());
    match ask(Command::new(&runner.program).arg("--inspect")) {
        Ok(listing) => {
            let has = |element| listing.lines().any(|line| line.split(':').next() == Some(element));
            let features = FEATURES.iter().filter(|(_, element)| has(element));
            let names: Vec<_> = features.map(|(name, _)| *name).collect();
            report.note(format!("features: {}", names.join(", ")));
        }
        Err(cause) => match missing_libraries().filter(|_| cause.contains("shared object")) {
            Some(missing) => {
                let packages = BTreeSet::from_iter(missing.iter().map(|name| package_of(name)));
                let what = format!(
                    "g2g needs {}. A system that has other versions of them needs pyml built from source",
                    missing.join(", ")
                );
                let fix = format!("sudo apt-get install {}", Vec::from_iter(packages).join(" "));
                report.fault(BACKEND, what, fix);
            }
            None => report.fault(BACKEND, format!("it does not run: {cause}"), fix),
        },
    }
}

/// The system's libraries that g2g is linked to and that are not there, if there are any.
fn missing_libraries() -> Option<Vec<String>> {
    let listing = ask(Command::new("ldd").arg(g2g_library().ok()?)).ok()?;
    let names = listing.lines().filter_map(|line| line.trim().strip_suffix(" => not found"));
    let names = BTreeSet::from_iter(names.map(String::from));
    (!names.is_empty()).then(|| Vec::from_iter(names))
}

/// Debian names a library's package after its file and its version.
fn package_of(library: &str) -> String {
    let (name, version) = library.split_once(".so.").unwrap_or((library, ""));
    let dash = if name.ends_with(|last: char| last.is_ascii_digit()) { "-" } else { "" };
    format!("{}{dash}{version}", name.trim_end_matches("-simple"))
}
