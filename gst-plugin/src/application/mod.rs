//! GStreamer for `pyml.Pipeline`.

mod graph;
mod messages;
mod parse;
mod properties;

use std::sync::{Arc, OnceLock};

use pyml_catalogue::installation;
use pyml_host::application::{Framework, FrameworkEntry, Gives, Graph, Listener, with_listener};
use pyml_host::line::Line;
use pyml_media::{Result, error};

use self::graph::GstGraph;
pub(crate) use self::graph::progress;

struct GStreamer;

/// Starts GStreamer, unless the application has, and gives it this plugin.
#[unsafe(no_mangle)]
fn pyml_framework() -> Result<&'static dyn Framework> {
    static STARTED: OnceLock<Result<(), gst::glib::Error>> = OnceLock::new();
    let started = STARTED.get_or_init(|| {
        gst::init()?;
        let file = installation::file_of(pyml_framework as *const ()).unwrap_or_default();
        gst::Plugin::load_file(file).map(drop)
    });
    started.clone().map_err(|cause| error!(Load, "cannot start GStreamer: {cause}"))?;
    Ok(&GStreamer)
}

const _: FrameworkEntry = pyml_framework;

#[unsafe(no_mangle)]
extern "C" fn pyml_fingerprint() -> u64 {
    pyml_host::runtime::fingerprint()
}

fn output(name: &str) -> Gives {
    let Some(factory) = gst::ElementFactory::find(name) else { return Gives::Any };
    let templates = factory.static_pad_templates();
    let is_output = |it: &&gst::StaticPadTemplate| it.direction() == gst::PadDirection::Src;
    // A filter's `text_src` comes after its own output.
    match templates.iter().filter(is_output).min_by_key(|it| it.name_template() != "src") {
        Some(template) => Gives::of(template.caps().iter().map(|it| it.name().as_str())),
        None => Gives::Nothing,
    }
}

impl Framework for GStreamer {
    fn outputs(&self) -> Box<dyn Fn(&str) -> Gives> {
        Box::new(output)
    }

    fn build(&self, line: Line, listener: Arc<dyn Listener>) -> Result<Box<dyn Graph>> {
        let pipeline = with_listener(listener.clone(), || parse::parse(line))?;
        Ok(Box::new(GstGraph::new(pipeline, listener)))
    }
}
