//! Messages over a socket.
//!
//! Each is its length as 8 little-endian bytes, then the length of its head in
//! the same form, the head, and any bytes of an area that is not shared.

use std::io::{self, BufReader, ErrorKind, Read, Write};
use std::net::Shutdown;
use std::os::fd::BorrowedFd;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::area::{Area, Extent};

/// How often to ask after a silent peer. A process that it forked can keep its socket open.
const POLL: Duration = Duration::from_millis(100);
const NUMBER: usize = size_of::<u64>();

/// The way out, which threads may share.
#[derive(Clone)]
pub(super) struct Sender(Arc<Mutex<UnixStream>>);

impl Sender {
    pub(super) fn hand_over(&self, descriptors: &[BorrowedFd]) -> io::Result<()> {
        super::hand_over(&*self.0.lock(), b"-", descriptors).map(drop)
    }

    pub(super) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    pub(super) fn send(
        &self,
        head: &impl Serialize,
        payload: Option<(&Area, Extent)>,
    ) -> io::Result<()> {
        let bulk = match payload.filter(|(area, _)| !area.is_shared()) {
            // SAFETY: the extent is open, and only this thread uses it now.
            Some((area, extent)) => unsafe {
                std::slice::from_raw_parts(area.address() as *const u8, extent.len)
            },
            None => &[],
        };
        let mut bytes = postcard::to_extend(head, vec![0; 2 * NUMBER]).map_err(invalid)?;
        let lengths = [bytes.len() - NUMBER + bulk.len(), bytes.len() - 2 * NUMBER];
        bytes[..2 * NUMBER]
            .copy_from_slice(lengths.map(|len| (len as u64).to_le_bytes()).as_flattened());
        let mut socket = self.0.lock();
        socket.write_all(&bytes)?;
        socket.write_all(bulk)
    }
}

struct Patient {
    socket: UnixStream,
    is_alive: Option<Box<dyn Fn() -> bool + Send>>,
}

impl Read for Patient {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut was_alive = true;
        loop {
            match self.socket.read(buffer) {
                // One more try gets what it wrote just before it died.
                Err(cause) if cause.kind() == ErrorKind::WouldBlock && was_alive => {
                    was_alive = self.is_alive.as_ref().is_none_or(|is_alive| is_alive());
                }
                outcome => return outcome,
            }
        }
    }
}

pub(super) struct Channel {
    pub(super) sender: Sender,
    reader: BufReader<Patient>,
    /// The inputs of a call, and the edits to them.
    pub(super) frames: Area,
    /// One emission at a time.
    pub(super) results: Area,
}

impl Channel {
    pub(super) fn new(socket: UnixStream, frames: Area, results: Area) -> io::Result<Self> {
        let sender = Sender(Arc::new(Mutex::new(socket.try_clone()?)));
        let reader = BufReader::new(Patient { socket, is_alive: None });
        Ok(Self { sender, reader, frames, results })
    }

    /// Stops waiting for a peer once this says that it has gone.
    pub(super) fn watch(&mut self, is_alive: impl Fn() -> bool + Send + 'static) -> io::Result<()> {
        self.reader.get_mut().is_alive = Some(Box::new(is_alive));
        self.reader.get_ref().socket.set_read_timeout(Some(POLL))
    }

    /// If the head tells of an extent, fetch that before the next message.
    pub(super) fn receive<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        let mut lengths = [[0; NUMBER]; 2];
        self.reader.read_exact(lengths.as_flattened_mut())?;
        let mut head = Vec::new();
        self.reader.by_ref().take(u64::from_le_bytes(lengths[1])).read_to_end(&mut head)?;
        postcard::from_bytes(&head).map_err(invalid)
    }

    pub(super) fn fetch_frames(&mut self, extent: Extent) -> io::Result<()> {
        fetch(&mut self.reader, &mut self.frames, extent)
    }

    pub(super) fn fetch_result(&mut self, extent: Extent) -> io::Result<()> {
        fetch(&mut self.reader, &mut self.results, extent)
    }

    pub(super) fn shut(&self) {
        // It fails only if the other end has gone already.
        let _ = self.reader.get_ref().socket.shutdown(Shutdown::Both);
    }
}

fn fetch(reader: &mut impl Read, area: &mut Area, extent: Extent) -> io::Result<()> {
    area.open(extent)?;
    if area.is_shared() {
        return Ok(());
    }
    // SAFETY: the extent is open, and nothing else uses it between two messages.
    reader.read_exact(unsafe { std::slice::from_raw_parts_mut(area.address() as _, extent.len) })
}

fn invalid(cause: postcard::Error) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, cause.to_string())
}
