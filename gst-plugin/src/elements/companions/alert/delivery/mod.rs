//! Takes alerts to servers without holding up the stream.
//!
//! Each destination has a queue and a thread (`courier`), from its first alert on.
//! Every alert ends delivered, or counted in a warning (`parcel`).

mod broker;
mod courier;
mod parcel;
mod webhook;

use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

pub(super) use self::broker::Broker;
use self::courier::Courier;
pub(super) use self::webhook::Webhook;

/// How long a server has to answer.
const PATIENCE: Duration = Duration::from_secs(5);

type Warn = Arc<dyn Fn(String) + Send + Sync>;

#[derive(Clone)]
pub(super) enum Destination {
    Webhook(Webhook),
    Broker(Broker),
}

pub(super) struct Delivery {
    routes: Vec<(Destination, Option<Courier>)>,
    warn: Warn,
}

impl Delivery {
    pub(super) fn new(
        destinations: Vec<Destination>,
        warn: impl Fn(String) + Send + Sync + 'static,
    ) -> Self {
        let routes = destinations.into_iter().map(|destination| (destination, None)).collect();
        Self { routes, warn: Arc::new(warn) }
    }

    /// Never waits.
    pub(super) fn send(&mut self, alerts: &[String]) {
        for (destination, courier) in &mut self.routes {
            if courier.is_none() {
                let report = |cause| (self.warn)(format!("cannot start to send alerts: {cause}"));
                *courier =
                    Courier::start(destination.clone(), self.warn.clone()).map_err(report).ok();
            }
            if let Some(courier) = courier {
                alerts.iter().for_each(|alert| courier.take(alert));
            }
        }
    }

    /// Waits a bounded time for the queues to empty, and ends the threads.
    pub(super) fn finish(&mut self) {
        let couriers = self.routes.iter_mut().filter_map(|(_, courier)| courier.take());
        // Their last seconds run side by side.
        for thread in couriers.map(Courier::close).collect::<Vec<_>>() {
            // One that panicked has said so.
            let _ = thread.join();
        }
    }
}

/// The innermost cause, which is the informative one, and has no address in it.
fn root_cause(error: &(dyn Error + 'static)) -> String {
    let causes = std::iter::successors(Some(error), |&error| error.source());
    causes.last().unwrap_or(error).to_string()
}
