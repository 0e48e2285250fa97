//! `when-busy=skip`: gives the workers the newest frames, which do not wait for them.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::Driver;
use super::backend::{Backend, Flow, Input, Outlet};
use super::delivery::{Lead, fail};
use super::dispatch::{Item, Pending};
use super::skip::Turn;
use crate::workers::call::Call;
use crate::workers::job::Job;

/// A frame waits this long for an idle class whose calls are shorter, and so gets its own results.
const PATIENCE: Duration = Duration::from_millis(8);

impl<B: Backend> Driver<B> {
    /// For a frame whose turn is in the background, a job with a second handle on it.
    pub(super) fn background_job(
        &self,
        first: &Input<B>,
        others: &mut Vec<Input<B>>,
        lead: &Lead<B>,
        outlet: &impl Outlet<B>,
    ) -> Flow<B, Option<Job>> {
        let Some(skipping) = lead.skipping.as_ref().filter(|it| it.turn == Turn::Background) else {
            return Ok(None);
        };
        let buffer = B::share(&first.buffer).map_err(|cause| fail::<B>(&self.run.host, &cause))?;
        let (route, rotation) = (first.route.clone(), first.rotation.clone());
        let shared =
            Input { buffer, route, rotation, analytics: first.analytics.clone(), ..*first };
        let (mut job, handle, _) = Self::new_job(shared, std::mem::take(others), outlet);
        job.visit.clone_from(&lead.visit);
        handle.take_any_number();
        skipping.job.set(Some(handle));
        Ok(Some(job))
    }

    /// The frames of `call` replace those of their streams that still wait for a worker. A file
    /// loses no frame, so its `item` waits until there is a first result.
    pub(super) fn submit_in_background(
        &self,
        call: Call,
        item: Item<B>,
        outlet: &mut impl Outlet<B>,
    ) -> Flow<B> {
        let pool = self.pool.get().expect("the plan has workers");
        self.wait_for_room(outlet)?;
        self.run.pace.is_wanted.store(true, Relaxed);
        let is_quick = !pool.is_busy() && self.run.pace.calls.high() < PATIENCE.as_nanos() as u64;
        let mut call = Some(call);
        if pool.join(&mut call, |_| true).is_none() {
            pool.submit(call).map_err(|cause| fail::<B>(&self.run.host, &cause))?;
        }
        let mut patience = is_quick.then_some(PATIENCE);
        for part in &item {
            let Pending::Frame(_, lead @ Lead { skipping: Some(skipping), .. }, _) = part else {
                continue;
            };
            let Some(job) = skipping.job.take() else { continue };
            let is_first =
                lead.live_interval.is_none() && !self.schedules.lock().has_result(lead.stream);
            if is_first || patience.is_some() {
                pool.close_batch();
                if !job.succeeds_within(patience.filter(|_| !is_first)) {
                    patience = None;
                } else {
                    self.schedules.lock().note_result(lead.stream);
                }
            }
            skipping.job.set(Some(job));
        }
        self.add_to_queue(item)
    }
}
