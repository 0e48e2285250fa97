//! Gives each name to one element.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::search::Search;
use crate::{Entry, Problem, Role};

/// The elements that host any class of a role.
pub const GENERIC_HOSTS: [(&str, Role); 4] = [
    ("pyelement", Role::Transform),
    ("pysink", Role::Sink),
    ("pysrc", Role::Source),
    ("pyaggregator", Role::Aggregator),
];

/// What the names of ModelPipe's elements start with, and those of gst-python-ml's.
pub const MODELPIPE_PREFIXES: [&str; 2] = ["mp_", "pyml_"];

/// ModelPipe reads one of these, depending on its age, when it is first imported.
/// For the launcher, the first outranks the second.
pub const BACKEND_VARIABLES: [&str; 2] = ["PYML_BACKEND", "MP_BACKEND"];

/// With this in `GST_TRACERS`, the catalogue's names with such a prefix are never gst-python's.
pub const CLAIM_TRACER: &str = "pymlnames";
/// With this in `GST_TRACERS`, `gst-launch-1.0` takes SIGTERM for Ctrl-C.
pub const SIGTERM_TRACER: &str = "pymlsigterm";

pub fn has_modelpipe_prefix(name: &str) -> bool {
    MODELPIPE_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

/// Resolves clashes in favour of the earlier entry, and adds the aliases.
pub(super) fn assign(declared: &[Entry], search: &mut Search) -> Vec<Arc<Entry>> {
    let mut named = BTreeMap::<String, Entry>::new();
    for entry in declared {
        let (name, class) = (&entry.name, &entry.description.class.name);
        let objection = if !is_valid(name) {
            "a name has only letters, digits, _ and -, and no - at its start".into()
        } else if GENERIC_HOSTS.iter().any(|(host, _)| host == name) {
            "that is one of pyml's own elements".into()
        } else {
            let first = named.entry(name.clone()).or_insert_with(|| entry.clone());
            if first == entry {
                continue;
            }
            format!("{} in {} has that name", first.description.class.name, first.file.display())
        };
        let message = format!("{class} cannot be the element {name:?}: {objection}");
        search.problems.push(Problem::new(&entry.file, message));
    }

    let aliases: Vec<_> = named.values().filter_map(|entry| alias(entry, search)).collect();
    for alias in aliases {
        named.entry(alias.name.clone()).or_insert(alias);
    }
    named.into_values().map(Arc::new).collect()
}

/// Whether a pipeline can spell `name`.
fn is_valid(name: &str) -> bool {
    let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
    name.starts_with(is_word) && name.chars().all(|c| is_word(c) || c == '-')
}

/// ModelPipe's elements are `mp_NAME`, and gst-python-ml's `pyml_NAME`. Each gets both.
fn alias(entry: &Entry, search: &Search) -> Option<Entry> {
    let is_modelpipe = entry.file.iter().any(|name| name == "gst_python_ml")
        || search.folder_of(&entry.file).is_some_and(|folder| folder.is_modelpipe);
    let name = match entry.name.split_once('_')? {
        ("mp", rest) => format!("pyml_{rest}"),
        ("pyml", rest) if is_modelpipe => format!("mp_{rest}"),
        _ => return None,
    };
    Some(Entry { name, ..entry.clone() })
}

/// Begins the name of a `clocksync` that stands for a test source's `is-live` on g2g.
pub const LIVE_PACER: &str = "pyml-live";
