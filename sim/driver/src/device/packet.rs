//! AQL packets as the packet processor reads them, and the errors that it raises for bad ones.

use bytemuck::{Pod, Zeroable};

pub const SIZE: u64 = 64;

pub const VENDOR: u8 = 0;
pub const INVALID: u8 = 1;
pub const KERNEL_DISPATCH: u8 = 2;
pub const BARRIER_AND: u8 = 3;
pub const BARRIER_OR: u8 = 5;

/// The vendor packet that runs a buffer of PM4 commands.
pub const VENDOR_PM4: u16 = 1;

const MAX_WORKGROUP: u64 = 1024;
const MAX_GROUP_MEMORY: u32 = 64 << 10;

/// The fields that every packet has.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Any {
    pub kind: u8,
    pub ordering: u8,
    pub setup: u16,
    pub second: u32,
    pub body: [u64; 6],
    pub completion: u64,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct KernelDispatch {
    header: u16,
    setup: u16,
    pub workgroup: [u16; 3],
    reserved: u16,
    pub grid: [u32; 3],
    pub private_segment_size: u32,
    pub group_segment_size: u32,
    pub kernel_object: u64,
    pub kernarg_address: u64,
    unused: [u64; 2],
}

/// An error of one queue, as each of the two ways to report it numbers it.
#[derive(Clone, Copy)]
pub struct QueueError {
    /// The driver's exception code.
    pub code: u32,
    /// What firmware stores in the queue's inactive signal, for runtimes that predate those codes.
    pub legacy: u64,
}

impl QueueError {
    pub const TRAP: Self = Self { code: 2, legacy: 1 << 31 };
    pub const DIMENSIONS: Self = Self { code: 16, legacy: 2 };
    pub const GROUP_MEMORY: Self = Self { code: 17, legacy: 4 };
    pub const CODE: Self = Self { code: 18, legacy: 8 };
    pub const FORMAT: Self = Self { code: 20, legacy: 32 };
    pub const WORKGROUP: Self = Self { code: 21, legacy: 64 };
}

impl KernelDispatch {
    pub fn check(&self) -> Result<(), QueueError> {
        let items: u64 = self.workgroup.into_iter().map(u64::from).product();
        if self.setup & 3 == 0 || self.grid.contains(&0) {
            Err(QueueError::DIMENSIONS)
        } else if !(1..=MAX_WORKGROUP).contains(&items) {
            Err(QueueError::WORKGROUP)
        } else if self.group_segment_size > MAX_GROUP_MEMORY {
            Err(QueueError::GROUP_MEMORY)
        } else if self.kernel_object == 0 {
            Err(QueueError::CODE)
        } else {
            Ok(())
        }
    }
}
