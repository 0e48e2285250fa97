//! The part of an element that is the same in every shape.

use std::sync::Arc;

use g2g_core::{AllocationParams, Caps, DomainSet, G2gError, MemoryDomainKind};
use parking_lot::{Mutex, MutexGuard};
use pyml_host::{Role, error};

use crate::caps;
use crate::executor::Executor;
use crate::hosting::Hosting;
use crate::ports::{Links, Ports, Tally, Way};
use crate::station::Station;
use crate::stream::Stream;

pub(super) struct Shell {
    pub(super) hosting: Arc<Hosting>,
    /// Present once the element is configured. A job has it locked while it runs.
    station: Option<Arc<Mutex<Station>>>,
    executor: Executor,
    pub(super) tally: Tally,
}

impl Shell {
    pub(super) fn new(hosting: Arc<Hosting>) -> Self {
        Self { hosting, station: None, executor: Executor::default(), tally: Tally::default() }
    }

    /// The first call imports the class, and makes every check that needs no instance.
    pub(super) fn station(&mut self) -> Result<MutexGuard<'_, Station>, G2gError> {
        let station = match &mut self.station {
            Some(station) => station,
            unset => {
                let station = Station::new(self.hosting.clone(), self.hosting.start()?);
                unset.insert(Arc::new(Mutex::new(station)))
            }
        };
        Ok(station.lock())
    }

    /// The stream for an input's caps.
    pub(super) fn admit(&self, caps: &Caps) -> Result<Arc<Stream>, G2gError> {
        let terms = self.hosting.start()?;
        let stream = terms.admit(caps).map_err(|cause| self.hosting.fail(&cause))?;
        self.check_memory(caps)?;
        Ok(stream)
    }

    /// Refuses `cuda-frames` for a class with no hook for them, and for caps that g2g never has in CUDA memory.
    pub(super) fn check_memory(&self, caps: &Caps) -> Result<(), G2gError> {
        let contract = &self.hosting.start()?.contract;
        if !contract.wants_cuda {
            return Ok(());
        }
        self.hosting.host.check_cuda_hooks().map_err(|cause| self.hosting.fail(&cause))?;
        if caps::fits_device(caps) {
            return Ok(());
        }
        let verb = if self.hosting.blueprint.role == Role::Source { "gives" } else { "was given" };
        Err(self.hosting.fail(&error!(
            Memory,
            "with cuda-frames, {} needs NV12 or P010_10LE, the formats that g2g keeps in CUDA memory, but {verb} {}",
            contract.class,
            caps.to_gst_string()
        )))
    }

    pub(super) fn intercept(&self, offered: &Caps) -> Result<Caps, G2gError> {
        let accepted =
            self.hosting.terms().map_or(Some(offered.clone()), |terms| terms.accept(offered));
        accepted.ok_or(G2gError::CapsMismatch)
    }

    pub(super) fn input_domains(&self) -> DomainSet {
        self.hosting.terms().map_or(DomainSet::ALL, |terms| terms.input_domains())
    }

    pub(super) fn output_memory(&self) -> MemoryDomainKind {
        self.hosting.terms().map_or(MemoryDomainKind::System, |terms| terms.output_memory())
    }

    /// Asks upstream for pictures in the class's memory, if it takes only one kind.
    pub(super) fn proposal(&self, caps: &Caps) -> Option<AllocationParams> {
        let terms = self.hosting.terms()?;
        let Caps::RawVideo { format, width, height, .. } = caps else { return None };
        let bytes =
            format.unpadded_frame_bytes(width.fixed()?, height.fixed()?)?.try_into().ok()?;
        if terms.contract.wants_cuda || terms.takes_only_on_device(caps) {
            return Some(AllocationParams::cuda(bytes, 1, 1));
        }
        let takes_one_kind = terms.input_domains() == DomainSet::only(MemoryDomainKind::System);
        takes_one_kind.then(|| AllocationParams::system(bytes, 1))
    }

    /// Runs `job` where the hooks run.
    pub(super) async fn run<T: Send + 'static>(
        &mut self,
        links: Links<'_>,
        job: impl FnOnce(&mut Station, &mut dyn Way) -> Result<T, G2gError> + Send + 'static,
    ) -> Result<T, G2gError> {
        let station = self.station.clone().ok_or(G2gError::NotConfigured)?;
        let ports = Ports { links, tally: &mut self.tally };
        self.executor.run(ports, move |way| job(&mut station.lock(), way)).await
    }
}

/// g2g has no call that ends an element: a seek can follow the end of the stream.
impl Drop for Shell {
    fn drop(&mut self) {
        let hosting = self.hosting.clone();
        self.executor.finish(move || hosting.stop());
    }
}
