//! Carries one job's results from a worker to whoever collects them.

use std::collections::VecDeque;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use parking_lot::{Condvar, Mutex, MutexGuard};
use pyml_media::{Analytics, Result, Timing, error};

use crate::host::Attempt;
use crate::runtime::{Disposition, Emission, Emitter};

/// How many results of one call may wait to be collected.
const LEAD: usize = 4;

/// A source's last step, and an order, have no disposition.
pub(super) type Outcome = Result<Attempt<Option<Disposition>>>;

#[derive(Default)]
struct State {
    emissions: VecDeque<Emission>,
    end: Option<(Outcome, Option<Arc<Analytics>>)>,
    /// Whether the ticket has been dropped, or wants no more emissions.
    is_abandoned: bool,
    waker: Option<Waker>,
}

#[derive(Default)]
struct Slip {
    state: Mutex<State>,
    changed: Condvar,
}

impl Slip {
    fn announce(&self, mut state: MutexGuard<State>) {
        let waker = state.waker.take();
        drop(state);
        self.changed.notify_all();
        waker.into_iter().for_each(Waker::wake);
    }
}

/// A claim on a job's results. Dropping it gives the job up.
pub struct Ticket {
    slip: Arc<Slip>,
    pub(crate) timing: Timing,
    pub(crate) discont: bool,
    /// The frame's, once the ticket is redeemed.
    pub(crate) analytics: Option<Arc<Analytics>>,
}

/// The worker's half of a ticket.
pub(super) struct Stub(Option<Arc<Slip>>);

pub(super) fn issue() -> (Ticket, Stub) {
    let slip = Arc::<Slip>::default();
    let stub = Stub(Some(slip.clone()));
    (Ticket { slip, timing: Timing::default(), discont: false, analytics: None }, stub)
}

impl Ticket {
    /// Ready once collecting it would give something at once.
    pub fn poll(&self, context: &mut Context) -> Poll<()> {
        let mut state = self.slip.state.lock();
        if state.end.is_some() || !state.emissions.is_empty() {
            return Poll::Ready(());
        }
        state.waker = Some(context.waker().clone());
        Poll::Pending
    }

    /// Waits for the job, and hands on each emission as it comes.
    pub(super) fn wait(&mut self, emitter: &mut dyn Emitter) -> Outcome {
        let mut was_refused = false;
        loop {
            let mut state = self.slip.state.lock();
            let is_idle = |state: &mut State| state.emissions.is_empty() && state.end.is_none();
            self.slip.changed.wait_while(&mut state, is_idle);
            let Some(emission) = state.emissions.pop_front() else {
                let outcome;
                (outcome, self.analytics) = state.end.take().expect("waited for");
                let cut_short = |disposition: Option<Disposition>| {
                    disposition.map(
                        |disposition| if was_refused { Disposition::Consumed } else { disposition },
                    )
                };
                return outcome.map(|attempt| attempt.map(cut_short));
            };
            self.slip.announce(state);
            if !was_refused && emitter.emit(emission).is_break() {
                was_refused = true;
                self.abandon();
            }
        }
    }

    pub(crate) fn redeem(&mut self, emitter: &mut dyn Emitter) -> Result<Attempt<Disposition>> {
        Ok(self.wait(emitter)?.map(|disposition| disposition.unwrap_or(Disposition::Consumed)))
    }

    fn abandon(&self) {
        let mut state = self.slip.state.lock();
        state.is_abandoned = true;
        self.slip.announce(state);
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.abandon();
    }
}

impl Stub {
    fn slip(&self) -> &Slip {
        self.0.as_ref().expect("taken only at the end")
    }

    pub(super) fn is_abandoned(&self) -> bool {
        self.slip().state.lock().is_abandoned
    }

    /// Only a job that is alone in its call `may_wait` for room: the ticket
    /// of an earlier frame in the call is not finished with until the call is.
    pub(super) fn emit(&self, emission: Emission, may_wait: bool) -> ControlFlow<()> {
        let slip = self.slip();
        let mut state = slip.state.lock();
        let is_full = |state: &mut State| state.emissions.len() >= LEAD && !state.is_abandoned;
        slip.changed.wait_while(&mut state, |state| may_wait && is_full(state));
        if state.is_abandoned {
            return ControlFlow::Break(());
        }
        state.emissions.push_back(emission);
        slip.announce(state);
        ControlFlow::Continue(())
    }

    pub(super) fn finish(&mut self, outcome: Outcome, analytics: Option<Arc<Analytics>>) {
        if let Some(slip) = self.0.take() {
            let mut state = slip.state.lock();
            state.end = Some((outcome, analytics));
            slip.announce(state);
        }
    }
}

impl Drop for Stub {
    fn drop(&mut self) {
        if self.0.is_some() {
            self.finish(Err(error!(Hook, "a worker ended before its work was done")), None);
        }
    }
}
