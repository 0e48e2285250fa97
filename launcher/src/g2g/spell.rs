//! Writes a pipeline as g2g's parser reads it, once its words are joined with spaces.

use g2g_core::{PropKind, PropValue};
use pyml_catalogue::parse_bool;

use super::pipeline::{Node, Pipeline};

pub(super) fn words(pipeline: &Pipeline) -> Vec<String> {
    let chains = pipeline.chains.iter().flat_map(|chain| {
        let nodes: Vec<_> = chain.iter().map(node).collect();
        nodes.join(&"!".to_owned())
    });
    chains.collect()
}

fn node(node: &Node) -> Vec<String> {
    let element = match node {
        Node::Reference { name, pad } => return vec![format!("{name}.{pad}")],
        Node::Element(element) => element,
    };
    // g2g removes no quoting from caps that stand alone.
    if let Some(caps) = element.get("caps").filter(|caps| element.is_bare && value(caps) == *caps) {
        return vec![caps.into()];
    }
    let properties =
        element.properties.iter().map(|(name, text)| format!("{name}={}", value(text)));
    [element.factory.clone()].into_iter().chain(properties).collect()
}

fn value(text: &str) -> String {
    let is_syntax = |c: char| c.is_whitespace() || "\"'!".contains(c);
    // Any other backslash stands for itself.
    let has_escape = text.ends_with('\\') || text.contains(r"\\") || text.contains(r"\#");
    if has_escape || text.contains(is_syntax) {
        return format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\""));
    }
    text.into()
}

/// Respells the words for true and false that g2g does not know.
pub(super) fn respell_bool(text: &mut String) {
    if let (Some(value), Err(_)) = (parse_bool(text), PropValue::parse(PropKind::Bool, text)) {
        *text = value.to_string();
    }
}
