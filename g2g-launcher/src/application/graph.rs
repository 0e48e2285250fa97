//! Starts, seeks and stops a program's pipeline.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use g2g_core::runtime::{
    GraphMutator, GraphNode, GraphNodeRef, RunBuilder, SeekController, SeekOutcome,
    attach_seek_controller,
};
use g2g_core::{G2gError, NodeId, PropValue, Seek};
use g2g_plugins::clock::WallClock;
use parking_lot::Mutex;
use pyml_g2g_bridge::{InlineSpawner, host_at};
use pyml_host::Host;
use pyml_host::application::{Graph, Hosted, Listener};
use pyml_host::progress::Progress;
use pyml_media::{Result, error};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use super::arms::Arms;
use super::properties::{self, Properties};
use crate::build::{self, LINK_CAPACITY};
use crate::compat::demuxer_gate::{self, PendingSeek};
use crate::errors;
use crate::interrupt::{self, Ending};
use crate::progress::Meter;
use crate::run_log::RunLog;

/// How long the runner gets to name the cause, once a run has been aborted. A source that is
/// still connecting never hears of the ending.
const GRACE: Duration = Duration::from_millis(200);

/// An element, a property and its value.
type Change = (String, String, PropValue);

pub(super) struct G2gGraph {
    /// Until it plays.
    unstarted: Mutex<Option<(g2g_core::Graph<GraphNode>, UnboundedReceiver<Change>)>>,
    changes: UnboundedSender<Change>,
    hosts: Vec<(NodeId, String, Arc<Host>)>,
    /// The nodes that a seek's flush is sure to reach.
    flushed: HashSet<NodeId>,
    sources: HashSet<NodeId>,
    has_demuxer: bool,
    properties: Properties,
    seeks: Option<SeekController>,
    pending_seek: Arc<PendingSeek>,
    meter: Meter,
    arms: Arms,
    listener: Arc<dyn Listener>,
    has_finished: Arc<AtomicBool>,
}

/// `nodes` and what follows them, up to any muxer.
fn downstream(graph: &g2g_core::Graph<GraphNode>, mut nodes: Vec<NodeId>) -> HashSet<NodeId> {
    let mut found = HashSet::new();
    while let Some(node) = nodes.pop() {
        if !matches!(graph.element(node), Some(GraphNodeRef::Muxer(_))) && found.insert(node) {
            nodes.extend(
                graph.edges().iter().filter(|it| it.src.node == node).map(|it| it.dst.node),
            );
        }
    }
    found
}

impl G2gGraph {
    pub(super) fn new(mut graph: g2g_core::Graph<GraphNode>, listener: Arc<dyn Listener>) -> Self {
        let nodes = (0..graph.node_count() as u32).map(NodeId);
        let host = |node| Some((node, graph.node_name(node)?.to_owned(), host_at(&graph, node)?));
        let hosts = nodes.clone().filter_map(host).collect();
        let is_source = |node: &_| matches!(graph.element(*node), Some(GraphNodeRef::Source(_)));
        let sources: HashSet<_> = nodes.filter(is_source).collect();
        let (log, properties) =
            (RunLog::new(&graph, Some(listener.clone())), Properties::of(&graph));
        let (ending, meter) = (Arc::<Ending>::default(), Meter::new(&graph));
        build::prepare(&mut graph);
        let seeks = attach_seek_controller(&mut graph).ok();
        seeks.iter().for_each(SeekController::keep_run_open);
        let pending_seek = Arc::default();
        let gates = demuxer_gate::insert(&mut graph, &ending, meter.position(), &pending_seek);
        let has_demuxer = !gates.is_empty();
        let is_file = sources.len() == 1 && meter.reads_a_file();
        // With several streams, an element that joins them could wait for a packet that was dropped.
        let pending_seek = if is_file && gates.len() == 1 { pending_seek } else { Arc::default() };
        let flushed = downstream(&graph, if is_file { gates } else { Vec::new() });
        let (changes, waiting) = unbounded_channel();
        Self {
            unstarted: Mutex::new(Some((graph, waiting))),
            changes,
            hosts,
            flushed,
            sources,
            has_demuxer,
            properties,
            seeks,
            pending_seek,
            meter,
            arms: Arms { log, ending, failure: Arc::default(), threads: Arc::default() },
            listener,
            has_finished: Arc::default(),
        }
    }
}

/// An element takes a change between two packets, and so not while the loop holds it up.
async fn apply(
    mutator: GraphMutator<'static>,
    mut changes: UnboundedReceiver<Change>,
    listener: Arc<dyn Listener>,
) {
    while let Some((element, name, value)) = changes.recv().await {
        if let Err(cause) = mutator.set_property(&element, &name, value).await {
            listener.warn(&element, &error!(Property, "property {name:?} was not set: {cause:?}"));
        }
    }
}

impl Graph for G2gGraph {
    fn hosted(&self) -> Vec<(String, Arc<dyn Hosted>)> {
        self.hosts.iter().map(|(_, name, host)| (name.clone(), host.clone() as _)).collect()
    }

    fn play(&self) -> Result<()> {
        let Some((mut graph, changes)) = self.unstarted.lock().take() else { return Ok(()) };
        interrupt::wrap_sources(&mut graph, &self.arms.ending);
        let (arms, seeks) = (self.arms.clone(), self.seeks.clone());
        let (published, listener) = (self.meter.published.clone(), self.listener.clone());
        let run = async move || {
            let (clock, spawner) = (WallClock::new(), InlineSpawner(arms.clone()));
            let mut builder = RunBuilder::new(graph, &clock, LINK_CAPACITY)
                .with_progress(&published)
                .with_ticker(Arc::new(clock));
            if let Some(seeks) = &seeks {
                builder = builder.with_seek_controller(seeks);
            }
            let (mutator, running) = builder.run_threaded_mutable(&spawner);
            let local = tokio::task::LocalSet::new();
            local.spawn_local(apply(mutator, changes, listener));
            arms.ending.give_up_after(|| GRACE, local.run_until(running)).await
        };
        let (arms, listener) = (self.arms.clone(), self.listener.clone());
        let has_finished = self.has_finished.clone();
        let finish = move |outcome: Result<_, G2gError>| {
            match (outcome.map(drop), arms.failure.lock().clone()) {
                (Ok(()), _) => {}
                (Err(G2gError::Shutdown), None) if arms.ending.is_abrupt() => {}
                (Err(G2gError::Shutdown), Some(error)) | (Err(error), _) => {
                    listener.fail("", &error!(Io, "{}", arms.log.explain(&error)));
                }
            }
            listener.end();
            has_finished.store(true, Ordering::SeqCst);
        };
        self.arms.spawn(run, finish).map_err(|cause| error!(Memory, "{}", errors::in_words(&cause)))
    }

    fn check_seek(&self) -> Result<()> {
        match self.seeks {
            Some(_) if self.has_finished.load(Ordering::SeqCst) => {
                Err(error!(Io, "the pipeline has ended"))
            }
            Some(_) => Ok(()),
            None => Err(error!(Io, "the pipeline's source cannot seek")),
        }
    }

    fn seek(&self, position: u64) -> Result<()> {
        let Some(seeks) = &self.seeks else { return self.check_seek() };
        let is_running = self.unstarted.lock().is_none();
        let flushed = self.hosts.iter().filter(|it| is_running && self.flushed.contains(&it.0));
        flushed.for_each(|(.., host)| host.cancel_until_flush());
        let wait = || {
            let ticket = seeks.seek(Seek::flush_to(position));
            while is_running && ticket.outcome().is_none() {
                self.check_seek()?;
                thread::sleep(Duration::from_millis(1));
            }
            Result::<_>::Ok(ticket.outcome())
        };
        match self.pending_seek.during(wait)? {
            Some(SeekOutcome::Refused(why)) => {
                Err(error!(Io, "the pipeline refused the seek: {why}"))
            }
            _ => Ok(()),
        }
    }

    fn set(&self, element: &str, property: &str, text: &str) -> Result<()> {
        let (node, value) = self.properties.check(element, property, text)?;
        if let Some((graph, _)) = &mut *self.unstarted.lock() {
            let is_taken = properties::set(graph, node, property, value);
            return is_taken
                .then_some(())
                .ok_or_else(|| properties::refusal(element, property, text));
        }
        if self.sources.contains(&node) {
            return Err(error!(
                Property,
                "on g2g, the source {element} cannot change while it runs"
            ));
        }
        // A run that has ended has no use for it.
        let _ = self.changes.send((element.into(), property.into(), value));
        Ok(())
    }

    fn progress(&self) -> Progress {
        self.meter.read()
    }

    fn end_streams(&self) -> bool {
        let is_open = !self.has_demuxer || self.meter.position().load(Ordering::Relaxed) > 0;
        is_open.then(|| self.arms.ending.end_streams()).is_some()
    }

    fn allow_end(&self) {
        self.seeks.iter().for_each(SeekController::let_run_end);
    }

    fn stop(&self) {
        self.arms.ending.abort();
        self.seeks.iter().for_each(SeekController::shutdown);
        let unstarted = self.unstarted.lock().take();
        drop(unstarted);
        self.arms.join();
    }
}
