//! The text of `--list`.

use pyml_catalogue::{Catalogue, Entry};

pub(crate) fn describe(catalogue: &Catalogue) -> String {
    let width = catalogue.entries.iter().map(|entry| entry.name.len()).max().unwrap_or_default();
    let mut lines: Vec<_> = catalogue.entries.iter().map(|entry| row(entry, width)).collect();
    if lines.is_empty() {
        lines.push(why_empty(catalogue));
    }
    let companions: Vec<_> = pyml_companions::stems().collect();
    lines.push(format!("\nBuilt in, as mp_NAME and pyml_NAME: {}", companions.join(", ")));
    // ModelPipe's own classes of these names need gst-python, and are not missed.
    let replaced: Vec<_> = pyml_companions::stems()
        .flat_map(|stem| pyml_companions::names_of(stem, catalogue))
        .map(|name| format!("{name} ("))
        .collect();
    let is_replaced = |message: &str| replaced.iter().any(|start| message.starts_with(start));
    let problems: Vec<_> =
        catalogue.problems.iter().filter(|problem| !is_replaced(&problem.message)).collect();
    if !problems.is_empty() {
        lines.push("\nProblems:".into());
        lines.extend(problems.iter().map(|problem| format!("  {problem}")));
    }
    lines.join("\n")
}

fn row(entry: &Entry, width: usize) -> String {
    let class = &entry.description.class;
    let role = format!("{:?}", class.role).to_lowercase();
    let summary = class.doc.lines().next().unwrap_or_default();
    let Entry { name, module, .. } = entry;
    format!("{name:width$}  {role:10}  {module}:{}  {summary}", class.name).trim_end().into()
}

/// Where a catalogue with no elements was looked for, and how to get one.
pub(crate) fn why_empty(catalogue: &Catalogue) -> String {
    let mut places: Vec<_> =
        catalogue.folders.iter().map(|folder| folder.display().to_string()).collect();
    if places.is_empty() {
        places.push("PYML_PATH and the python folders of GST_PLUGIN_PATH, which give none".into());
    }
    places.extend(
        crate::installed::interpreter()
            .map(|python| format!("the packages of {}", python.executable.display())),
    );
    format!(
        "No named elements were found. pyml looked in:\n  {}\n\
         Set PYML_PATH to the folder of your classes, or PYML_PYTHON to a Python that has ModelPipe.",
        places.join("\n  ")
    )
}
