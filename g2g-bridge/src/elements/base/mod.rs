//! The part of an element that is the same in every shape.

pub(crate) mod adapter;
mod backend;
pub(crate) mod executor;
pub(crate) mod links;
mod outlet;
pub(crate) mod rotation;

use std::sync::Arc;

use g2g_core::{AllocationParams, Caps, DomainSet, G2gError, LatencyReport, MemoryDomainKind};
use parking_lot::{Mutex, MutexGuard};
use pyml_catalogue::Role;
use pyml_host::{Driver, Plan, SystemClock, log};
use pyml_media::error;

use self::adapter::Adapter;
use self::backend::G2g;
use self::executor::HookThread;
use self::links::{Links, PacketSink, Ports, PushState};
use crate::caps;
use crate::caps::stream::StreamCaps;
use crate::hosted::Hosted;

pub(super) struct Base {
    pub(super) hosted: Arc<Hosted>,
    /// Present once the element is configured.
    run: Option<Run>,
    thread: HookThread,
    pub(super) pushed: PushState,
}

struct Run {
    plan: Plan,
    driver: Arc<Driver<G2g>>,
    /// A job has it locked while it runs.
    adapter: Arc<Mutex<Adapter>>,
}

impl Base {
    pub(super) fn new(hosted: Arc<Hosted>) -> Self {
        Self { hosted, run: None, thread: HookThread::default(), pushed: PushState::default() }
    }

    /// The first call imports the class, and makes every check that needs no instance.
    pub(super) fn adapter(&mut self) -> Result<MutexGuard<'_, Adapter>, G2gError> {
        let run = match &mut self.run {
            Some(run) => run,
            unset => {
                let (constraints, hosted) = (self.hosted.start()?, self.hosted.clone());
                let contract = constraints.contract.clone();
                let plan = contract.plan;
                let driver = Driver::new(hosted.host.clone(), contract, Arc::new(SystemClock));
                let adapter = Mutex::new(Adapter::new(hosted, constraints, driver.clone())).into();
                self.hosted.check(driver.start())?;
                unset.insert(Run { plan, driver, adapter })
            }
        };
        Ok(run.adapter.lock())
    }

    /// Checks an input's caps.
    pub(super) fn admit(&self, caps: &Caps) -> Result<Arc<StreamCaps>, G2gError> {
        let admitted = self.hosted.check(self.hosted.start()?.admit(caps))?;
        log!(self.hosted.bus, Debug, "input caps, from upstream: {}", admitted.format.caps);
        self.check_memory(caps).map(|()| admitted)
    }

    /// Refuses `cuda-frames` for a class with no hook for them, and for caps that g2g never has in CUDA memory.
    pub(super) fn check_memory(&self, caps: &Caps) -> Result<(), G2gError> {
        let contract = &self.hosted.start()?.contract;
        if !contract.wants_cuda {
            return Ok(());
        }
        self.hosted.check(self.hosted.host.check_cuda_hooks())?;
        if caps::fits_device(caps) {
            return Ok(());
        }
        let verb =
            if self.hosted.element_class.role == Role::Source { "gives" } else { "was given" };
        Err(self.hosted.fail(&error!(
            Memory,
            "with cuda-frames, {} needs NV12 or P010_10LE, the formats that g2g keeps in CUDA memory, but {verb} {}",
            contract.class,
            caps.to_gst_string()
        )))
    }

    pub(super) fn intercept(&self, offered: &Caps) -> Result<Caps, G2gError> {
        let accepted = self
            .hosted
            .constraints()
            .map_or(Some(offered.clone()), |constraints| constraints.accept(offered));
        accepted.ok_or(G2gError::CapsMismatch)
    }

    pub(super) fn input_domains(&self) -> DomainSet {
        self.hosted.constraints().map_or(DomainSet::ALL, |constraints| constraints.input_domains())
    }

    pub(super) fn output_memory(&self) -> MemoryDomainKind {
        self.hosted
            .constraints()
            .map_or(MemoryDomainKind::System, |constraints| constraints.output_memory())
    }

    /// Asks upstream for frames in the class's memory, if it takes only one kind.
    pub(super) fn proposal(&self, caps: &Caps) -> Option<AllocationParams> {
        let constraints = self.hosted.constraints()?;
        let Caps::RawVideo { format, width, height, .. } = caps else { return None };
        let bytes =
            format.unpadded_frame_bytes(width.fixed()?, height.fixed()?)?.try_into().ok()?;
        if constraints.contract.wants_cuda || constraints.takes_only_on_device(caps) {
            return Some(AllocationParams::cuda(bytes, 1, 1));
        }
        let takes_one_kind =
            constraints.input_domains() == DomainSet::only(MemoryDomainKind::System);
        takes_one_kind.then(|| AllocationParams::system(bytes, 1))
    }

    /// Present once the element is configured.
    pub(super) fn driver(&self) -> Option<&Driver<G2g>> {
        Some(&self.run.as_ref()?.driver)
    }

    pub(super) fn has_workers(&self) -> bool {
        self.run.as_ref().is_some_and(|run| run.driver.has_workers())
    }

    pub(super) fn late_count(&self) -> u64 {
        self.run.as_ref().map_or(0, |run| run.driver.late_count())
    }

    /// How long workers hold the frames of `input`.
    pub(super) fn latency(&self, input: Option<&StreamCaps>) -> LatencyReport {
        let Some(run) = self.run.as_ref().filter(|run| run.driver.keeps_order()) else {
            return LatencyReport::ZERO;
        };
        LatencyReport::buffered(
            run.driver.latency(input.map(|input| &*input.format)).as_nanos() as u64,
            None,
        )
    }

    /// Runs `job` where the hooks run, and then delivers what workers have ready.
    pub(super) async fn run<T: Send + 'static>(
        &mut self,
        links: Links<'_>,
        job: impl FnOnce(&mut Adapter, &mut dyn PacketSink) -> Result<T, G2gError> + Send + 'static,
    ) -> Result<T, G2gError> {
        let Run { plan, driver, adapter } = self.run.as_ref().ok_or(G2gError::NotConfigured)?;
        let (ports, adapter) = (Ports { links, state: &mut self.pushed, driver }, adapter.clone());
        let job = move |sink: &mut dyn PacketSink| {
            let adapter = &mut adapter.lock();
            let result = job(adapter, sink)?;
            adapter.deliver_ready(sink).map(|()| result)
        };
        self.thread.run(ports, plan.executor == pyml_host::Executor::Inline, job).await
    }

    /// In an application, a failure ends the stream, so that encoders give up the frames that they hold.
    pub(super) async fn end_if_failed<T>(
        &mut self,
        outcome: Result<T, G2gError>,
        links: Links<'_>,
    ) -> Result<T, G2gError> {
        if matches!(&outcome, Err(error) if *error != G2gError::Shutdown)
            && self.hosted.bus.is_in_application()
        {
            links.end().await;
        }
        outcome
    }
}

/// g2g has no call that ends an element: a seek can follow the end of the stream.
impl Drop for Base {
    fn drop(&mut self) {
        let (hosted, driver) = (self.hosted.clone(), self.run.take().map(|run| run.driver));
        // A job that the runner gave up may still wait for a worker.
        driver.iter().for_each(|driver| driver.flush_start());
        self.thread.finish(move || hosted.stop(driver.map_or(Ok(()), |driver| driver.stop())));
    }
}
