//! An alert on its way, and the account of those that did not arrive.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use tokio::time::timeout;

use super::Warn;

/// The bytes of alerts that may wait for one destination.
const ROOM: usize = 4 << 20;

/// How long an alert is offered again to a server that is away, and the pauses in between.
const PERSISTENCE: Duration = Duration::from_secs(30);
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

/// Why one attempt failed.
pub(super) enum Fault {
    /// Another attempt may do better.
    Passing(String),
    Final(String),
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Trouble {
    Delay(String),
    Loss(String),
}

pub(super) struct Ledger {
    /// The destination, without anything secret.
    name: String,
    warn: Warn,
    waiting_bytes: AtomicUsize,
    /// Those that are yet to be reported, and how often each occurred.
    troubles: Mutex<BTreeMap<Trouble, usize>>,
    news: Notify,
    is_closed: watch::Sender<bool>,
}

impl Ledger {
    pub(super) fn new(name: String, warn: Warn) -> Self {
        let (waiting_bytes, troubles, news, is_closed) = Default::default();
        Self { name, warn, waiting_bytes, troubles, news, is_closed }
    }

    fn note(&self, trouble: Trouble) {
        *self.troubles.lock().entry(trouble).or_default() += 1;
        self.news.notify_one();
    }

    /// Resolves when there is something to [`report`](Self::report).
    pub(super) async fn news(&self) {
        self.news.notified().await;
    }

    pub(super) fn report(&self) {
        let (name, troubles) = (&self.name, std::mem::take(&mut *self.troubles.lock()));
        for trouble in troubles {
            (self.warn)(match trouble {
                (Trouble::Delay(cause), _) => {
                    format!("delivery to {name} failed, and will be tried again: {cause}")
                }
                (Trouble::Loss(cause), 1) => {
                    format!("1 alert was not delivered to {name}: {cause}")
                }
                (Trouble::Loss(cause), count) => {
                    format!("{count} alerts were not delivered to {name}: {cause}")
                }
            });
        }
    }

    /// Says that the stream has ended.
    pub(super) fn close(&self) {
        self.is_closed.send_replace(true);
    }

    pub(super) async fn closed(&self) {
        // It fails only without a sender.
        let _ = self.is_closed.subscribe().wait_for(|is_closed| *is_closed).await;
    }
}

pub(super) struct Parcel {
    json: String,
    raised: Instant,
    ledger: Arc<Ledger>,
    is_settled: bool,
}

impl Parcel {
    /// `None`, and a loss on the ledger, if too much is waiting already.
    pub(super) fn new(json: &str, ledger: &Arc<Ledger>) -> Option<Self> {
        if ledger.waiting_bytes.load(Ordering::Relaxed) >= ROOM {
            ledger.note(Trouble::Loss(format!("the queue of {} MiB is full", ROOM >> 20)));
            return None;
        }
        ledger.waiting_bytes.fetch_add(json.len(), Ordering::Relaxed);
        let (json, ledger) = (json.into(), ledger.clone());
        Some(Self { json, raised: Instant::now(), ledger, is_settled: false })
    }

    /// Makes attempts until one succeeds, or there is no point in more.
    pub(super) async fn deliver(mut self, mut attempt: impl AsyncFnMut(&str) -> Result<(), Fault>) {
        let mut pause = FIRST_PAUSE;
        loop {
            let is_last = *self.ledger.is_closed.borrow() || self.raised.elapsed() > PERSISTENCE;
            match attempt(&self.json).await {
                Ok(()) => break,
                Err(Fault::Passing(cause)) if !is_last => {
                    if pause == FIRST_PAUSE {
                        self.ledger.note(Trouble::Delay(cause));
                    }
                    let _ = timeout(pause, self.ledger.closed()).await;
                    pause = LONGEST_PAUSE.min(2 * pause);
                }
                Err(Fault::Passing(cause) | Fault::Final(cause)) => {
                    self.ledger.note(Trouble::Loss(cause));
                    break;
                }
            }
        }
        self.is_settled = true;
    }
}

impl Drop for Parcel {
    fn drop(&mut self) {
        self.ledger.waiting_bytes.fetch_sub(self.json.len(), Ordering::Relaxed);
        if !self.is_settled {
            self.ledger.note(Trouble::Loss("time ran out after the end of the stream".into()));
        }
    }
}
