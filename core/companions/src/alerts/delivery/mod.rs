//! Takes alerts to servers without holding up a live stream.
//!
//! Each destination has a queue and a thread (`sender`), from its first alert on.
//! Every alert ends delivered, or counted in a warning (`queue`).

mod broker;
mod queue;
mod sender;
mod webhook;

use std::error::Error;
use std::time::Duration;

pub(super) use self::broker::Broker;
use self::sender::Sender;
pub(super) use self::webhook::Webhook;
use crate::companion::Context;

/// How long a server has to answer.
const TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub(super) enum Destination {
    Webhook(Webhook),
    Broker(Broker),
}

pub(super) struct Delivery {
    routes: Vec<(Destination, Option<Sender>)>,
    context: Context,
}

impl Delivery {
    pub(super) fn new(destinations: Vec<Destination>, context: Context) -> Self {
        let routes = destinations.into_iter().map(|destination| (destination, None)).collect();
        Self { routes, context }
    }

    /// Never waits for a live stream.
    pub(super) fn send(&mut self, alerts: &[String], is_live: bool) {
        for (destination, sender) in &mut self.routes {
            if sender.is_none() {
                let report =
                    |cause| self.context.warn(format!("cannot start to send alerts: {cause}"));
                *sender =
                    Sender::start(destination.clone(), self.context.clone()).map_err(report).ok();
            }
            if let Some(sender) = sender {
                alerts.iter().for_each(|alert| sender.enqueue(alert, is_live));
            }
        }
    }

    /// Waits a bounded time for the queues to empty, and ends the threads. Fails if an alert
    /// from a stream that is not live has been lost.
    pub(super) fn finish(&mut self) -> Result<(), String> {
        let senders = self.routes.iter_mut().filter_map(|(_, sender)| sender.take());
        // All are closed first, so that they drain in parallel.
        let closed: Vec<_> = senders.map(Sender::close).collect();
        closed.into_iter().map(|wait| wait()).fold(Ok(()), Result::and)
    }
}

/// The innermost cause, which is the informative one, and has no address in it.
fn root_cause(error: &(dyn Error + 'static)) -> String {
    let causes = std::iter::successors(Some(error), |&error| error.source());
    causes.last().unwrap_or(error).to_string()
}
