//! What a frame's failure means for the run: the `on-error` setting.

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
}

impl ErrorPolicy {
    pub(super) fn new(plan: &Plan) -> Self {
        Self { drops_failures: plan.drops_failures, has_succeeded: false, streak: None }
    }

    /// Frames come here in the order of their stream.
    pub(super) fn apply(
        &mut self,
        host: &Host,
        outcome: Outcome<Disposition>,
    ) -> Result<Disposition> {
        let disposition = match outcome {
            Outcome::Bypassed(disposition) => return Ok(disposition),
            Outcome::Done(disposition) => {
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
                if count == MOST_IN_A_ROW {
                    return Err(cause.after(format_args!("{count} frames in a row have failed")));
                }
                host.bus.warn(&cause.after("dropping a frame"));
                self.streak = Some((count, cause));
                Disposition::Dropped
            }
        };
        if disposition == Disposition::Dropped {
            host.stats().count_drop();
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
