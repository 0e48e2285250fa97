//! Registers the catalogue's classes and the companions, and tells the registry when to ask again.

mod claim;
pub(crate) mod element_class;
pub(crate) mod gst_python;

use std::sync::Arc;

use gst::{PluginDependencyFlags as Flags, glib};
use pyml_catalogue::{Catalogue, Entry, Interpreter, VARIABLES, installation};

use self::element_class::ElementClass;
use crate::compat::{registry_hash, registry_mtime};
use crate::elements::streams::StreamElement;
use crate::log::CAT;

/// An element whose name another plugin may have too.
#[derive(Clone)]
pub(crate) enum Named {
    Class(Arc<Entry>),
    Stream(StreamElement),
}

impl Named {
    pub(crate) fn name(&self) -> &str {
        match self {
            Self::Class(entry) => &entry.name,
            Self::Stream(element) => &element.name,
        }
    }

    pub(crate) fn register(&self, plugin: &gst::Plugin) -> Result<(), glib::BoolError> {
        match self {
            Self::Class(entry) => ElementClass::named(entry.clone()).register(plugin),
            Self::Stream(element) => element.register(plugin),
        }
    }
}

pub(crate) fn register(plugin: &mut gst::Plugin) -> Result<(), glib::BoolError> {
    // Not a running interpreter, which the registry's scanner could not know of.
    let interpreter = Interpreter::choose(installation::package());
    gst::info!(CAT, "scanning for classes with {interpreter:?}");
    let catalogue = Catalogue::scan(&interpreter, installation::package());
    for problem in &catalogue.problems {
        gst::warning!(CAT, "{problem}");
    }
    for variable in VARIABLES {
        // The registry also takes a variable for a list of folders, and looks at
        // each. Asking for a file that none has leaves only the variable's value.
        plugin.add_dependency(&[variable], &[], &[".pyml-absent"], Flags::empty());
    }
    registry_hash::depend_on_each(plugin, &catalogue.watched);
    registry_mtime::rescan_if_fresh(plugin, &catalogue.watched);
    let classes = catalogue.entries.iter().cloned().chain(pyml_companions::entries(&catalogue));
    let streams = StreamElement::all(&catalogue).map(Named::Stream);
    let elements: Vec<_> = classes.map(Named::Class).chain(streams).collect();
    claim::register(plugin, &elements)?;

    let theirs = gst_python::element_names(plugin);
    for element in elements {
        let name = element.name();
        if theirs.iter().any(|their| their == name) || belongs_to_another(name) {
            gst::info!(CAT, "leaving {name} to another plugin");
        } else {
            gst::debug!(CAT, "registering {name}");
            element.register(plugin)?;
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
