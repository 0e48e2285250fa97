//! Hooks that do not return: `hook-timeout`, and the end of a launcher that waits for one.

use std::io::Write;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Once, OnceLock, Weak};
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use pyml_media::{Error, Result, error};

use crate::runtime::{Control, Interrupter, Tasks};
use crate::{Clock, Contract, Host};

/// How often a hook is looked at.
const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// How long a hook has to return, first when the process is ending and then when it was interrupted.
const GRACE: Duration = Duration::from_secs(2);

static WATCHDOGS: Mutex<Vec<Weak<Watchdog>>> = Mutex::new(Vec::new());

/// Knows whether one instance is in a hook, and since when.
pub(crate) struct Watchdog {
    class: String,
    host: Weak<Host>,
    /// `None` for a class that cannot be interrupted.
    interrupter: Option<Arc<dyn Interrupter>>,
    /// Present for an instance with `async` hooks, which are cancelled before anything else is tried.
    pub(crate) tasks: OnceLock<Arc<dyn Tasks>>,
    clock: Arc<dyn Clock>,
    /// 0 between hooks.
    since: AtomicU64,
    thread: AtomicU64,
    /// Whether this hook is one that `hook-timeout` leaves alone, as `start` may load a model.
    is_untimed: AtomicBool,
    /// Why the call fails, whatever the hook makes of its interruption.
    expiry: Mutex<Option<Error>>,
    has_expired: AtomicBool,
}

impl Watchdog {
    pub(crate) fn new(
        contract: &Contract,
        interrupter: Option<Arc<dyn Interrupter>>,
        host: &Arc<Host>,
        clock: Arc<dyn Clock>,
    ) -> Result<Arc<Self>> {
        let watchdog = Arc::new(Self {
            class: contract.class.clone(),
            host: Arc::downgrade(host),
            interrupter,
            tasks: OnceLock::new(),
            clock,
            since: AtomicU64::new(0),
            thread: AtomicU64::new(0),
            is_untimed: AtomicBool::new(false),
            expiry: Mutex::new(None),
            has_expired: AtomicBool::new(false),
        });
        let mut watchdogs = WATCHDOGS.lock();
        watchdogs.retain(|other| other.strong_count() > 0);
        // A companion bounds its own waits, and needs them to finish its files and alerts.
        watchdogs.extend((!contract.is_builtin).then(|| Arc::downgrade(&watchdog)));
        if let Some(timeout) = contract.plan.timeout {
            let (watchdog, host) = (Arc::downgrade(&watchdog), host.clone());
            spawn(move || enforce(&watchdog, timeout, &host))?;
        }
        Ok(watchdog)
    }

    /// Nanoseconds, and never 0.
    #[inline]
    fn now(&self) -> u64 {
        self.clock.now() + 1
    }

    #[inline]
    pub(crate) fn enter(&self) {
        // SAFETY: `pthread_self` always succeeds.
        self.thread.store(unsafe { libc::pthread_self() } as u64, Relaxed);
        self.since.store(self.now(), Release);
    }

    /// Returns the nanoseconds since `enter`.
    #[inline]
    pub(crate) fn leave(&self) -> u64 {
        let since = self.since.load(Relaxed);
        self.since.store(0, Release);
        self.now() - since
    }

    pub(crate) fn untimed<T>(&self, hook: impl FnOnce() -> Result<T>) -> Result<T> {
        self.is_untimed.store(true, Relaxed);
        self.enter();
        let outcome = hook();
        self.leave();
        self.is_untimed.store(false, Relaxed);
        self.check(outcome)
    }

    #[inline]
    pub(crate) fn has_expired(&self) -> bool {
        self.has_expired.load(Acquire)
    }

    /// The outcome of a call that has been left, unless it took too long.
    #[inline]
    pub(crate) fn check<T>(&self, outcome: Result<T>) -> Result<T> {
        if !self.has_expired() {
            return outcome;
        }
        self.has_expired.store(false, Relaxed);
        self.interrupter.iter().for_each(|interrupter| interrupter.calm(self.thread()));
        self.expiry.lock().take().map_or(outcome, Err)
    }

    fn thread(&self) -> libc::pthread_t {
        self.thread.load(Relaxed) as _
    }

    /// Whether the hook that began at `since` still runs after `limit`.
    fn outlasts(&self, since: u64, limit: Duration) -> bool {
        let deadline = Instant::now() + limit;
        while self.since.load(Acquire) == since {
            if Instant::now() >= deadline {
                return true;
            }
            thread::sleep(POLL_INTERVAL);
        }
        false
    }

    /// Prints the stack of the hook that began at `since`, and interrupts it. Returns whether it still runs.
    fn expire(self: &Arc<Self>, since: u64, cause: &Error) -> bool {
        *self.expiry.lock() = Some(cause.clone());
        self.has_expired.store(true, Release);
        print(format_args!("{cause}"));
        if self.control(Control::Interrupt { shows_stack: true }) && !self.outlasts(since, GRACE) {
            return false;
        }
        let Some(interrupter) = self.interrupter.clone() else {
            return self.outlasts(since, GRACE);
        };
        interrupter.print_stack(self.thread());
        // The stack is printed by another thread or process.
        if self.outlasts(since, 2 * POLL_INTERVAL) {
            self.interrupt(since);
        }
        self.outlasts(since, GRACE)
    }

    /// Returns whether it has `async` hooks. It does not wait for Python.
    fn control(&self, control: Control) -> bool {
        self.tasks.get().cloned().is_some_and(|tasks| spawn(move || tasks.control(control)).is_ok())
    }

    fn interrupt(self: &Arc<Self>, since: u64) {
        let (this, Some(interrupter)) = (self.clone(), self.interrupter.clone()) else { return };
        let is_stuck = move |this: &Self| this.since.load(Acquire) == since;
        // With no thread for this, the hook keeps running and is reported.
        let _ = spawn(move || interrupter.interrupt(this.thread(), &|| is_stuck(&this)));
    }
}

/// Those that exist now. The list is not kept locked.
fn watchdogs() -> impl Iterator<Item = Arc<Watchdog>> {
    WATCHDOGS.lock().clone().into_iter().filter_map(|watchdog| watchdog.upgrade())
}

fn spawn(work: impl FnOnce() + Send + 'static) -> Result<()> {
    let thread = thread::Builder::new().name("pyml-watch".into()).spawn(work);
    thread.map(drop).map_err(|cause| error!(Memory, "cannot start a thread: {cause}"))
}

fn print(text: std::fmt::Arguments) {
    // There is nowhere else to say it.
    let _ = std::io::stderr().write_all(format!("pyml: {text}\n").as_bytes());
}

fn enforce(watchdog: &Weak<Watchdog>, timeout: Duration, host: &Host) {
    let mut handled = 0;
    while let Some(watchdog) = watchdog.upgrade() {
        let since = watchdog.since.load(Acquire);
        let is_late = since != 0 && Duration::from_nanos(watchdog.now() - since) >= timeout;
        if is_late && since != handled && !watchdog.is_untimed.load(Relaxed) {
            handled = since;
            let cause = error!(
                Hook,
                "{} did not return within its hook-timeout of {} s",
                watchdog.class,
                timeout.as_secs_f64()
            );
            if watchdog.expire(since, &cause) {
                host.fail(&error!(
                    Hook,
                    "{cause}, and cannot be interrupted; with executor=process it could be"
                ));
            }
        }
        drop(watchdog);
        thread::sleep(POLL_INTERVAL.min(timeout / 4));
    }
}

/// For a pipeline that is stopping. Each call ends quietly. Returns the name of the class, if a
/// hook was running.
pub(crate) fn interrupt_hooks_of(host: &Host) -> Option<String> {
    let mut class = None;
    for watchdog in watchdogs().filter(|it| std::ptr::eq(it.host.as_ptr(), host)) {
        let since = watchdog.since.load(Acquire);
        if since != 0 {
            class = Some(watchdog.class.clone());
            *watchdog.expiry.lock() = Some(error!(Exiting, "the pipeline has stopped"));
            watchdog.has_expired.store(true, Release);
            if !watchdog.control(Control::Interrupt { shows_stack: false }) {
                watchdog.interrupt(since);
            }
        }
    }
    class
}

/// For a program that only runs a pipeline, and has begun to stop it.
///
/// From now on, `async` hooks are cancelled. Any hook that takes more than a short while has its stack printed
/// and is interrupted. If even that does not end it, the process ends.
pub fn end_soon() {
    static ONCE: Once = Once::new();
    // With no thread for this, a second Ctrl-C still ends the process.
    ONCE.call_once(|| _ = spawn(interrupt_all));
}

fn interrupt_all() {
    let began = Instant::now();
    watchdogs().for_each(|watchdog| _ = watchdog.control(Control::Cancel));
    loop {
        for watchdog in watchdogs() {
            let since = watchdog.since.load(Acquire);
            if since == 0
                || Duration::from_nanos(watchdog.now() - since).min(began.elapsed()) < GRACE
            {
                continue;
            }
            let cause = error!(Hook, "{} is stuck, and the pipeline has stopped", watchdog.class);
            if watchdog.has_expired() || watchdog.expire(since, &cause) {
                print(format_args!(
                    "{} cannot be interrupted, so the process ends",
                    watchdog.class
                ));
                // SAFETY: nothing runs after this. Exit handlers would wait for the hook.
                unsafe { libc::_exit(libc::EXIT_FAILURE) };
            }
        }
        thread::sleep(POLL_INTERVAL);
    }
}

/// For a program that has begun to end its streams, and will wait for that however long it takes.
/// Says once which hook keeps it waiting, and where.
pub fn explain_slow_end() {
    // With no thread for this, nothing is said.
    let _ = spawn(|| {
        loop {
            let calls = watchdogs().map(|it| (it.since.load(Acquire), it));
            if let Some((since, watchdog)) = calls.filter(|it| it.0 != 0).min_by_key(|it| it.0)
                && watchdog.outlasts(since, GRACE)
            {
                print(format_args!(
                    "waiting for {} to return, so that the files can be finished. A second Ctrl-C \
                     abandons them",
                    watchdog.class
                ));
                return watchdog
                    .interrupter
                    .iter()
                    .for_each(|it| it.print_stack(watchdog.thread()));
            }
            thread::sleep(POLL_INTERVAL);
        }
    });
}
