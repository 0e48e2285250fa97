//! An instance in another process.
//!
//! [`proxy`] is an `Instance` that sends each call over a socket, and [`serve`]
//! makes the calls at the other end. Pixels stay in the [`arena`], or else are copied to an
//! [`area`]. The other end is a [`process`] on this machine, or one that [`ray`] has placed.

mod area;
mod arena;
mod channel;
mod control;
mod kept;
mod parent;
mod process;
mod proxy;
mod ray;
mod serve;
mod wire;

use std::io::{self, IoSlice};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::Arc;

use pyml_catalogue::installation;
use pyml_media::{Owner, Result};
use rustix::net::{self, SendAncillaryBuffer, SendAncillaryMessage, SendFlags};

pub(crate) use self::arena::Arena;
pub use self::arena::SharedBlock;
use self::channel::Channel;
pub use self::serve::serve;
use crate::runtime::{Class, Instance, Interrupter, Setup};
use crate::{Executor, Plan, loader};

/// Runs a program in the classes' Python, with this `pyml` imported. It must not get a
/// `pre_exec`, which would make it fork: OpenBLAS can hang in a fork while a hook uses it.
fn python(program: &str) -> Result<Command> {
    const IMPORT: &str = "\
import sys
sys.path.insert(0, sys.argv.pop(1))
import pyml
sys.path.append(sys.path.pop(0))";
    let mut command = Command::new(loader::interpreter()?.executable);
    command.args(["-P", "-c", &format!("{IMPORT}\n{program}")]);
    // In a group of its own, it does not get the terminal's Ctrl-C.
    command.arg(installation::stand_ins(installation::package())).process_group(0);
    Ok(command)
}

/// Sends up to four descriptors, with a message that is not empty.
fn hand_over(socket: impl AsFd, message: &[u8], descriptors: &[BorrowedFd]) -> io::Result<usize> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(4))];
    let mut rights = SendAncillaryBuffer::new(&mut space);
    rights.push(SendAncillaryMessage::ScmRights(descriptors));
    Ok(net::sendmsg(socket, &[IoSlice::new(message)], &mut rights, SendFlags::NOSIGNAL)?)
}

/// Whatever runs [`serve`] for a worker.
pub(crate) trait Peer: Interrupter {
    fn is_alive(&self) -> bool;

    /// Completes "the worker ...", once its socket has closed.
    fn ending(&self) -> String;

    /// Whether its ending was the cluster's doing, and not the class's.
    fn was_displaced(&self) -> bool {
        false
    }

    /// Keeps memory that its class has kept, until it has ended. By default it shares none.
    fn hold(&self, _memory: Owner) {}

    /// Waits for it to end, now that its socket is shut, and ends what it leaves behind.
    fn shut_down(self: Arc<Self>);
}

/// A process that is ready to be given a class.
pub(crate) struct Worker {
    channel: Channel,
    /// `None` on another machine.
    arena: Option<Arc<Arena>>,
    peer: Arc<dyn Peer>,
    /// Only a process on this machine has one.
    control: Option<Arc<control::ControlSocket>>,
    /// Whether this is only a further channel to the process.
    is_lane: bool,
}

impl Worker {
    pub(crate) fn launch(plan: &Plan) -> Result<Self> {
        match plan.executor {
            Executor::Ray => ray::launch(plan),
            _ => process::launch(plan),
        }
    }

    pub(crate) fn peer(&self) -> Arc<dyn Peer> {
        self.peer.clone()
    }

    pub(crate) fn instantiate(self, class: &dyn Class, setup: Setup) -> Result<Box<dyn Instance>> {
        Ok(Box::new(proxy::Proxy::new(self, class, setup)?))
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.channel.shut();
        if !self.is_lane {
            self.peer.clone().shut_down();
        }
    }
}
