//! Adds to a parsed graph the converters, sizes and colour tags that GStreamer infers.
//!
//! g2g's elements take fewer formats than GStreamer's. It also settles every link before the first
//! frame, on guessed sizes and channel counts, and its converters then keep those guesses. So each
//! converter is replaced by one that chooses when the real caps arrive, from what downstream takes.

mod compositors;
mod converter;
mod formats;
mod nodes;
mod placement;
mod rotation;
mod settings;
mod wanted;

use g2g_core::Graph;
use g2g_core::runtime::{GraphNode, Registry};
use pyml_media::Error;

pub(crate) use self::converter::register;
use crate::compat::network::http_content;
use crate::compat::plugins::{aac_encoder, concat, header_rate, mp4_durations};

/// Makes a graph from `parse_launch` behave as its pipeline does on GStreamer.
///
/// `registry` supplies g2g's converters; without them the graph stays as it is. This loads the
/// hosted classes, to learn their caps, so [`take_failures`](crate::take_failures) may then have more.
/// It fails if g2g needs a size that the pipeline does not state.
///
/// ```
/// let mut graph = g2g_core::Graph::new();
/// pyml_g2g_bridge::complete_graph(&mut graph, &g2g_core::runtime::Registry::new()).unwrap();
/// assert_eq!(graph.node_count(), 0);
/// ```
pub fn complete_graph(graph: &mut Graph<GraphNode>, registry: &Registry) -> Result<(), Error> {
    nodes::name_hosted(graph);
    if !converter::STAGES.iter().all(|name| registry.knows_element(name)) {
        return Ok(());
    }
    settings::open_filters(graph);
    let mut converters = placement::place(graph);
    http_content::relabel(graph);
    rotation::carry(graph, &mut converters);
    settings::set_rates(graph, &converters);
    compositors::set_sizes(graph, &converters)?;
    placement::install(graph, converters, registry);
    compositors::align_inputs(graph);
    aac_encoder::wrap(graph);
    concat::wrap(graph);
    settings::end_rates_with_their_files(graph);
    header_rate::insert(graph);
    mp4_durations::insert(graph);
    Ok(())
}
