//! g2g for `pyml.Pipeline`.

mod arms;
mod graph;
mod properties;

use std::cell::LazyCell;
use std::sync::Arc;

use g2g_core::Caps;
use pyml_catalogue::{Catalogue, installation};
use pyml_host::application::{Framework, FrameworkEntry, Gives, Graph, Listener, with_listener};
use pyml_host::line::Line;
use pyml_host::loader;
use pyml_media::{Result, error};

use self::graph::G2gGraph;
use crate::build;
use crate::run_log::RunLog;

struct G2g;

#[unsafe(no_mangle)]
fn pyml_framework() -> Result<&'static dyn Framework> {
    build::set_up();
    Ok(&G2g)
}

const _: FrameworkEntry = pyml_framework;

#[unsafe(no_mangle)]
extern "C" fn pyml_fingerprint() -> u64 {
    pyml_host::runtime::fingerprint()
}

impl Framework for G2g {
    fn outputs(&self) -> Box<dyn Fn(&str) -> Gives> {
        // Many a line needs no answer, and the registry reads the catalogue.
        let registry = LazyCell::new(build::registry);
        Box::new(move |name| match registry.declared_output_caps(name) {
            _ if registry.describe(name).is_some_and(|it| it.klass.contains("Sink")) => {
                Gives::Nothing
            }
            Some(caps @ Caps::Audio { .. }) => Gives::of(caps.to_gst_string().split(',').next()),
            Some(Caps::RawVideo { .. }) => Gives::Video,
            Some(_) => Gives::Other,
            None => Gives::Any,
        })
    }

    fn build(&self, line: Line, listener: Arc<dyn Listener>) -> Result<Box<dyn Graph>> {
        let catalogue = Catalogue::scan(&loader::interpreter(), installation::package());
        let built =
            pyml_launch::respell_line_for_g2g(line, &catalogue).and_then(|(text, omissions)| {
                omissions
                    .iter()
                    .for_each(|omission| listener.warn("", &error!(Property, "{omission}")));
                let log = RunLog::new(&g2g_core::Graph::new(), Some(listener.clone()));
                let built = log.during(|| with_listener(listener.clone(), || build::build(&text)));
                built.map_err(|cause| log.with_complaints(cause))
            });
        Ok(Box::new(G2gGraph::new(built.map_err(|cause| error!(Load, "{cause}"))?, listener)))
    }
}
