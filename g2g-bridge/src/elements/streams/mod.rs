//! `streammux` and `streamdemux`, around g2g's batches.

mod demux;
mod lone_demux;
mod mux;

use g2g_core::runtime::{DemuxFactory, LaunchFactory, MuxerFactory, Registry};
use pyml_catalogue::Catalogue;
use pyml_companions::{STREAM_DEMUX, STREAM_MUX, names_of};

pub(crate) fn register(registry: &mut Registry, catalogue: &Catalogue) {
    // g2g wants names that live for ever.
    let free = |registry: &Registry, stem| -> Vec<&'static str> {
        let names = names_of(stem, catalogue).into_iter();
        names.filter(|name| !registry.knows_element(name)).map(|name| &*name.leak()).collect()
    };
    for name in free(registry, STREAM_MUX) {
        registry.register_muxer(MuxerFactory::new(name, |n| Box::new(mux::StreamMux::new(n))));
    }
    for name in free(registry, STREAM_DEMUX) {
        registry.register_demux(DemuxFactory::new(name, |n| Box::new(demux::StreamDemux::new(n))));
        registry.register_launch(LaunchFactory::new(name, lone_demux::templates(), || {
            Box::new(lone_demux::LoneDemux::default())
        }));
    }
}
