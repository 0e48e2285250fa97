//! `concurrency`: a worker has several lanes, each a thread with one call of the same instance.
//!
//! So a call that overlaps others is timed, leased, ordered and failed as any worker's is.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::{Condvar, Mutex, RwLock};
use pyml_media::{Frame, Result, error};

use crate::remote::Peer;
use crate::runtime::{
    Attributes, Disposition, Emitter, Instance, Lifecycle, OnBegin, StreamEnd, Tasks,
};

/// A worker's instance, which has started.
pub(super) struct Primary {
    instance: Mutex<Box<dyn Instance>>,
    attributes: Arc<dyn Attributes>,
    tasks: Option<Arc<dyn Tasks>>,
    pub(super) peer: Option<Arc<dyn Peer>>,
    /// The number of property changes that it is up to date with.
    pub(super) applied: Arc<Mutex<u64>>,
    /// Calls with frames share it. Any other hook runs alone.
    calls: RwLock<()>,
    is_lost: AtomicBool,
}

impl Primary {
    pub(super) fn new(
        instance: Box<dyn Instance>,
        peer: Option<Arc<dyn Peer>>,
        applied: Arc<Mutex<u64>>,
    ) -> Self {
        let (attributes, tasks) = (instance.attributes(), instance.tasks());
        let (calls, is_lost) = Default::default();
        Self { instance: Mutex::new(instance), attributes, tasks, peer, applied, calls, is_lost }
    }

    pub(super) fn is_lost(&self) -> bool {
        self.is_lost.load(Ordering::Relaxed) || self.peer.as_ref().is_some_and(|it| !it.is_alive())
    }

    pub(super) fn lane(self: &Arc<Self>, on_begin: OnBegin) -> Result<Box<dyn Instance>> {
        let tasks = self.tasks.as_ref().ok_or_else(|| error!(Hook, "its calls cannot overlap"))?;
        Ok(Box::new(Lane { own: tasks.lane(on_begin)?, primary: self.clone() }))
    }
}

/// What the lanes of one worker share.
#[derive(Default)]
pub(super) struct LaneGroup {
    /// A failure to start is kept, so that `start` runs once.
    primary: Mutex<Option<Result<Arc<Primary>>>>,
    members: Mutex<usize>,
    left: Condvar,
}

impl LaneGroup {
    /// The first lane to ask, or to find it lost, has it started.
    pub(super) fn primary(&self, start: impl FnOnce() -> Result<Primary>) -> Result<Arc<Primary>> {
        let mut primary = self.primary.lock();
        primary.take_if(|it| it.as_ref().is_ok_and(|it| it.is_lost()));
        primary.get_or_insert_with(|| start().map(Arc::new)).clone()
    }
}

/// Counts a lane as running.
pub(super) struct Membership(pub(super) Arc<LaneGroup>);

impl Membership {
    pub(super) fn new(group: &Arc<LaneGroup>) -> Self {
        *group.members.lock() += 1;
        Self(group.clone())
    }

    /// Returns once every lane has left and the instance has stopped, since a worker's process
    /// ends with the thread that started it.
    pub(super) fn leave(self) -> Result<()> {
        let group = self.0.clone();
        drop(self);
        group.left.wait_while(&mut group.members.lock(), |members| *members > 0);
        let mut primary = group.primary.lock();
        let running = primary.take().and_then(Result::ok).filter(|it| !it.is_lost());
        running.map_or(Ok(()), |it| it.instance.lock().notify(Lifecycle::Stop))
    }
}

impl Drop for Membership {
    fn drop(&mut self) {
        *self.0.members.lock() -= 1;
        self.0.left.notify_all();
    }
}

struct Lane {
    own: Box<dyn Instance>,
    primary: Arc<Primary>,
}

impl Instance for Lane {
    fn attributes(&self) -> Arc<dyn Attributes> {
        self.primary.attributes.clone()
    }

    fn tasks(&self) -> Option<Arc<dyn Tasks>> {
        self.own.tasks()
    }

    fn is_lost(&self) -> bool {
        let is_lost = self.own.is_lost();
        self.primary.is_lost.fetch_or(is_lost, Ordering::Relaxed) || is_lost
    }

    fn notify(&mut self, event: Lifecycle) -> Result<()> {
        if event != Lifecycle::Flush {
            return Ok(());
        }
        let _alone = self.primary.calls.write();
        self.own.notify(event)
    }

    fn process(&mut self, frames: &mut [Frame], emitter: &mut dyn Emitter) -> Result<Disposition> {
        let _shared = self.primary.calls.read();
        self.own.process(frames, emitter)
    }

    fn process_each(
        &mut self,
        frames: &mut [Frame],
        emitter: &mut dyn Emitter,
    ) -> Result<Vec<Disposition>> {
        let _shared = self.primary.calls.read();
        self.own.process_each(frames, emitter)
    }

    fn drain(&mut self, emitter: &mut dyn Emitter) -> Result<()> {
        let _alone = self.primary.calls.write();
        self.own.drain(emitter)
    }

    fn end_stream(&mut self, end: StreamEnd, emitter: &mut dyn Emitter) -> Result<()> {
        self.own.end_stream(end, emitter)
    }

    fn produce(&mut self, emitter: &mut dyn Emitter) -> Result<Option<Disposition>> {
        self.own.produce(emitter)
    }
}
