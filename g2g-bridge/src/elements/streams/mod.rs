//! `streammux` and `streamdemux`, around g2g's batches.

mod demux;
mod lone_demux;
mod mux;

use g2g_core::runtime::{DemuxFactory, LaunchFactory, MuxerFactory, Registry};
use pyml_catalogue::Catalogue;
use pyml_companions::{STREAM_DEMUX, STREAM_MUX};

use super::names::free_names;

pub(crate) fn register(registry: &mut Registry, catalogue: &Catalogue) {
    for name in free_names(STREAM_MUX, registry, catalogue) {
        registry.register_muxer(MuxerFactory::new(name, |n| Box::new(mux::StreamMux::new(n))));
    }
    for name in free_names(STREAM_DEMUX, registry, catalogue) {
        registry.register_demux(DemuxFactory::new(name, |n| Box::new(demux::StreamDemux::new(n))));
        registry.register_launch(LaunchFactory::new(name, lone_demux::templates(), || {
            Box::new(lone_demux::LoneDemux::default())
        }));
    }
}
