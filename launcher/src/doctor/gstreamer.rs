//! GStreamer, our plugin, and what the registry remembers of it.

use std::path::{Path, PathBuf};
use std::process;

use pyml_catalogue::locate;

use super::ask::ask;
use super::report::{Report, Scope, word};
use crate::arguments::Backend;
use crate::command::variable;
use crate::gst::{self, PROGRAM};

const INSPECT: &str = "gst-inspect-1.0";
const DESCRIBE: [&str; 2] = ["--no-colors", "pyml"];
const BACKEND: Scope = Scope::Backend(Backend::Gst);
const INSTALL: &str = "sudo apt-get install gstreamer1.0-tools gstreamer1.0-plugins-base";
const CAMERA_NEEDS: [&str; 3] = ["rtspsrc", "h264parse", "avdec_h264"];
const INSTALL_FOR_CAMERA: &str =
    "sudo apt-get install gstreamer1.0-plugins-good gstreamer1.0-plugins-bad gstreamer1.0-libav";
/// Set to `no`, it has GStreamer trust its registry.
const UPDATE: &str = "GST_REGISTRY_UPDATE";

pub(super) fn check(report: &mut Report, scratch: &Path) {
    let Some(program) = locate(PROGRAM.as_ref()) else {
        report.found("GStreamer", "none");
        return report.fault(BACKEND, format!("{PROGRAM} is not on PATH"), INSTALL);
    };
    let banner = ask(process::Command::new(&program).arg("--gst-version")).unwrap_or_default();
    let version = banner.rsplit(' ').next().unwrap_or_default();
    report.found("GStreamer", format!("{version}, {}", program.display()));

    let plugin = gst::plugin_folder().join("libgstpyml.so");
    let Ok(mut inspect) = gst::with_plugin(INSPECT, Vec::new()).map(process::Command::from) else {
        let fix =
            format!("mv {} FOLDER_WITHOUT_A_COLON", word(pyml_catalogue::installation::package()));
        return report.fault(BACKEND, "a path with a colon cannot be put on GST_PLUGIN_PATH", fix);
    };
    let rescan = |command: &mut process::Command| {
        ask(command.env("GST_REGISTRY_1_0", scratch.join("registry.bin")).env_remove(UPDATE))
    };
    let remembered = ask(inspect.args(DESCRIBE));
    let Ok(current) = rescan(&mut inspect) else {
        let cause = rescan(process::Command::new(INSPECT).arg(&plugin)).err().unwrap_or_default();
        let what = format!("the plugin, which needs 1.22 or later, does not load:\n{cause}");
        return report.fault(BACKEND, what, INSTALL);
    };
    report.note(plugin.to_string_lossy());
    if remembered.as_ref() != Ok(&current) {
        let (scope, symptom) = match remembered {
            Ok(_) => (Scope::Few, "its elements are not those that pyml has now"),
            Err(_) => (BACKEND, "it lacks the plugin, which loads"),
        };
        report.fault(scope, format!("the registry is stale: {symptom}"), forget());
    }

    let is_missing =
        |name: &&str| ask(process::Command::new(INSPECT).args(["--exists", name])).is_err();
    let missing: Vec<_> = CAMERA_NEEDS.into_iter().filter(is_missing).collect();
    if !missing.is_empty() {
        report.note(format!(
            "pyml_camera lacks {} for RTSP: {INSTALL_FOR_CAMERA}",
            missing.join(", ")
        ));
    }

    let plain = rescan(process::Command::new(INSPECT).args(DESCRIBE)).unwrap_or_default();
    let seen = plain.lines().find_map(|line| line.trim().strip_prefix("Filename")).map(str::trim);
    let name = gst::path_variables().next().unwrap_or_default();
    let export = format!("export {name}={}${{{name}:+:${name}}}", word(gst::plugin_folder()));
    match seen {
        Some(file) if Path::new(file).canonicalize().ok() == plugin.canonicalize().ok() => {}
        Some(file) => {
            report.fault(Scope::Few, format!("plain {PROGRAM} uses another pyml, {file}"), export)
        }
        None => report.note(format!("For plain {PROGRAM}: {export}")),
    }
}

/// The command that has GStreamer scan its plugins again.
fn forget() -> String {
    let files = match variable("GST_REGISTRY_1_0").or_else(|| variable("GST_REGISTRY")) {
        Some(file) => word(file),
        None => {
            let home = || Path::new(&variable("HOME").unwrap_or_default()).join(".cache");
            let cache = variable("XDG_CACHE_HOME").map_or_else(home, PathBuf::from);
            format!("{}/registry.*.bin", word(cache.join("gstreamer-1.0")))
        }
    };
    let unset = variable(UPDATE).map(|_| format!(" && unset {UPDATE}"));
    format!("rm {files}{}", unset.unwrap_or_default())
}
