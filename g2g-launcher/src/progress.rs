//! How far a run has come. Few of g2g's elements know a file's duration, so FFmpeg is asked.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use g2g_core::runtime::{GraphNode, GraphNodeRef, PipelineProgress};
use g2g_core::{Graph, NodeId};
use pyml_host::progress::Progress;

pub(crate) struct Meter {
    /// For the runner to fill in.
    pub(crate) published: PipelineProgress,
    /// What has left a demuxer. 0 if nothing has.
    demuxed: Arc<AtomicU64>,
    files: Vec<PathBuf>,
    duration: OnceLock<Option<u64>>,
}

impl Meter {
    pub(crate) fn new(graph: &Graph<GraphNode>) -> Self {
        let file = |node| match graph.element(NodeId(node))? {
            GraphNodeRef::Source(source) => Some(source.get_property("location")?.as_str()?.into()),
            _ => None,
        };
        let files = (0..graph.node_count() as u32).filter_map(file).collect();
        let (published, demuxed, duration) = Default::default();
        Self { published, demuxed, files, duration }
    }

    pub(crate) fn position(&self) -> &Arc<AtomicU64> {
        &self.demuxed
    }

    pub(crate) fn reads_a_file(&self) -> bool {
        self.files.iter().any(|file| file.is_file())
    }

    pub(crate) fn read(&self) -> Progress {
        let demuxed = Some(self.demuxed.load(Ordering::Relaxed)).filter(|time| *time > 0);
        let longest = || self.files.iter().filter_map(|file| duration_of(file)).max();
        Progress {
            position: demuxed.or(self.published.position()),
            duration: self.published.duration().or_else(|| *self.duration.get_or_init(longest)),
        }
    }
}

#[cfg(feature = "desktop")]
fn duration_of(file: &Path) -> Option<u64> {
    // To open a pipe would take its data from the pipeline, and a relative name could be a URL.
    let file = file.canonicalize().ok().filter(|it| it.is_file() && it.to_str().is_some())?;
    let microseconds = ffmpeg_next::format::input(&file).ok()?.duration();
    u64::try_from(microseconds).ok()?.checked_mul(1000)
}

#[cfg(not(feature = "desktop"))]
fn duration_of(_: &Path) -> Option<u64> {
    None
}
