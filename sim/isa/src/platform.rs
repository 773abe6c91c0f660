//! What a wave reaches outside its compute unit.

use crate::WaveSync;

/// An access to memory that the GPU has no right to.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("memory fault at {address:#x}")]
pub struct Fault {
    /// The first byte that could not be accessed.
    pub address: u64,
    /// Whether the page is there, and a write to it was refused.
    pub read_only: bool,
}

/// With whom an access or a fence is coherent, as its instruction's cache bits say.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    /// The compute unit's own cache serves.
    Workgroup,
    /// The whole GPU.
    Agent,
    /// The CPU and other GPUs too.
    System,
}

/// Global memory, the clock and the interrupt line.
pub trait Platform {
    /// Reads code or a kernel's descriptor, past the data caches.
    fn fetch(&mut self, address: u64, bytes: &mut [u8]) -> Result<(), Fault>;

    /// Fills `bytes` from `address`.
    fn read(&mut self, address: u64, bytes: &mut [u8], scope: Scope) -> Result<(), Fault>;

    /// The same for the scalar unit, which has a cache of its own.
    fn read_scalar(&mut self, address: u64, bytes: &mut [u8], scope: Scope) -> Result<(), Fault> {
        self.read(address, bytes, scope)
    }

    /// Stores `bytes` at `address`.
    fn write(&mut self, address: u64, bytes: &[u8], scope: Scope) -> Result<(), Fault>;

    /// Atomically changes a value of 4 or 8 bytes, and returns the one before.
    fn update(
        &mut self,
        address: u64,
        size: usize,
        change: &dyn Fn(u64) -> u64,
    ) -> Result<u64, Fault>;

    /// Drops the cached data that others in `scope` may have changed.
    fn acquire(&mut self, scope: Scope);

    /// Writes back the cached data that others in `scope` cannot see yet.
    fn release(&mut self, scope: Scope);

    /// Interrupts the host, with the payload of `s_sendmsg`.
    fn interrupt(&mut self, payload: u32);

    /// The GPU's constant clock.
    fn clock(&mut self) -> u64;

    /// The global wave sync, if the kernel's queue has it.
    fn wave_sync(&mut self) -> Option<&mut WaveSync> {
        None
    }
}
