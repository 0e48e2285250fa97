//! GStreamer's registry, seen in 1.22, shifts its hash of a dependency for each path, so it
//! misses a change near the start of a long list.
//! Test: `test_added_edited_and_removed_files_show_at_once`.

use gst::PluginDependencyFlags as Flags;
use pyml_catalogue::Dependency;

/// Makes each path a dependency of its own.
pub(crate) fn depend_on_each(plugin: &mut gst::Plugin, watched: &[Dependency]) {
    for watch in watched {
        let (path, names, flags) = match watch {
            Dependency::Path(path) => (path, &[][..], Flags::empty()),
            Dependency::PythonFiles(folder) => (folder, &[".py"][..], Flags::FILE_NAME_IS_SUFFIX),
        };
        plugin.add_dependency(&[], &[&path.to_string_lossy()], names, flags);
    }
}
