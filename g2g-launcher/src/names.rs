//! Names elements as the pipeline does, where g2g's messages have their Rust types.

use g2g_core::runtime::{GraphNode, GraphNodeRef};
use g2g_core::{Graph, NodeId};

/// The two ends of each link of a pipeline.
pub(crate) struct Names(Vec<[Element; 2]>);

struct Element {
    /// What g2g's messages call it.
    category: &'static str,
    name: String,
}

/// The category of a source, which g2g takes from its Rust type.
pub(crate) fn of_source(author: &str, category: &'static str) -> &'static str {
    match (author, category) {
        ("pyml", "Camera") => "pyml_camera",
        ("pyml", _) => "pysrc",
        _ => category,
    }
}

impl Names {
    pub(crate) fn of(graph: &Graph<GraphNode>) -> Self {
        let element = |node: NodeId| {
            let category = match graph.element(node) {
                Some(node @ GraphNodeRef::Source(source)) => {
                    of_source(source.metadata().author, node.log_category())
                }
                other => other.map_or("tee", GraphNodeRef::log_category),
            };
            let name = graph.node_name(node).map_or_else(|| category.to_lowercase(), String::from);
            Element { category, name }
        };
        let links = graph.edges().iter().map(|edge| [edge.src.node, edge.dst.node].map(element));
        Self(links.collect())
    }

    /// `filesink0` for `FileSink0`, unless the pipeline gave that name.
    pub(crate) fn of_instance(&self, name: &str) -> String {
        let is_given = self.0.iter().flatten().any(|element| element.name == name);
        if is_given { name.into() } else { name.to_lowercase() }
    }

    /// A line of the caps solver's. An element that it may be any of several gets its factory's name.
    pub(crate) fn in_caps_report(&self, line: &str) -> String {
        let mut words: Vec<_> = line.split(' ').map(String::from).collect();
        let elements = |word: &str| {
            let category = word.trim_end_matches(':').to_owned();
            self.0.iter().flatten().filter(move |element| element.category == category)
        };
        let named: Vec<_> =
            (0..words.len()).filter(|at| elements(&words[*at]).count() > 0).collect();
        let categories: Vec<_> =
            named.iter().map(|at| words[*at].trim_end_matches(':').to_owned()).collect();
        for (end, (at, category)) in named.into_iter().zip(&categories).enumerate() {
            // A line with two elements is about the link between them.
            let is_meant =
                |link: &&[Element; 2]| categories == link.each_ref().map(|it| it.category);
            let mut names: Vec<_> =
                self.0.iter().filter(is_meant).map(|link| &link[end].name).collect();
            if names.is_empty() {
                names.extend(elements(category).map(|element| &element.name));
            }
            names.dedup();
            let name = if let [only] = names[..] { only.clone() } else { category.to_lowercase() };
            words[at].replace_range(..category.len(), &name);
        }
        words.join(" ")
    }
}
