//! The part of an element that is the same in every shape.

pub(crate) mod downstream;
pub(crate) mod executor;
pub(crate) mod links;
pub(crate) mod station;

use std::collections::VecDeque;
use std::future::poll_fn;
use std::sync::Arc;
use std::task::Poll;

use g2g_core::{AllocationParams, Caps, DomainSet, G2gError, LatencyReport, MemoryDomainKind};
use parking_lot::{Mutex, MutexGuard};
use pyml_catalogue::Role;
use pyml_host::Plan;
use pyml_media::error;

use self::executor::Executor;
use self::links::{Links, PacketSink, Ports, PushState};
use self::station::{Arrival, Pending, Station};
use crate::caps;
use crate::caps::stream::StreamCaps;
use crate::hosted::Hosted;

pub(super) struct Shell {
    pub(super) hosted: Arc<Hosted>,
    /// Present once the element is configured. A job has it locked while it runs.
    station: Option<Arc<Mutex<Station>>>,
    executor: Executor,
    /// Known once there is a station.
    plan: Option<Plan>,
    /// The calls that workers have been given, oldest first.
    pending: VecDeque<Pending>,
    pub(super) tally: PushState,
}

impl Shell {
    pub(super) fn new(hosted: Arc<Hosted>) -> Self {
        Self {
            hosted,
            station: None,
            executor: Executor::default(),
            plan: None,
            pending: VecDeque::new(),
            tally: PushState::default(),
        }
    }

    /// The first call imports the class, and makes every check that needs no instance.
    pub(super) fn station(&mut self) -> Result<MutexGuard<'_, Station>, G2gError> {
        let station = match &mut self.station {
            Some(station) => station,
            unset => {
                let constraints = self.hosted.start()?;
                self.plan = Some(constraints.contract.plan);
                let station = Station::new(self.hosted.clone(), constraints);
                unset.insert(Arc::new(Mutex::new(station)))
            }
        };
        Ok(station.lock())
    }

    /// The stream for an input's caps.
    pub(super) fn admit(&self, caps: &Caps) -> Result<Arc<StreamCaps>, G2gError> {
        let constraints = self.hosted.start()?;
        let stream = constraints.admit(caps).map_err(|cause| self.hosted.fail(&cause))?;
        self.check_memory(caps)?;
        Ok(stream)
    }

    /// Refuses `cuda-frames` for a class with no hook for them, and for caps that g2g never has in CUDA memory.
    pub(super) fn check_memory(&self, caps: &Caps) -> Result<(), G2gError> {
        let contract = &self.hosted.start()?.contract;
        if !contract.wants_cuda {
            return Ok(());
        }
        self.hosted.host.check_cuda_hooks().map_err(|cause| self.hosted.fail(&cause))?;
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

    /// Asks upstream for pictures in the class's memory, if it takes only one kind.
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

    pub(super) fn has_crew(&self) -> bool {
        self.plan.is_some_and(|plan| plan.has_crew())
    }

    /// How long workers hold the frames of `input`.
    pub(super) fn latency(&self, input: Option<&StreamCaps>) -> LatencyReport {
        let held = |plan: Plan| plan.latency(input.map(|input| &*input.format)).as_nanos() as u64;
        let held = self.plan.filter(Plan::has_crew).map(held);
        held.map_or(LatencyReport::ZERO, |held| LatencyReport::buffered(held, None))
    }

    /// Makes one call with `lead` and the frames of any `others`, or has a worker make it.
    pub(super) async fn feed(
        &mut self,
        links: Links<'_>,
        lead: Arrival,
        mut others: Vec<Arrival>,
        may_go_on: bool,
    ) -> Result<(), G2gError> {
        if !self.has_crew() {
            return self
                .run(links, move |station, way| station.process(lead, &mut others, may_go_on, way))
                .await;
        }
        let pending = self.station()?.submit(lead, others, may_go_on)?;
        self.queue(links, pending).await
    }

    pub(super) async fn queue(
        &mut self,
        links: Links<'_>,
        pending: Pending,
    ) -> Result<(), G2gError> {
        self.pending.push_back(pending);
        self.collect(links).await
    }

    /// Sends on the workers' results, until there are none to wait for or it is time for the next packet.
    pub(super) async fn collect(&mut self, mut links: Links<'_>) -> Result<(), G2gError> {
        let depth = self.plan.map_or(0, |plan| plan.depth());
        while let Some(first) = self.pending.front() {
            let (signal, has_room) = (&self.hosted.signal, self.pending.len() < depth);
            // A lone worker gains little from the next frame, so with no lookout its result comes first.
            let is_ready = poll_fn(|context| match first.poll(context) {
                Poll::Pending if has_room && signal.has_more(context).unwrap_or(depth > 2) => {
                    Poll::Ready(false)
                }
                polled => polled.map(|()| true),
            });
            if !is_ready.await {
                break;
            }
            self.collect_first(links.reborrow()).await?;
        }
        Ok(())
    }

    async fn collect_first(&mut self, links: Links<'_>) -> Result<(), G2gError> {
        let Some(pending) = self.pending.pop_front() else { return Ok(()) };
        self.dispatch(links, |station, way| station.collect(pending, way)).await
    }

    /// Waits until all that workers have been given has left.
    pub(super) async fn settle(&mut self, mut links: Links<'_>) -> Result<(), G2gError> {
        while !self.pending.is_empty() {
            self.hosted.host.hurry();
            self.collect_first(links.reborrow()).await?;
        }
        Ok(())
    }

    /// A seek has thrown away what workers have, and what the class holds.
    pub(super) async fn flush(&mut self, links: Links<'_>) -> Result<(), G2gError> {
        self.pending.clear();
        self.dispatch(links, |station, way| station.flush(way)).await
    }

    /// Runs `job` where the hooks run, after every earlier call.
    pub(super) async fn run<T: Send + 'static>(
        &mut self,
        mut links: Links<'_>,
        job: impl FnOnce(&mut Station, &mut dyn PacketSink) -> Result<T, G2gError> + Send + 'static,
    ) -> Result<T, G2gError> {
        self.settle(links.reborrow()).await?;
        self.dispatch(links, job).await
    }

    async fn dispatch<T: Send + 'static>(
        &mut self,
        links: Links<'_>,
        job: impl FnOnce(&mut Station, &mut dyn PacketSink) -> Result<T, G2gError> + Send + 'static,
    ) -> Result<T, G2gError> {
        let station = self.station.clone().ok_or(G2gError::NotConfigured)?;
        let ports = Ports { links, tally: &mut self.tally };
        let is_inline = self.plan.is_some_and(|plan| plan.executor == pyml_host::Executor::Inline);
        self.executor.run(ports, is_inline, move |way| job(&mut station.lock(), way)).await
    }
}

/// g2g has no call that ends an element: a seek can follow the end of the stream.
impl Drop for Shell {
    fn drop(&mut self) {
        self.pending.clear();
        let hosted = self.hosted.clone();
        self.executor.finish(move || hosted.stop());
    }
}
