//! The g2g runner, and which of g2g's optional features it was built with.

use std::process::Command;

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
        Err(cause) => report.fault(BACKEND, format!("it does not run: {cause}"), fix),
    }
}
