//! Registers the catalogue's classes, and tells the registry when to ask again.

use gst::PluginDependencyFlags as Flags;
use gst::glib;
use pyml_host::catalogue::{Catalogue, VARIABLES, Watch};
use pyml_host::{Interpreter, loader};

use crate::blueprint::Blueprint;
use crate::gst_python;
use crate::hosting::CAT;

pub(crate) fn register(plugin: &mut gst::Plugin) -> Result<(), glib::BoolError> {
    // Not a running interpreter, which the registry's scanner could not know of.
    let catalogue = Catalogue::scan(&Interpreter::choose(loader::package()), loader::package());
    for problem in &catalogue.problems {
        gst::warning!(CAT, "{problem}");
    }
    watch(plugin, &catalogue.watched);

    let is_contested = catalogue.entries.iter().any(|entry| entry.gst_python);
    let theirs = if is_contested { gst_python::element_names(plugin) } else { Vec::new() };
    for entry in catalogue.entries {
        if !theirs.contains(&entry.name) && !belongs_to_another(&entry.name) {
            Blueprint::named(entry).register(plugin)?;
        }
    }
    Ok(())
}

fn belongs_to_another(name: &str) -> bool {
    use gst::prelude::PluginFeatureExt;
    gst::Registry::get()
        .lookup_feature(name)
        .is_some_and(|feature| feature.plugin_name().as_deref() != Some("pyml"))
}

fn watch(plugin: &mut gst::Plugin, watched: &[Watch]) {
    // The registry also takes a variable for a list of folders, and looks at
    // each. Asking for a file that none has leaves only the variable's value.
    plugin.add_dependency(VARIABLES, &[], &[".pyml-absent"], Flags::empty());
    let (mut paths, mut folders) = (Vec::new(), Vec::new());
    for watch in watched {
        match watch {
            Watch::Path(path) => paths.extend(path.to_str()),
            Watch::PythonFiles(folder) => folders.extend(folder.to_str()),
        }
    }
    if !paths.is_empty() {
        plugin.add_dependency(&[], &paths, &[], Flags::empty());
    }
    if !folders.is_empty() {
        plugin.add_dependency(&[], &folders, &[".py"], Flags::FILE_NAME_IS_SUFFIX);
    }
}
