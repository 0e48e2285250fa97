//! g2g 0.12's links wake a thread while they hold a spin lock. A waker that has used up its time
//! slice, as after a slow hook, loses its core at once, and the woken thread spins for a whole slice.
//! Test: `test_g2g_threads_that_share_a_core_do_not_spin`.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::task::{Context, Wake, Waker};

struct CountingWaker {
    inner: Waker,
    /// Those under way.
    calls: AtomicUsize,
}

impl Wake for CountingWaker {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        self.calls.fetch_add(1, SeqCst);
        self.inner.wake_by_ref();
        self.calls.fetch_sub(1, SeqCst);
    }
}

/// Runs `work`, but yields the core until whoever woke it has returned from doing so.
pub(crate) async fn yielding_to_wakers<T>(work: impl Future<Output = T>) -> T {
    let (mut work, mut known) = (pin!(work), None::<(Arc<CountingWaker>, Waker)>);
    let poll = poll_fn(|context| {
        known.take_if(|(counted, _)| !counted.inner.will_wake(context.waker()));
        let (counted, waker) = known.get_or_insert_with(|| {
            let (inner, calls) = (context.waker().clone(), AtomicUsize::new(0));
            let counted = Arc::new(CountingWaker { inner, calls });
            (counted.clone(), counted.into())
        });
        while counted.calls.load(SeqCst) > 0 {
            std::thread::yield_now();
        }
        work.as_mut().poll(&mut Context::from_waker(waker))
    });
    poll.await
}
