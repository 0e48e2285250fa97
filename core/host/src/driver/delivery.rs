//! Takes what comes of each call to the outlet, whether the call is made inline or by a worker.

use std::ops::ControlFlow;
use std::sync::Arc;

use pyml_catalogue::Role;
use pyml_media::{Analytics, Error, Format, Geometry, Pad, Result, Timing};

use super::backend::{Backend, Flow, Outlet, Output};
use super::error_policy::ErrorPolicy;
use super::sideways::Sideways;
use super::timeline::{Stamper, Timeline, audio_length};
use crate::runtime::{Disposition, Emission, Emitter};
use crate::workers::pool::WorkerPool;
use crate::workers::slot::{Command, InstanceSlot, Outcome, Run};
use crate::{Host, Target, log};

/// What delivery needs to know of a call's first frame, apart from its buffer.
pub(super) struct Lead<B: Backend> {
    pub(super) route: B::Route,
    pub(super) stream: usize,
    pub(super) timing: Timing,
    pub(super) discont: bool,
    /// If not, only what the class makes of it is pushed.
    pub(super) may_forward: bool,
    pub(super) sideways: Option<Box<Sideways>>,
}

/// How a call went, and its first frame's analytics.
pub(super) type CallResult = (Result<Outcome<Disposition>>, Option<Arc<Analytics>>);

/// The analytics of a frame that is to be forwarded, and whether it follows a loss.
type Forward = (Option<Arc<Analytics>>, bool);

/// The output side of a run. Its lock keeps an inline instance's hooks from overlapping.
pub(super) struct Delivery {
    host: Arc<Host>,
    /// The inline instance's.
    pub(super) slot: InstanceSlot,
    pub(super) timeline: Timeline,
    pub(super) policy: ErrorPolicy,
    /// The stream that has lost data, and has had no output to mark since.
    unmarked_loss: Option<usize>,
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

impl Delivery {
    pub(super) fn new(run: Run) -> Self {
        let (host, policy) = (run.host.clone(), ErrorPolicy::new(&run.contract.plan));
        Self {
            host,
            slot: InstanceSlot::new(run, true),
            timeline: Timeline::default(),
            policy,
            unmarked_loss: None,
        }
    }

    /// Pushes the outputs of `call` as they come. Forwarding the frame is left to the caller.
    pub(super) fn frame<B: Backend>(
        &mut self,
        buffer: &B::Buffer,
        lead: &Lead<B>,
        outlet: &mut impl Outlet<B>,
        call: impl FnOnce(&mut InstanceSlot, &mut dyn Emitter) -> CallResult,
    ) -> Flow<B, Option<Forward>> {
        let Self { host, slot, timeline, policy, .. } = self;
        check::<B>(host)?;
        let Lead { ref route, stream, timing, discont, may_forward, .. } = *lead;
        let length = audio_length(B::input_format(buffer), buffer);
        let stamper =
            timeline.during(timing, length, discont, B::output_format(route).map(|it| &**it));
        let discont = discont | self.unmarked_loss.take_if(|lossy| *lossy == stream).is_some();
        let mut pusher =
            Pusher { stamper, outlet, route, input: Some(buffer), discont, flow: Ok(()) };
        let (outcome, mut analytics) = call(slot, &mut pusher);
        let disposition = outcome.and_then(|outcome| policy.apply(host, outcome));
        let disposition = disposition.map_err(|cause| fail::<B>(host, &cause))?;
        log!(host.bus, Frame, "stream {stream}, {timing}: {disposition:?}");
        let is_forwarded =
            disposition == Disposition::Forward && may_forward && host.role != Role::Sink;
        let discont = pusher.discont;
        if discont && !is_forwarded {
            self.unmarked_loss = Some(stream);
        }
        pusher.finish(Some(disposition))?;
        if let (Some(sideways), Some(analytics)) = (&lead.sideways, &mut analytics) {
            sideways.restore(analytics);
        }
        Ok(is_forwarded.then_some((analytics, discont)))
    }

    /// Has every instance carry out a command, and pushes their outputs one instance after another.
    /// Returns whether that was a step of a source that has more.
    pub(super) fn command<B: Backend>(
        &mut self,
        command: Command,
        pool: Option<&WorkerPool>,
        route: &B::Route,
        outlet: &mut impl Outlet<B>,
    ) -> Flow<B, bool> {
        let Self { host, slot, timeline, .. } = self;
        check::<B>(host)?;
        let stamper = timeline.after(B::output_format(route).map(|it| &**it));
        let mut pusher =
            Pusher { stamper, outlet, route, input: None, discont: false, flow: Ok(()) };
        let disposition = match pool {
            None => slot.execute(command, &mut pusher),
            Some(pool) => pool.broadcast(command, &Target::of_frame(&pusher, 0)).and_then(|jobs| {
                jobs.into_iter().try_fold(None, |_, job| {
                    match job.wait(|emission| pusher.emit(emission)).0? {
                        Outcome::Done(disposition) => Ok(disposition),
                        _ => Ok(None),
                    }
                })
            }),
        };
        let disposition = disposition.map_err(|cause| fail::<B>(host, &cause))?;
        pusher.finish(disposition).map(|()| disposition.is_some())
    }
}

/// Stamps and pushes the outputs of one call.
struct Pusher<'a, B: Backend, O> {
    stamper: Stamper<'a>,
    outlet: &'a mut O,
    route: &'a B::Route,
    input: Option<&'a B::Buffer>,
    /// For the next buffer on `src`.
    discont: bool,
    /// How the last push went.
    flow: Flow<B>,
}

impl<B: Backend, O: Outlet<B>> Pusher<'_, B, O> {
    /// Accounts for the time that the call left empty.
    fn finish(self, disposition: Option<Disposition>) -> Flow<B> {
        let [text, main] = disposition.map_or([None; 2], |it| self.stamper.gaps(it));
        self.flow?;
        if let Some(timing) = text.filter(|_| self.outlet.has_text_src()) {
            self.outlet.gap(self.route, Pad::TextSrc, timing)?;
        }
        main.map_or(Ok(()), |timing| self.outlet.gap(self.route, Pad::Src, timing))
    }
}

impl<B: Backend, O: Outlet<B>> Emitter for Pusher<'_, B, O> {
    fn format(&self, _: usize) -> Option<Arc<Format>> {
        B::output_format(self.route).cloned()
    }

    fn has_text_src(&self) -> bool {
        self.outlet.has_text_src()
    }

    fn emit(&mut self, emission: Emission) -> ControlFlow<()> {
        if self.flow.is_ok() {
            let timing = self.stamper.stamp(&emission);
            let Emission { pad, data, size, pts, mut analytics, .. } = emission;
            if let Some(analytics) = &mut analytics {
                let negotiated = B::output_format(self.route).and_then(|format| format.geometry());
                analytics.stretch(size.zip(negotiated).map(|(size, it)| Geometry { size, ..it }));
            }
            let discont = pad == Pad::Src && std::mem::take(&mut self.discont);
            let output =
                Output { pad, data, size, timing, has_own_pts: pts.is_some(), discont, analytics };
            self.flow = self.outlet.push(self.route, self.input, output);
        }
        if self.flow.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    }
}
