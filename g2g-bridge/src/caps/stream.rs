//! A link's caps, in g2g's terms and in the core's.

use std::sync::Arc;

use g2g_core::{Caps, MemoryDomain};
use pyml_media::caps::{CUDA_MEMORY, Structure};
use pyml_media::{Format, Result};

pub(crate) struct StreamCaps {
    pub(crate) caps: Caps,
    pub(crate) format: Arc<Format>,
    /// g2g's caps do not name the memory, so each frame says which format is its own.
    on_device: Arc<Format>,
    /// Whether the class takes this format in CUDA memory alone.
    pub(crate) needs_device: bool,
}

impl StreamCaps {
    /// `shown` is what the class is told of `caps`.
    pub(crate) fn new(caps: Caps, shown: &Structure, needs_device: bool) -> Result<Arc<Self>> {
        let format = |features| Format::parse(&shown.with_features(features).to_string());
        Ok(Arc::new(Self {
            caps,
            needs_device,
            format: format(None)?.into(),
            on_device: format(Some(CUDA_MEMORY))?.into(),
        }))
    }

    /// What a class's results must be. Only video frames are ever in CUDA memory.
    pub(crate) fn result_format(&self, cuda_memory: bool) -> &Arc<Format> {
        self.format_in(cuda_memory && self.format.video().is_some())
    }

    pub(crate) fn format_in(&self, cuda_memory: bool) -> &Arc<Format> {
        if cuda_memory { &self.on_device } else { &self.format }
    }
}

pub(crate) fn is_on_device(memory: &MemoryDomain) -> bool {
    matches!(memory, MemoryDomain::Cuda(_))
}
