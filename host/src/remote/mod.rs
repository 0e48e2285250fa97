//! An instance in another process.
//!
//! [`proxy`] is an `Instance` that sends each call over a socket, and [`serve`]
//! makes the calls at the other end. Pixels travel in an [`area`], never through Python.

mod area;
mod channel;
mod process;
mod proxy;
mod serve;
mod wire;

use std::sync::Arc;

use self::channel::Channel;
pub use self::serve::serve;
use crate::runtime::{Alarm, Class, Instance, Setup};
use crate::{Plan, Result};

/// Whatever runs [`serve`] for a worker.
trait Peer: Alarm {
    fn is_alive(&self) -> bool;

    /// Completes "the worker ...", once its socket has closed.
    fn ending(&self) -> String;

    /// Waits a while for it to end, now that its socket is shut, and then ends it.
    fn dismiss(&self);
}

/// A process that is ready to be given a class.
pub(crate) struct Worker {
    channel: Channel,
    peer: Arc<dyn Peer>,
}

impl Worker {
    pub(crate) fn launch(_class: &dyn Class, _plan: &Plan) -> Result<Self> {
        process::launch()
    }

    pub(crate) fn alarm(&self) -> Arc<dyn Alarm> {
        self.peer.clone()
    }

    pub(crate) fn instantiate(self, class: &dyn Class, setup: Setup) -> Result<Box<dyn Instance>> {
        Ok(Box::new(proxy::Proxy::new(self, class, setup)?))
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.channel.shut();
        self.peer.dismiss();
    }
}
