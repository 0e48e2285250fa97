//! Takes what comes of each call to the outlet, whether the call is made inline or by a worker.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use pyml_catalogue::{Convention, Role};
use pyml_media::{Analytics, Error, Result, Timing};

use super::backend::{Backend, Flow, Outlet};
use super::error_policy::ErrorPolicy;
use super::pusher::{MuxedStream, MuxedStreams, Pusher};
use super::sideways::Sideways;
use super::skip::Skipping;
use super::skip::carry::{Carrier, Destination};
use super::time::timeline::{Timeline, audio_length};
use crate::objects::Visit;
use crate::runtime::{Disposition, Emitter, StreamEnd};
use crate::workers::pool::WorkerPool;
use crate::workers::slot::{CallResult, Command, InstanceSlot, Outcome, Run};
use crate::{Host, Target, log};

/// What delivery needs to know of a call's first frame, apart from its buffer.
pub(super) struct Lead<B: Backend> {
    pub(super) route: B::Route,
    pub(super) stream: usize,
    /// Whether that stream is one of a muxer's, and so has a way out of its own.
    pub(super) is_muxed: bool,
    pub(super) timing: Timing,
    /// When it came, if its delay is to be measured.
    pub(super) arrived: Option<u64>,
    /// On a live stream, the nanoseconds until the next frame.
    pub(super) live_interval: Option<u64>,
    pub(super) discont: bool,
    /// If not, only what the class makes of it is pushed.
    pub(super) may_forward: bool,
    /// What becomes of it, if it does not wait for the class.
    pub(super) bypass: Option<Disposition>,
    pub(super) sideways: Option<Box<Sideways>>,
    pub(super) skipping: Option<Box<Skipping>>,
    pub(super) visit: Option<Arc<Visit>>,
}

/// The analytics of a frame that is to be forwarded, and whether it follows a loss.
type Forward = (Option<Arc<Analytics>>, bool);

/// The output side of a run. Its lock keeps an inline instance's hooks from overlapping.
pub(super) struct Delivery<B: Backend> {
    run: Run,
    /// The inline instance's.
    pub(super) slot: InstanceSlot,
    timelines: Timelines,
    streams: MuxedStreams<B>,
    policy: ErrorPolicy,
    pub(super) carrier: Carrier,
    /// The streams that have lost data, and have had no output to mark since.
    unmarked_losses: BTreeSet<usize>,
}

#[derive(Default)]
struct Timelines {
    lone: Timeline,
    muxed: BTreeMap<usize, Timeline>,
}

impl Timelines {
    #[inline]
    fn of(&mut self, muxed: Option<usize>) -> &mut Timeline {
        muxed.map_or(&mut self.lone, |stream| self.muxed.entry(stream).or_default())
    }
}

/// Ends the stream with an error of the core's.
pub(super) fn fail<B: Backend>(host: &Host, cause: &Error) -> B::Error {
    host.fail(cause);
    B::flow_error(cause)
}

/// Fails if the stream has ended with an error.
pub(super) fn check<B: Backend>(host: &Host) -> Flow<B> {
    host.failure().map_or(Ok(()), |cause| Err(B::flow_error(&cause)))
}

impl<B: Backend> Delivery<B> {
    pub(super) fn new(run: Run) -> Self {
        Self {
            slot: InstanceSlot::new(run.clone(), true),
            timelines: Timelines::default(),
            streams: MuxedStreams {
                all: BTreeMap::new(),
                latest: None,
                returns_kept_frames: false,
            },
            policy: ErrorPolicy::new(&run.contract.plan),
            carrier: Carrier::new(run.clone()),
            unmarked_losses: BTreeSet::new(),
            run,
        }
    }

    /// Has the stream's next output say that data is missing before it.
    pub(super) fn mark_loss(&mut self, stream: usize) {
        self.unmarked_losses.insert(stream);
    }

    pub(super) fn restart_times(&mut self) {
        self.timelines = Timelines::default();
    }

    /// Pushes the outputs of `call` as they come. Forwarding the frame is left to the caller.
    pub(super) fn frame(
        &mut self,
        buffer: &B::Buffer,
        lead: &Lead<B>,
        outlet: &mut impl Outlet<B>,
        call: impl FnOnce(&mut InstanceSlot, &mut dyn Emitter) -> CallResult,
    ) -> Flow<B, Option<Forward>> {
        let Self { run, slot, timelines, streams, policy, carrier, unmarked_losses } = self;
        let host = &run.host;
        check::<B>(host)?;
        let Lead { ref route, stream, timing, discont, may_forward, .. } = *lead;
        let muxed = lead.is_muxed.then_some(stream);
        if lead.is_muxed {
            let new = || MuxedStream { route: route.clone(), owed: 0, has_had_output: false };
            streams.all.entry(stream).or_insert_with(new).route.clone_from(route);
            streams.latest = muxed;
        }
        let format = B::output_format(route).map(|it| &**it);
        let mut pusher = Pusher {
            run,
            stamper: timelines.of(muxed).during(
                timing,
                audio_length(B::input_format(buffer), buffer),
                discont,
                format,
            ),
            outlet,
            streams,
            route,
            muxed,
            input: Some((buffer, timing)),
            is_live: lead.live_interval.is_some(),
            discont: discont | (!unmarked_losses.is_empty() && unmarked_losses.remove(&stream)),
            flow: Ok(()),
        };
        let call = |slot: &mut InstanceSlot, emitter: &mut dyn Emitter| match &lead.visit {
            None => call(slot, emitter),
            Some(visit) => call(slot, &mut visit.completing(emitter)),
        };
        let (outcome, mut analytics) = match &lead.skipping {
            None => call(slot, &mut pusher),
            Some(frame) => {
                let to = Destination { stream, muxed, emitter: &mut pusher, policy };
                carrier.frame(frame, to, |emitter| call(slot, emitter))
            }
        };
        if let Some(visit) = &lead.visit {
            visit.complete(&mut analytics, matches!(outcome, Ok(Outcome::Done(_))));
        }
        if let (Some(arrived), Ok(Outcome::Done(_) | Outcome::Failed(_))) = (lead.arrived, &outcome)
        {
            host.stats().streams.count_frame(stream, run.clock.now() - arrived);
        }
        let disposition = outcome.and_then(|outcome| policy.apply(host, stream, muxed, outcome));
        let disposition = disposition.map_err(|cause| fail::<B>(host, &cause))?;
        log!(host.bus, Frame, "stream {stream}, {timing}: {disposition:?}");
        let is_forwarded =
            disposition == Disposition::Forward && may_forward && host.role != Role::Sink;
        let discont = pusher.discont;
        if discont && !is_forwarded {
            unmarked_losses.insert(stream);
        }
        pusher.finish(Some(disposition))?;
        if let Some(known) = muxed.and_then(|stream| streams.all.get_mut(&stream)) {
            known.owed += i64::from(disposition == Disposition::Consumed);
            known.has_had_output |= is_forwarded;
        }
        if let (Some(sideways), Some(analytics)) = (&lead.sideways, &mut analytics) {
            sideways.restore(analytics);
        }
        Ok(is_forwarded.then_some((analytics, discont)))
    }

    /// Frees what was kept for one of a muxer's streams.
    pub(super) fn end_stream(
        &mut self,
        stream: usize,
        pool: Option<&WorkerPool>,
        outlet: &mut impl Outlet<B>,
    ) -> Flow<B> {
        self.policy.forget(stream);
        self.carrier.forget(Some(stream));
        self.drain_stream(StreamEnd { stream, is_gone: true }, pool, outlet)?;
        let MuxedStreams { all, returns_kept_frames, .. } = &mut self.streams;
        let is_held = self.run.contract.convention == Convention::Pyml
            && all
                .get(&stream)
                .is_some_and(|it| it.owed > 0 && (*returns_kept_frames || !it.has_had_output));
        if is_held {
            log!(
                self.run.host.bus,
                Debug,
                "stream {stream} stays open for frames that the class holds"
            );
            outlet.keep_open(stream);
        } else {
            all.remove(&stream);
            self.timelines.muxed.remove(&stream);
        }
        Ok(())
    }

    /// A `pyml` class has one instance for all streams, and is not told.
    fn drain_stream(
        &mut self,
        end: StreamEnd,
        pool: Option<&WorkerPool>,
        outlet: &mut impl Outlet<B>,
    ) -> Flow<B> {
        let is_told = self.run.contract.convention != Convention::Pyml;
        let Some(known) = self.streams.all.get(&end.stream).filter(|_| is_told) else {
            return Ok(());
        };
        let route = known.route.clone();
        self.execute(Command::EndStream(end), pool, (&route, Some(end.stream)), outlet).map(drop)
    }

    /// Behind a muxer, an output that belongs to no stream takes that of the latest frame.
    pub(super) fn drain(
        &mut self,
        route: &B::Route,
        pool: Option<&WorkerPool>,
        outlet: &mut impl Outlet<B>,
    ) -> Flow<B> {
        for stream in self.carrier.busy_streams() {
            let own = self.streams.all.get(&stream).map(|known| known.route.clone());
            let to = (own.as_ref().unwrap_or(route), own.is_some().then_some(stream));
            self.outside_call(to, outlet, |_, carrier, policy, emitter| {
                let mut to = Destination { stream, muxed: to.1, emitter, policy };
                carrier.collect(&mut to, None).map(|_| None)
            })?;
        }
        self.policy.end().map_err(|cause| fail::<B>(&self.run.host, &cause))?;
        for stream in Vec::from_iter(self.streams.all.keys().copied()) {
            self.drain_stream(StreamEnd { stream, is_gone: false }, pool, outlet)?;
        }
        let MuxedStreams { all, latest, .. } = &self.streams;
        let last = latest.and_then(|stream| all.get_key_value(&stream)).or(all.last_key_value());
        let (muxed, last) = last.map(|(stream, known)| (*stream, known.route.clone())).unzip();
        self.execute(Command::Drain, pool, (last.as_ref().unwrap_or(route), muxed), outlet)?;
        self.streams.all.values_mut().for_each(|known| known.owed = 0);
        Ok(())
    }

    pub(super) fn flush(&mut self, pool: Option<&WorkerPool>) -> Result<()> {
        self.restart_times();
        self.carrier.forget(None);
        self.streams.all.values_mut().for_each(|known| known.owed = 0);
        pool.map_or_else(|| self.slot.flush(), WorkerPool::flush)
    }

    /// Has every instance carry out a command, and pushes their outputs one instance after another.
    /// Returns whether that was a step of a source that has more.
    pub(super) fn command(
        &mut self,
        command: Command,
        pool: Option<&WorkerPool>,
        route: &B::Route,
        outlet: &mut impl Outlet<B>,
    ) -> Flow<B, bool> {
        self.execute(command, pool, (route, None), outlet)
    }

    fn execute(
        &mut self,
        command: Command,
        pool: Option<&WorkerPool>,
        to: (&B::Route, Option<usize>),
        outlet: &mut impl Outlet<B>,
    ) -> Flow<B, bool> {
        self.outside_call(to, outlet, |slot, _, _, emitter| match pool {
            None => slot.execute(command, emitter),
            Some(pool) => pool.broadcast(command, &Target::of_frame(emitter, 0)).and_then(|jobs| {
                jobs.into_iter().try_fold(None, |_, job| {
                    match job.wait(|emission| emitter.emit(emission)).0? {
                        Outcome::Done(disposition) => Ok(disposition),
                        _ => Ok(None),
                    }
                })
            }),
        })
    }

    /// Pushes the outputs of `work`, which belong to no input. Returns whether it had a disposition.
    fn outside_call(
        &mut self,
        (route, muxed): (&B::Route, Option<usize>),
        outlet: &mut impl Outlet<B>,
        work: impl FnOnce(
            &mut InstanceSlot,
            &mut Carrier,
            &mut ErrorPolicy,
            &mut dyn Emitter,
        ) -> Result<Option<Disposition>>,
    ) -> Flow<B, bool> {
        let Self { run, slot, timelines, streams, carrier, policy, .. } = self;
        check::<B>(&run.host)?;
        let mut pusher = Pusher {
            run,
            stamper: timelines.of(muxed).after(B::output_format(route).map(|it| &**it)),
            outlet,
            streams,
            route,
            muxed,
            input: None,
            is_live: false,
            discont: false,
            flow: Ok(()),
        };
        let disposition = work(slot, carrier, policy, &mut pusher);
        let disposition = disposition.map_err(|cause| fail::<B>(&run.host, &cause))?;
        pusher.finish(disposition).map(|()| disposition.is_some())
    }
}
