//! A worker on a Ray cluster.
//!
//! Ray stays out of this process. A driver, `pyml/_ray.py`, is handed two sockets for each
//! worker: its channel, which it relays, and a control socket. Each byte sent on that socket is a signal
//! for the worker, and what comes back is how the worker ended.

use std::io::{self, Read};
use std::net::Shutdown;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use std::{env, thread};

use parking_lot::Mutex;
use pyml_media::{Result, error};
use rustix::net::{self, AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType};

use super::area::Area;
use super::channel::Channel;
use super::{Peer, Worker, hand_over};
use crate::Plan;
use crate::runtime::{Interrupter, stack_signal};

const PROGRAM: &str = "\
from pyml import _ray
_ray.main()";

/// How the driver starts the ending of a worker whose actor or node has gone.
const DISPLACED: &str = "was lost";

/// How long a worker may take over its threads and exit handlers, with the trip there and back.
const EXIT_TIMEOUT: Duration = Duration::from_secs(12);

/// The driver's control socket. The driver ends when it closes, which is with this process.
static DRIVER: Mutex<Option<OwnedFd>> = Mutex::new(None);

struct Actor {
    channel: UnixStream,
    control: UnixStream,
    ending: OnceLock<String>,
}

/// Does not wait for the cluster. If that cannot run the worker, its ending says why.
pub(super) fn launch(plan: &Plan) -> Result<Worker> {
    let python = super::python(PROGRAM)?;
    let order = serde_json::json!({
        // A thread has one slot, so an edited class shares what Ray set aside for the old one.
        "slot": format!("{:?}", thread::current().id()),
        "cpus": plan.cpus,
        "gpus": plan.gpus,
        "folder": env::current_dir().unwrap_or_default().to_string_lossy(),
    });
    connect(python, order.to_string().as_bytes())
        .map_err(|cause| error!(Interpreter, "cannot start a driver for Ray: {cause}"))
}

fn connect(mut python: std::process::Command, order: &[u8]) -> io::Result<Worker> {
    let ((channel, far_channel), (control, far_control)) =
        (UnixStream::pair()?, UnixStream::pair()?);
    let sockets = [far_channel.as_fd(), far_control.as_fd()];
    let mut driver = DRIVER.lock();
    // A driver ends early if it cannot join the cluster, or loses it.
    if driver.as_ref().is_none_or(|control| hand_over(control, order, &sockets).is_err()) {
        let (control, theirs) = net::socketpair(
            AddressFamily::UNIX,
            SocketType::SEQPACKET,
            SocketFlags::CLOEXEC,
            None,
        )?;
        hand_over(&control, order, &sockets)?;
        let mut child = python.stdin(theirs).spawn()?;
        thread::Builder::new().name("pyml-ray".into()).spawn(move || child.wait())?;
        *driver = Some(control);
    }
    control.set_read_timeout(Some(EXIT_TIMEOUT))?;
    let peer = Arc::new(Actor { channel: channel.try_clone()?, control, ending: OnceLock::new() });
    Ok(Worker {
        channel: Channel::new(channel, Area::default(), Area::default())?,
        arena: None,
        peer,
        control: None,
        is_lane: false,
    })
}

impl Actor {
    fn signal(&self, number: libc::c_int) {
        // It fails only if the worker has ended.
        let _ = net::send(&self.control, &[number as u8], SendFlags::NOSIGNAL);
    }

    /// Waits a while for the driver's last word.
    fn hear(&self) -> Option<String> {
        let mut text = String::new();
        // What came before a failure is kept.
        let _ = (&self.control).read_to_string(&mut text);
        Some(text).filter(|text| !text.is_empty())
    }
}

impl Interrupter for Actor {
    fn print_stack(&self, _: libc::pthread_t) {
        self.signal(stack_signal());
    }

    fn interrupt(&self, _: libc::pthread_t, is_stuck: &dyn Fn() -> bool) {
        if is_stuck() {
            self.signal(libc::SIGKILL);
            // The call ends now, since the node may be out of reach.
            self.ending.get_or_init(|| "was killed".into());
            let _ = self.channel.shutdown(Shutdown::Both);
        }
    }
}

impl Peer for Actor {
    fn is_alive(&self) -> bool {
        let news = net::recv(&self.control, &mut [0], RecvFlags::PEEK | RecvFlags::DONTWAIT);
        self.ending.get().is_none() && news == Err(rustix::io::Errno::AGAIN)
    }

    fn ending(&self) -> String {
        self.ending
            .get_or_init(|| self.hear().unwrap_or_else(|| "lost its Ray driver".into()))
            .clone()
    }

    fn was_displaced(&self) -> bool {
        self.ending.get().is_some_and(|ending| ending.starts_with(DISPLACED))
    }

    fn shut_down(self: Arc<Self>) {
        self.hear();
        self.signal(libc::SIGKILL);
    }
}
