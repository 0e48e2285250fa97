//! Registers the catalogue's classes, and tells the registry when to ask again.

use gst::PluginDependencyFlags as Flags;
use gst::glib;
use pyml_host::catalogue::{Catalogue, VARIABLES, Watch};
use pyml_host::{Interpreter, loader};

use crate::blueprint::Blueprint;
use crate::hosting::CAT;
use crate::{claim, gst_python};

pub(crate) fn register(plugin: &mut gst::Plugin) -> Result<(), glib::BoolError> {
    // Not a running interpreter, which the registry's scanner could not know of.
    let catalogue = Catalogue::scan(&Interpreter::choose(loader::package()), loader::package());
    for problem in &catalogue.problems {
        gst::warning!(CAT, "{problem}");
    }
    watch(plugin, &catalogue.watched);
    claim::register(plugin, &catalogue.entries)?;

    let theirs = gst_python::element_names(plugin);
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

/// Each is a dependency of its own, since the registry's hash of a long list forgets its start.
fn watch(plugin: &mut gst::Plugin, watched: &[Watch]) {
    for variable in VARIABLES {
        // The registry also takes a variable for a list of folders, and looks at
        // each. Asking for a file that none has leaves only the variable's value.
        plugin.add_dependency(&[variable], &[], &[".pyml-absent"], Flags::empty());
    }
    // The registry compares whole seconds, so it could miss the next edit. A file
    // that is there now and gone at once has it scan again at the next start.
    if let Some(Ok(passing)) =
        watched.iter().any(Watch::is_fresh).then(tempfile::NamedTempFile::new)
    {
        plugin.add_dependency(&[], &[&passing.path().to_string_lossy()], &[], Flags::empty());
    }
    for watch in watched {
        let (path, names, flags) = match watch {
            Watch::Path(path) => (path, &[][..], Flags::empty()),
            Watch::PythonFiles(folder) => (folder, &[".py"][..], Flags::FILE_NAME_IS_SUFFIX),
        };
        plugin.add_dependency(&[], &[&path.to_string_lossy()], names, flags);
    }
}
