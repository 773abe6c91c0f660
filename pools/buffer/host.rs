//! The CPU's use of a buffer in place.

use std::slice;
use std::sync::atomic::{AtomicI32, AtomicI64, AtomicU32, AtomicU64};

use bytemuck::Pod;

use super::Elements;
use crate::Result;
use crate::hsa::{Wait, process};
use crate::pools::BufferError;
use crate::sync::{Access, fault_events};

impl<T> Elements<T> {
    /// Whether the CPU can use the memory in place: it is host memory, or GPU memory behind a
    /// coherent link, as on an MI300A. GPU memory behind a large PCIe BAR does not count.
    pub fn is_host_visible(&self) -> bool {
        self.block().host.is_some()
    }

    /// The address for the CPU, if the buffer is [host-visible](Self::is_host_visible). For pinned
    /// memory it may differ from [the GPUs' address](Self::as_ptr). Its use is not tracked.
    pub fn as_host_ptr(&self) -> Option<*mut T> {
        let block = self.block();
        let offset = self.as_ptr().addr() - block.address.addr().get();
        Some(block.host?.as_ptr().wrapping_add(offset).cast())
    }

    fn require_host_ptr(&self) -> Result<*mut T> {
        process::check()?;
        let hidden = || BufferError::NotHostVisible { memory: self.block().site.to_string() };
        let (start, site) = (self.as_host_ptr().ok_or_else(hidden)?, &self.block().site);
        if !site.is_on_host {
            fault_events::check_device_memory()?;
        }
        Ok(start)
    }

    /// Passes on what the CPU has read in place, or is about to, unless a reset has begun to wipe
    /// the memory. The report of a reset can come after the wipe, so this asks the driver.
    pub(crate) fn unless_wiped<R>(&self, read: R) -> Result<R> {
        if !self.block().site.is_on_host {
            fault_events::confirm_device_memory()?;
        }
        Ok(read)
    }
}

impl<T: Pod> Elements<T> {
    /// Waits for the work that writes the buffer, and returns the elements as a slice, with no
    /// copy.
    ///
    /// The buffer must be [host-visible](Self::is_host_visible). A GPU reset can wipe a discrete
    /// GPU's memory while the slice is held. [`inspect`](Self::inspect) detects that, and fails.
    pub fn host_slice(&self) -> Result<&[T]> {
        self.unless_wiped(self.host_slice_by(self.allocator().wait())?)
    }

    /// Waits for all work on the buffer, and returns the elements as a mutable slice, with no copy.
    ///
    /// The buffer must be [host-visible](Self::is_host_visible).
    pub fn host_slice_mut(&mut self) -> Result<&mut [T]> {
        let is_on_host = self.block().site.is_on_host;
        let elements = self.host_slice_mut_by(self.allocator().wait())?;
        if !is_on_host {
            fault_events::confirm_device_memory()?;
        }
        Ok(elements)
    }

    pub(crate) fn host_slice_by(&self, wait: Wait) -> Result<&[T]> {
        let start = self.require_host_ptr()?;
        self.wait_for_conflicts(Access::Read, wait)?;
        // SAFETY: the CPU reaches these aligned elements, and mapped memory is never uninitialised
        // as Rust means it. No work writes them, and none can start while the buffer is shared.
        Ok(unsafe { slice::from_raw_parts(start, self.len()) })
    }

    pub(crate) fn host_slice_mut_by(&mut self, wait: Wait) -> Result<&mut [T]> {
        let start = self.require_host_ptr()?;
        self.prepare_host_write(wait)?;
        // SAFETY: as above. No work uses them at all, and this is the buffer's only borrow.
        Ok(unsafe { slice::from_raw_parts_mut(start, self.len()) })
    }
}

/// An integer that the host and a kernel can change at once. See [`Elements::atomics`].
pub trait AtomicInteger: Pod + Sealed {
    /// Its type in [`std::sync::atomic`].
    type Atomic;
}

/// The layout of `Atomic` is trusted, so other crates cannot implement the trait.
pub trait Sealed {}

macro_rules! atomic_integers {
    ($($integer:ty => $atomic:ty),*) => {$(
        impl Sealed for $integer {}

        impl AtomicInteger for $integer {
            type Atomic = $atomic;
        }
    )*};
}
atomic_integers!(u32 => AtomicU32, i32 => AtomicI32, u64 => AtomicU64, i64 => AtomicI64);

impl<T: AtomicInteger> Elements<T> {
    /// The elements as atomics: the way to talk to a running kernel. This waits for copies, and not
    /// for launches or for work that the buffer is [lent](Self::lend_mut) to.
    ///
    /// The buffer must be fine-grained and host-visible, as
    /// [`Placement::coherent`](crate::Placement::coherent) makes it. Whoever launched a kernel on
    /// it has promised that the kernel tolerates concurrent atomic access.
    pub fn atomics(&mut self) -> Result<&[T::Atomic]> {
        let block = self.block();
        if !block.site.is_coherent() {
            return Err(BufferError::NotCoherent { memory: block.site.to_string() }.into());
        }
        block.usage.wait_for_copies(self.allocator().wait())?;
        let start = self.unless_wiped(self.require_host_ptr()?)?;
        // SAFETY: the CPU reaches these elements, which have the atomics' layout. The unique borrow
        // shuts out copies and the host's plain accesses, and atomics may change at any time.
        Ok(unsafe { slice::from_raw_parts(start.cast(), self.len()) })
    }
}
