//! g2g 0.12's links wake a thread while they hold a spin lock. If that thread takes the waker's
//! core, it spins for a whole time slice.
//! Test: `test_g2g_threads_that_share_a_core_do_not_spin`.

/// Under the batch policy, which later threads inherit, a thread that wakes preempts no other.
pub(crate) fn use_batch_policy() {
    let parameters = libc::sched_param { sched_priority: 0 };
    // SAFETY: both calls concern only this thread. If the second fails, the run is merely slower.
    unsafe {
        if libc::sched_getscheduler(0) == libc::SCHED_OTHER {
            libc::sched_setscheduler(0, libc::SCHED_BATCH, &parameters);
        }
    }
}
