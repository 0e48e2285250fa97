//! The queue and the thread of one destination.

use std::io;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio::task::LocalSet;
use tokio::time::sleep;

use super::parcel::{Ledger, Parcel};
use super::{Destination, Warn};

/// How long the end of the stream waits for the queue.
const GRACE: Duration = Duration::from_secs(10);

/// The least time between warnings, so that a dead server cannot flood the bus.
const QUIET: Duration = Duration::from_secs(1);

pub(super) struct Courier {
    /// The ledger bounds it, in bytes.
    queue: UnboundedSender<Parcel>,
    ledger: Arc<Ledger>,
    thread: JoinHandle<()>,
}

impl Courier {
    pub(super) fn start(destination: Destination, warn: Warn) -> io::Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let (queue, parcels) = mpsc::unbounded_channel();
        let name = match &destination {
            Destination::Webhook(webhook) => webhook.to_string(),
            Destination::Broker(broker) => broker.to_string(),
        };
        let ledger = Arc::new(Ledger::new(name, warn));
        let shared = ledger.clone();
        let thread = thread::Builder::new().name("pyml-alerts".into()).spawn(move || {
            LocalSet::new().block_on(&runtime, serve(destination, parcels, &shared));
            // The look-up of a host's name cannot be cancelled.
            runtime.shutdown_background();
            shared.report();
        })?;
        Ok(Self { queue, ledger, thread })
    }

    pub(super) fn take(&self, alert: &str) {
        if let Some(parcel) = Parcel::new(alert, &self.ledger) {
            // One that is dropped counts itself as lost.
            let _ = self.queue.send(parcel);
        }
    }

    /// The thread ends within [`GRACE`].
    pub(super) fn close(self) -> JoinHandle<()> {
        self.ledger.close();
        self.thread
    }
}

async fn serve(destination: Destination, parcels: UnboundedReceiver<Parcel>, ledger: &Ledger) {
    let deliveries = async {
        match destination {
            Destination::Webhook(webhook) => webhook.serve(parcels).await,
            Destination::Broker(broker) => broker.serve(parcels).await,
        }
    };
    let deadline = async {
        ledger.closed().await;
        sleep(GRACE).await;
    };
    let warnings = async {
        loop {
            ledger.news().await;
            ledger.report();
            sleep(QUIET).await;
        }
    };
    tokio::select! {
        () = deliveries => {}
        () = deadline => {}
        () = warnings => {}
    }
}
