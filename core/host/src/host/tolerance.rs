//! What a frame's failure means for the run: the `on-error` setting.

use pyml_media::{Error, Result};

use super::{Attempt, Host};
use crate::Plan;
use crate::runtime::Disposition;

/// So many failures in a row end the run, whatever `on-error` says.
const MOST_IN_A_ROW: u32 = 100;

pub(super) struct Tolerance {
    drops_failures: bool,
    has_succeeded: bool,
    /// The length of the present run of failures, and the last of them.
    streak: Option<(u32, Error)>,
}

impl Tolerance {
    pub(super) fn new(plan: &Plan) -> Self {
        Self { drops_failures: plan.drops_failures, has_succeeded: false, streak: None }
    }

    /// Frames are judged in the order of their stream.
    pub(super) fn judge(
        &mut self,
        host: &Host,
        attempt: Attempt<Disposition>,
    ) -> Result<Disposition> {
        let disposition = match attempt {
            Attempt::Bypassed(disposition) => return Ok(disposition),
            Attempt::Done(disposition) => {
                (self.has_succeeded, self.streak) = (true, None);
                disposition
            }
            Attempt::Withdrawn => Disposition::Dropped,
            Attempt::Failed(cause) => {
                host.stats.count_error();
                if !self.drops_failures {
                    return Err(cause);
                }
                let count = self.streak.take().map_or(1, |(count, _)| count + 1);
                if count == MOST_IN_A_ROW {
                    return Err(cause.after(format_args!("{count} frames in a row have failed")));
                }
                (host.bus.warn)(&cause.after("dropping a frame"));
                self.streak = Some((count, cause));
                Disposition::Dropped
            }
        };
        if disposition == Disposition::Dropped {
            host.stats.count_drop();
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
