//! A batch that arrives whole, as from `streammux`: one call, and a ticket for each frame.

use super::queue::Job;
use super::{Crew, Parcel, Target, Ticket, ticket, worker};
use crate::Host;
use crate::host::{Attempt, Seat};
use crate::runtime::Disposition;

/// The frames of one call.
#[derive(Default)]
pub(crate) struct Batch(Vec<Job>);

impl Batch {
    /// A frame that has a `disposition` already stays out of the call.
    pub(crate) fn add(
        &mut self,
        mut parcel: Parcel,
        target: Target,
        disposition: Option<Disposition>,
    ) -> Ticket {
        let (mut ticket, mut stub) = ticket::issue();
        (ticket.timing, ticket.discont) = (parcel.timing, parcel.discont);
        match disposition {
            Some(disposition) => {
                stub.finish(Ok(Attempt::Bypassed(disposition)), parcel.analytics.take())
            }
            None => self.0.push(Job { parcels: vec![parcel], target, stub, due: None, batch: 0 }),
        }
        ticket
    }

    fn jobs(mut self) -> Vec<Job> {
        let size = self.0.len();
        self.0.iter_mut().for_each(|job| job.batch = size);
        self.0
    }

    pub(crate) fn submit(self, crew: &Crew) {
        crew.queue.add(self.jobs());
    }

    /// Makes the call on this thread.
    pub(crate) fn run(self, host: &Host, seat: &mut Seat) {
        if !self.0.is_empty() {
            worker::call(host, seat, self.jobs(), true);
        }
    }
}
