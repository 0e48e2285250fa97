//! The queue and the thread of one destination.

use std::io;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio::task::LocalSet;
use tokio::time::{sleep, timeout};

use super::Destination;
use super::queue::{QueueState, QueuedAlert};
use crate::companion::Context;

/// How long the end of the stream waits for the queue, or for a file's next alert to arrive.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(10);

/// The least time between warnings, so that a dead server cannot flood the bus.
const WARNING_INTERVAL: Duration = Duration::from_secs(1);

pub(super) struct Sender {
    /// `state` bounds it, in bytes.
    queue: UnboundedSender<QueuedAlert>,
    state: Arc<QueueState>,
    thread: JoinHandle<()>,
}

impl Sender {
    pub(super) fn start(destination: Destination, context: Context) -> io::Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let (queue, alerts) = mpsc::unbounded_channel();
        let name = match &destination {
            Destination::Webhook(webhook) => webhook.name(),
            Destination::Broker(broker) => broker.name(),
        };
        let state = Arc::new(QueueState::new(name, context));
        let shared = state.clone();
        let thread = thread::Builder::new().name("pyml-alerts".into()).spawn(move || {
            LocalSet::new().block_on(&runtime, serve(destination, alerts, &shared));
            // The look-up of a host's name cannot be cancelled.
            runtime.shutdown_background();
            shared.report();
        })?;
        Ok(Self { queue, state, thread })
    }

    pub(super) fn enqueue(&self, json: &str, is_live: bool) {
        if let Some(alert) = QueuedAlert::new(json, is_live, &self.state) {
            // One that is dropped counts itself as lost.
            let _ = self.queue.send(alert);
        }
    }

    /// Returns what waits for the thread, and then fails if an alert of a file was lost.
    pub(super) fn close(self) -> impl FnOnce() -> Result<(), String> {
        let Self { state, thread, .. } = self;
        state.close();
        move || {
            // A panic has been printed already.
            let _ = thread.join();
            state.check()
        }
    }
}

async fn serve(
    destination: Destination,
    alerts: UnboundedReceiver<QueuedAlert>,
    state: &QueueState,
) {
    let deliveries = async {
        match destination {
            Destination::Webhook(webhook) => webhook.serve(alerts).await,
            Destination::Broker(broker) => broker.serve(alerts).await,
        }
    };
    let deadline = async {
        state.closed().await;
        while timeout(DRAIN_TIMEOUT, state.progress.notified()).await.is_ok() {}
    };
    let warnings = async {
        loop {
            state.new_problem.notified().await;
            state.report();
            sleep(WARNING_INTERVAL).await;
        }
    };
    tokio::select! {
        () = deliveries => {}
        () = deadline => {}
        () = warnings => {}
    }
}
