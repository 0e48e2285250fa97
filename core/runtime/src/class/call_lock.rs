//! Keeps the hooks of one object from overlapping, when several elements call it.
//!
//! The lock is held only while Python runs. To hold it while a result is pushed would stop one
//! pipeline for as long as another's loop does not take its frames.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::{Condvar, Mutex};
use pyml_host::runtime::Poster;

#[derive(Default)]
struct State {
    /// The user that holds it or last held it, and how many of its calls are under way.
    user: usize,
    calls: usize,
    /// The numbers of the calls that wait, first come first.
    waiting: VecDeque<u64>,
    next_number: u64,
    post: Option<Poster>,
}

/// An object has one.
#[derive(Default)]
pub(super) struct CallLock {
    state: Mutex<State>,
    changed: Condvar,
}

impl CallLock {
    /// Posts on the bus of the element that called the object last.
    pub(super) fn poster(self: Arc<Self>) -> Poster {
        Arc::new(move |message| {
            let post = self.state.lock().post.clone();
            post.into_iter().zip([message]).for_each(|(post, message)| post(message));
        })
    }
}

/// An element that calls the object. Its own calls overlap if it has `concurrency`.
pub(super) struct User {
    pub(super) lock: Arc<CallLock>,
    pub(super) post: Poster,
}

pub(super) struct CallGuard<'a>(&'a CallLock);

impl User {
    /// Call it without the GIL.
    pub(super) fn acquire(&self) -> CallGuard<'_> {
        let (CallLock { state, changed }, user) = (&*self.lock, std::ptr::from_ref(self).addr());
        let mut state = state.lock();
        let number = state.next_number;
        state.next_number += 1;
        state.waiting.push_back(number);
        changed.wait_while(&mut state, |it| {
            it.waiting[0] != number || (it.calls > 0 && it.user != user)
        });
        state.waiting.pop_front();
        (state.user, state.calls) = (user, state.calls + 1);
        let earlier = state.post.replace(self.post.clone());
        drop((state, earlier));
        changed.notify_all();
        CallGuard(&self.lock)
    }
}

impl Drop for CallGuard<'_> {
    fn drop(&mut self) {
        self.0.state.lock().calls -= 1;
        self.0.changed.notify_all();
    }
}
