//! Reuses the device memory of tensors. Freeing it would wait for the whole device.

use std::collections::VecDeque;
use std::ptr;
use std::sync::{Arc, Weak};

use cudarc::driver::sys::CUstream_flags;
use parking_lot::Mutex;

use super::{Owner, View};
use crate::Result;
use crate::cuda::driver::{call, in_context};
use crate::cuda::{Allocation, Device, Stream};

const MAX_SPARES: usize = 4;

#[derive(Default)]
pub struct DevicePool {
    spares: Mutex<VecDeque<Piece>>,
}

struct Piece {
    allocation: Allocation,
    len: usize,
    /// Its last user may have left work under way, which this stream waits for.
    stream: Stream,
}

impl Piece {
    fn new(ordinal: i32, len: usize) -> Result<Self> {
        let (allocation, mut stream) = (Allocation::new(ordinal, len)?, ptr::null_mut());
        let flags = CUstream_flags::CU_STREAM_NON_BLOCKING as u32;
        // SAFETY: the call only writes the stream.
        in_context(allocation.device.context, || unsafe {
            call!(cuStreamCreate(&mut stream, flags))
        })?;
        Ok(Self { allocation, len, stream: Stream(stream as usize) })
    }
}

impl Drop for Piece {
    fn drop(&mut self) {
        // SAFETY: the stream is ours. The calls fail only once the driver has shut down.
        let _ = in_context(self.allocation.device.context, || unsafe {
            call!(cuStreamSynchronize(self.stream.raw()))?;
            call!(cuStreamDestroy_v2(self.stream.raw()))
        });
    }
}

struct Borrowed {
    piece: Option<Piece>,
    pool: Weak<DevicePool>,
}

impl Drop for Borrowed {
    fn drop(&mut self) {
        let Some(pool) = self.pool.upgrade() else { return };
        let mut spares = pool.spares.lock();
        spares.extend(self.piece.take());
        self.piece = (spares.len() > MAX_SPARES).then(|| spares.pop_front()).flatten();
    }
}

impl DevicePool {
    /// Memory of a device's primary context, with a stream of its own, that holds as long as the owner.
    pub fn take(self: &Arc<Self>, ordinal: i32, len: usize) -> Result<(View, Owner)> {
        let spare = {
            let mut spares = self.spares.lock();
            let suits =
                |piece: &Piece| (piece.allocation.device.ordinal, piece.len) == (ordinal, len);
            spares.iter().position(suits).and_then(|place| spares.remove(place))
        };
        let piece = spare.map_or_else(|| Piece::new(ordinal, len), Ok)?;
        let device = Device { stream: Some(piece.stream), ..piece.allocation.device };
        let view = View::flat(piece.allocation.address, len).on(Some(device));
        Ok((view, Box::new(Borrowed { piece: Some(piece), pool: Arc::downgrade(self) })))
    }
}
