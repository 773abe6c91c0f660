//! The calls besides launches, which the sweep times at many sizes, and what a side must offer.

mod in_rust;

use anyhow::Result;

pub use self::in_rust::RustCaller;

/// `benches/peers/sweep.c` repeats it. The copies and fills from `Write` on go on a stream.
#[derive(Clone, Copy, PartialEq)]
#[repr(u32)]
pub enum Call {
    /// A blocking copy from the heap.
    Upload,
    /// A blocking copy to the heap.
    Download,
    /// A copy from the heap.
    Write,
    FromPinned,
    ToPinned,
    /// A copy within the GPU.
    Copy,
    Fill,
    /// Pins the heap's bytes, and unpins them.
    Pin,
    /// Makes a buffer's handle for other processes.
    Export,
    /// A callback on the stream, which does nothing.
    Callback,
    /// A fill between two events, the wait for the second, and the time between them.
    Elapsed,
    /// Makes a stream, gives it a fill, waits, and destroys it.
    NewStream,
}

/// The buffers that [`Allocating::churn`] keeps alive.
pub const LIVE_BUFFERS: usize = 64;

/// Rust, C or HIP, with a stream and the buffers for one [`Call`] of one size.
pub trait Caller {
    /// Makes the call `count` times. `heap` has the call's size.
    fn call(&mut self, count: u32, heap: &mut [u8]) -> Result<()>;

    fn wait(&mut self) -> Result<()>;
}

/// A side whose threads allocate at once.
pub trait Allocating: Sync {
    /// Allocates each of `sizes`, and frees it [`LIVE_BUFFERS`] allocations later.
    fn churn(&self, sizes: &[usize]) -> Result<()>;
}
