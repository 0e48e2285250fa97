//! GStreamer's registry, seen in 1.22, compares whole seconds, so it misses a quick second edit.
//! Test: `test_an_edit_of_the_same_length_shows_too`.

use gst::PluginDependencyFlags as Flags;
use pyml_catalogue::Dependency;

/// Depends on a file that is deleted at once, which forces a scan at the next start.
pub(crate) fn rescan_if_fresh(plugin: &mut gst::Plugin, watched: &[Dependency]) {
    if let Some(Ok(file)) =
        watched.iter().any(Dependency::is_fresh).then(tempfile::NamedTempFile::new)
    {
        plugin.add_dependency(&[], &[&file.path().to_string_lossy()], &[], Flags::empty());
    }
}
