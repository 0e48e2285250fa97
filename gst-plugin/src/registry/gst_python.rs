//! Living beside gst-python, whose loader also makes elements of Python files.

use std::env;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::Once;

use gst::prelude::*;

const PLUGIN: &str = "python";
const FILE: &str = "libgstpython.so";

/// Added to an import error, since one process has one Python.
const REMEDY: &str = "gst-python started this process's Python, and pyml has to share it. Keep the two \
    hosts in separate pipelines, or add the missing package's folder to PYTHONPATH";

fn registered() -> Vec<String> {
    gst::Registry::get()
        .features_by_plugin(PLUGIN)
        .iter()
        .map(|feature| feature.name().into())
        .collect()
}

/// Whether `name` is now one of the loader's elements.
pub(crate) fn owns(name: &str) -> bool {
    gst::Registry::get()
        .lookup_feature(name)
        .is_some_and(|feature| feature.plugin_name().as_deref() == Some(PLUGIN))
}

pub(crate) fn is_on_command_line(element: &str) -> bool {
    env::args_os().any(|word| word.to_string_lossy().split('!').any(|part| part == element))
}

/// The folders that GStreamer takes plugins from.
fn plugin_folders() -> Vec<PathBuf> {
    let listed = |name: &str| {
        env::var_os(format!("{name}_1_0"))
            .or_else(|| env::var_os(name))
            .map(|path| env::split_paths(&path).collect::<Vec<_>>())
    };
    let system = listed("GST_PLUGIN_SYSTEM_PATH").unwrap_or_else(|| {
        let library = pyml_catalogue::installation::file_of(gst::ffi::gst_init as *const ());
        let own = gst::glib::user_data_dir().join("gstreamer-1.0/plugins");
        library
            .map(|library| library.with_file_name("gstreamer-1.0"))
            .into_iter()
            .chain([own])
            .collect()
    });
    listed("GST_PLUGIN_PATH").unwrap_or_default().into_iter().chain(system).collect()
}

/// The names that the loader registers, which stay its own. Whichever plugin
/// registers a name last would get it, so a loader that is yet to be scanned is
/// run in a process of its own.
pub(crate) fn element_names(plugin: &mut gst::Plugin) -> Vec<String> {
    let folders = plugin_folders();
    // The loader takes its elements from these.
    if !folders.iter().any(|folder| folder.join("python").is_dir()) {
        return Vec::new();
    }
    let watched: Vec<_> = folders.iter().filter_map(|folder| folder.to_str()).collect();
    plugin.add_dependency(
        &["GST_PLUGIN_SYSTEM_PATH", "GST_PLUGIN_SYSTEM_PATH_1_0"],
        &watched,
        &[FILE],
        gst::PluginDependencyFlags::empty(),
    );
    if gst::Registry::get().find_plugin(PLUGIN).is_some() {
        return registered();
    }
    let loader = folders.iter().map(|folder| folder.join(FILE)).find(|loader| loader.exists());
    let listing = loader.and_then(|loader| {
        let mut inspect = Command::new("gst-inspect-1.0");
        inspect.arg("--no-colors").arg(loader).env("GST_REGISTRY_DISABLE", "yes");
        inspect.stdin(Stdio::null()).output().ok()
    });
    String::from_utf8_lossy(&listing.map(|output| output.stdout).unwrap_or_default())
        .lines()
        .filter_map(|line| Some(line.strip_prefix("  ")?.split_once(": ")?.0.into()))
        .collect()
}

/// Lets the loader start Python if the command line names one of its elements.
/// We can join its interpreter, but it fails without a word in ours.
pub(crate) fn give_way() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        if registered().iter().any(|name| is_on_command_line(name)) {
            // If this fails, so will making that element, with GStreamer's own message.
            let _ = gst::Plugin::load_by_name(PLUGIN);
        }
    });
}

/// What to do about a failed import, if gst-python chose the interpreter.
pub(crate) fn remedy() -> Option<&'static str> {
    gst::Registry::get().find_plugin(PLUGIN).filter(|plugin| plugin.is_loaded()).map(|_| REMEDY)
}
