//! A second socket to a worker's process, which reaches its `async` hooks while they are awaited.

use std::fs::File;
use std::io::{self, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use rustix::fs::{MemfdFlags, memfd_create};
use rustix::net::{self, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags};

use super::area::Area;
use super::channel::Channel;
use super::hand_over;
use crate::runtime::Control;

/// A lane's number, and what to do with it. With no control, the lane is new.
type Order = (u32, Option<Control>);
const ORDER_BYTES: usize = 16;

/// A worker that does not answer in this time is left to its watchdog.
const ANSWER_TIME: Duration = Duration::from_secs(1);

/// A channel, and its other end with the files of its two areas.
pub(super) fn shared_channel() -> io::Result<(Channel, [OwnedFd; 3])> {
    let (ours, theirs) = UnixStream::pair()?;
    let memory = |name| memfd_create(name, MemfdFlags::CLOEXEC);
    let (frames, results) = (memory("pyml-frames")?, memory("pyml-results")?);
    let area = |file: &OwnedFd| io::Result::Ok(Area::new(Some(file.try_clone()?.into())));
    Ok((Channel::new(ours, area(&frames)?, area(&results)?)?, [theirs.into(), frames, results]))
}

/// The pipeline's end. The instance itself is lane 0.
pub(super) struct ControlSocket {
    socket: Mutex<UnixStream>,
    lanes: AtomicU32,
}

impl ControlSocket {
    pub(super) fn new() -> io::Result<(Self, UnixStream)> {
        let (ours, theirs) = UnixStream::pair()?;
        ours.set_read_timeout(Some(ANSWER_TIME))?;
        Ok((Self { socket: Mutex::new(ours), lanes: AtomicU32::new(0) }, theirs))
    }

    /// Waits until it has been carried out, so that no later call can overtake it.
    fn send(&self, order: Order, descriptors: &[BorrowedFd]) -> io::Result<()> {
        let mut bytes = [0; ORDER_BYTES];
        postcard::to_slice(&order, &mut bytes).map_err(|_| io::ErrorKind::InvalidData)?;
        let mut socket = self.socket.lock();
        hand_over(&*socket, &bytes, descriptors)?;
        match socket.read_exact(&mut [0]) {
            Err(cause) if cause.kind() == io::ErrorKind::WouldBlock => Ok(()),
            answered => answered,
        }
    }

    pub(super) fn control(&self, lane: u32, control: Control) {
        // A worker that has gone has nothing to cancel.
        let _ = self.send((lane, Some(control)), &[]);
    }

    /// Returns its number and its channel.
    pub(super) fn open_lane(&self) -> io::Result<(u32, Channel)> {
        let (lane, (channel, theirs)) =
            (self.lanes.fetch_add(1, Ordering::Relaxed) + 1, shared_channel()?);
        self.send((lane, None), &theirs.each_ref().map(AsFd::as_fd)).map(|()| (lane, channel))
    }
}

pub(super) enum Received {
    Control(Control),
    Lane(Box<Channel>),
}

/// The worker's end. Has `obey` carry out each order for a lane, until the socket closes.
pub(super) fn serve(
    mut socket: &UnixStream,
    mut obey: impl FnMut(u32, Received),
) -> io::Result<()> {
    loop {
        let mut bytes = [0; ORDER_BYTES];
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(3))];
        let mut rights = RecvAncillaryBuffer::new(&mut space);
        let flags = RecvFlags::WAITALL | RecvFlags::CMSG_CLOEXEC;
        let receive =
            || net::recvmsg(socket, &mut [IoSliceMut::new(&mut bytes)], &mut rights, flags);
        if rustix::io::retry_on_intr(receive)?.bytes < ORDER_BYTES {
            return Ok(());
        }
        let (lane, control): Order =
            postcard::from_bytes(&bytes).map_err(|_| io::ErrorKind::InvalidData)?;
        let descriptors = rights.drain().filter_map(|message| match message {
            RecvAncillaryMessage::ScmRights(descriptors) => Some(descriptors),
            _ => None,
        });
        let area = |file| Area::new(Some(File::from(file)));
        match (control, <[OwnedFd; 3]>::try_from(Vec::from_iter(descriptors.flatten()))) {
            (Some(control), _) => obey(lane, Received::Control(control)),
            (None, Ok([socket, frames, results])) => {
                let channel = Channel::new(socket.into(), area(frames), area(results));
                channel.into_iter().for_each(|channel| obey(lane, Received::Lane(channel.into())));
            }
            // The pipeline finds the lane closed.
            (None, Err(_)) => {}
        }
        socket.write_all(&[0])?;
    }
}
