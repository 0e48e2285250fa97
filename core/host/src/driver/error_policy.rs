//! What a frame's failure means for the run: the `on-error` setting.

use std::collections::BTreeSet;

use pyml_media::{Error, Result};

use crate::runtime::Disposition;
use crate::workers::slot::Outcome;
use crate::{Host, Plan};

/// So many failures in a row end the run, whatever `on-error` says.
const MOST_IN_A_ROW: u32 = 100;

pub(super) struct ErrorPolicy {
    drops_failures: bool,
    has_succeeded: bool,
    /// The length of the present run of failures, and the last of them.
    streak: Option<(u32, Error)>,
    /// The muxer's streams whose latest frame succeeded. While there is one, the run is worth keeping.
    healthy: BTreeSet<usize>,
}

impl ErrorPolicy {
    pub(super) fn new(plan: &Plan) -> Self {
        let (has_succeeded, streak, healthy) = Default::default();
        Self { drops_failures: plan.drops_failures, has_succeeded, streak, healthy }
    }

    pub(super) fn forget(&mut self, stream: usize) {
        self.healthy.remove(&stream);
    }

    /// Frames come here in the order of their stream.
    pub(super) fn apply(
        &mut self,
        host: &Host,
        stream: usize,
        muxed: Option<usize>,
        outcome: Outcome<Disposition>,
    ) -> Result<Disposition> {
        let disposition = match outcome {
            Outcome::Bypassed(disposition) => return Ok(disposition),
            // It was counted when that happened.
            Outcome::Replaced => return Ok(Disposition::Dropped),
            Outcome::Done(disposition) => {
                self.healthy.extend(muxed);
                (self.has_succeeded, self.streak) = (true, None);
                disposition
            }
            Outcome::Withdrawn => Disposition::Dropped,
            Outcome::Failed(cause) => {
                host.stats().count_error();
                if !self.drops_failures {
                    return Err(cause);
                }
                let count = self.streak.take().map_or(1, |(count, _)| count + 1);
                self.forget(stream);
                if count >= MOST_IN_A_ROW && self.healthy.is_empty() {
                    return Err(cause.after(format_args!("{count} frames in a row have failed")));
                }
                host.bus.warn(&cause.after("dropping a frame"));
                self.streak = Some((count, cause));
                Disposition::Dropped
            }
        };
        if disposition == Disposition::Dropped {
            host.stats().count_drop(stream);
        }
        Ok(disposition)
    }

    /// Fails a stream that has ended with nothing but failures.
    pub(super) fn end(&self) -> Result<()> {
        match self.streak.as_ref().filter(|_| !self.has_succeeded) {
            Some((_, last)) => Err(last.after("every frame has failed")),
            None => Ok(()),
        }
    }
}
