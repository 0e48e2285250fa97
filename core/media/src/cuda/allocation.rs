//! Allocates device memory.

use super::Device;
use super::driver::{call, in_context};
use crate::Result;

#[derive(Debug)]
pub(crate) struct Allocation {
    pub(crate) address: usize,
    pub(crate) device: Device,
}

impl Allocation {
    pub(crate) fn new(ordinal: i32, len: usize) -> Result<Self> {
        let (device, mut address) = (Device::primary(ordinal)?, 0);
        // SAFETY: the call only writes the address.
        in_context(device.context, || unsafe { call!(cuMemAlloc_v2(&mut address, len.max(1))) })?;
        Ok(Self { address: address as usize, device })
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: the address is ours, and the driver waits for work that uses it.
        // The call fails only once the driver has shut down, and freed everything.
        let _ =
            in_context(self.device.context, || unsafe { call!(cuMemFree_v2(self.address as u64)) });
    }
}
