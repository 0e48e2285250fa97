//! Makes a pipeline of a line. A value that GStreamer's parser could misread is set afterwards.

use gst::prelude::*;
use pyml_host::line::{Element, Line, Node, Property};
use pyml_media::{Result, error, suggestion};

use super::properties;

pub(super) fn parse(mut line: Line) -> Result<gst::Pipeline> {
    let mut deferred = Vec::new();
    for node in line.chains.iter_mut().flatten() {
        if let Node::Element(element) = node {
            deferred.extend(defer(element, deferred.len()));
        }
    }
    let chain = |nodes: &Vec<Node>| Vec::from_iter(nodes.iter().map(spell)).join(" ! ");
    let text = Vec::from_iter(line.chains.iter().map(chain)).join(" ");
    gst::debug!(crate::log::CAT, "parsing {}", pyml_companions::without_passwords(&text));
    let mut context = gst::ParseContext::new();
    let parsed = gst::parse::launch_full(&text, Some(&mut context), gst::ParseFlags::FATAL_ERRORS);
    let parsed = parsed.map_err(|cause| {
        let hint = context.missing_elements().first().map(|name| nearest_factory(name));
        error!(Load, "{cause}{}", hint.unwrap_or_default())
    })?;
    let pipeline = parsed.downcast::<gst::Pipeline>().or_else(|only| {
        let pipeline = gst::Pipeline::new();
        pipeline.add(&only).map(|()| pipeline).map_err(|cause| error!(Load, "{cause}"))
    })?;
    for (element, given) in deferred {
        given
            .iter()
            .try_for_each(|it| properties::set(&pipeline, &element, &it.name, &it.value))?;
    }
    Ok(pipeline)
}

fn nearest_factory(name: &str) -> String {
    let factories =
        gst::ElementFactory::factories_with_type(gst::ElementFactoryType::ANY, gst::Rank::NONE);
    suggestion(name, &Vec::from_iter(factories.iter().map(|factory| factory.name())))
}

/// Takes out the properties that must wait, and gives their element a name to be found by.
fn defer(element: &mut Element, number: usize) -> Option<(String, Vec<Property>)> {
    let is_delicate =
        |it: &Property| it.is_bound || it.value.is_empty() || it.value.contains(['\\', '"']);
    // A class's properties are known only once its module is.
    let awaits_class = element.properties.iter().any(is_delicate);
    let must_wait =
        |it: &mut Property| is_delicate(it) || (awaits_class && it.name.starts_with("py::"));
    let given = Vec::from_iter(element.properties.extract_if(.., must_wait));
    if !given.is_empty() && element.get("name").is_none() {
        element.add("name", format!("{}-{number}", element.factory.trim_start_matches('(')));
    }
    Some((element.get("name")?.into(), given))
}

fn spell(node: &Node) -> String {
    match node {
        Node::Element(Element { factory, properties }) => {
            let spelt = properties.iter().map(|it| format!(" {}=\"{}\"", it.name, it.value));
            spelt.fold(factory.clone(), |text, property| text + &property)
        }
        Node::Caps(caps) => caps.clone(),
        Node::Reference { name, pad } => format!("{name}.{pad}"),
    }
}
