//! The threads of a run's elements. g2g's own spawner can neither size their stacks nor join them.

use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use g2g_core::G2gError;
use g2g_core::element::BoxFuture;
use g2g_core::log::io_err;
use g2g_core::runtime::{GraphSpawner, LocalArmFuture};
use parking_lot::Mutex;
use pyml_host::application::finish_time_after_failure;
use pyml_host::runtime::STACK_BYTES;

use crate::compat::spin_lock;
use crate::interrupt::Ending;
use crate::run_log::RunLog;

/// How long an element gets to finish its file, once the program has aborted a run.
const GRACE: Duration = Duration::from_secs(3);

#[derive(Clone)]
pub(super) struct Arms {
    pub(super) log: Arc<RunLog>,
    /// Asked for by an element that fails, since the other chains would never hear of it.
    pub(super) ending: Arc<Ending>,
    /// That element's error.
    pub(super) failure: Arc<Mutex<Option<G2gError>>>,
    pub(super) threads: Arc<Mutex<Vec<JoinHandle<()>>>>,
}

impl Arms {
    /// Runs the future that `make` gives on a thread of its own, and `finish` with its outcome.
    pub(super) fn spawn<T, F: Future<Output = Result<T, G2gError>>>(
        &self,
        make: impl FnOnce() -> F + Send + 'static,
        finish: impl FnOnce(Result<T, G2gError>) + Send + 'static,
    ) -> Result<(), G2gError> {
        let log = self.log.clone();
        let thread = thread::Builder::new().name("pyml-g2g".into()).stack_size(STACK_BYTES).spawn(
            move || {
                spin_lock::use_batch_policy();
                let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
                finish(runtime.map_err(io_err).and_then(|runtime| {
                    let outcome = log.during(|| runtime.block_on(async { make().await }));
                    // A look-up of a server's name may never end.
                    runtime.shutdown_background();
                    outcome
                }));
            },
        );
        thread.map(|thread| self.threads.lock().push(thread)).map_err(io_err)
    }

    /// Also waits for those that are started meanwhile.
    pub(super) fn join(&self) {
        let next = || self.threads.lock().pop();
        // A panic has been printed.
        std::iter::from_fn(next).for_each(|thread| _ = thread.join());
    }
}

impl GraphSpawner for Arms {
    fn spawn_arm(
        &self,
        build: Box<dyn FnOnce() -> LocalArmFuture + Send>,
    ) -> BoxFuture<'static, Result<u64, G2gError>> {
        let ((sender, receiver), this) = (tokio::sync::oneshot::channel(), self.clone());
        let (Self { ending, failure, .. }, began) = (self.clone(), Instant::now());
        let grace =
            move || if failure.lock().is_some() { finish_time_after_failure(began) } else { GRACE };
        let run = async move || ending.give_up_after(grace, build()).await;
        let spawned = self.spawn(run, move |outcome| {
            if let Some(error) = outcome.as_ref().err().filter(|it| **it != G2gError::Shutdown)
                && !this.ending.is_abrupt()
            {
                this.failure.lock().get_or_insert_with(|| error.clone());
                this.ending.abort();
            }
            // The runner may have been given up.
            let _ = sender.send(outcome);
        });
        Box::pin(async move {
            spawned?;
            receiver.await.unwrap_or(Err(G2gError::Shutdown))
        })
    }
}
