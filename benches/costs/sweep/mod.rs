//! The calls besides launches, which the sweep times at many sizes, and what a side must offer.

mod in_rust;

use std::ffi::CStr;
use std::path::Path;

use anyhow::Result;

pub use self::in_rust::{RustCaller, peer_memory};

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
    /// A copy from pinned memory, and a fill, which stands for the kernel that it feeds.
    Feed,
    /// A fill, the copy of its result to pinned memory, and the wait for that.
    Fetch,
    /// The same to the heap, between bare pointers.
    FetchToHeap,
    /// A copy within the GPU.
    Copy,
    Fill,
    /// Pins the heap's bytes, and unpins them.
    Pin,
    /// Makes a buffer's handle for other processes.
    Export,
    /// A callback on the stream, which does nothing.
    Callback,
    /// A fill, and then such a callback.
    FillAndCallback,
    /// A fill between two events, the wait for the second, and the time between them.
    Elapsed,
    /// Makes a stream, gives it a fill, waits, and destroys it.
    NewStream,
    /// Exports a buffer as a dma-buf, and closes the file.
    DmaBuf,
    /// Reserves addresses, and frees them.
    Reserve,
    /// Makes physical memory, and releases it.
    Physical,
    /// Grants the GPU mapped memory to read, and then to write again.
    Grant,
    /// Unmaps physical memory, maps it again, and grants it to the GPU.
    Remap,
    /// A copy within the GPU of the left half of each of [`ROWS`] rows.
    CopyRect,
    /// A copy from the last GPU's memory, which this GPU has been granted.
    CopyFromPeer,
    /// A copy within the GPU, between bare pointers.
    CopyRaw,
    /// Allocates a bare pointer, and frees it after all work.
    AllocateRaw,
    /// Allocates pinned memory, and frees it.
    AllocatePinned,
    /// Allocates shared virtual memory, and frees it.
    AllocateSvm,
    /// Moves shared virtual memory to the GPU, and waits.
    Prefetch,
    /// Asks about an event that has finished.
    Poll,
    /// Waits for the stream, which is idle.
    IdleWait,
    /// A fill, and a wait for the whole GPU.
    GpuWait,
    /// Asks which allocation has a bare pointer.
    PointerInfo,
    FreeMemory,
    /// Asks for the count of compute units.
    Attribute,
    /// Finds the [`KERNEL`] in its module. The calls from here on need that module.
    FindKernel,
    /// Finds the [`VARIABLE`] there.
    FindVariable,
    Occupancy,
    SuggestWorkgroup,
    /// Changes an argument in a recording, and replays it. It has a launch of the [`SETTER`] for each
    /// byte of the call's size.
    Update,
    /// Launches one workgroup cooperatively.
    Cooperative,
    /// The same, and the wait for it.
    CooperativeAndWait,
    /// Launches the [`KERNEL`] with a work-item for each byte of the call's size, and waits.
    Print,
}

impl Call {
    /// Whether it uses pinned memory.
    pub fn is_with_pinned(self) -> bool {
        matches!(
            self,
            Self::FromPinned | Self::ToPinned | Self::Feed | Self::Fetch | Self::AllocatePinned
        )
    }

    /// Whether it uses a raw allocation of twice its size.
    pub fn is_on_raw(self) -> bool {
        matches!(self, Self::CopyRaw | Self::PointerInfo)
    }

    /// Whether its other end is in the GPU's memory.
    pub fn is_within_gpu(self) -> bool {
        matches!(self, Self::Copy | Self::CopyRect)
    }

    /// Whether a module must be [loaded](Caller::load) for it.
    pub fn needs_module(self) -> bool {
        self as u32 >= Self::FindKernel as u32
    }

    /// Whether its buffer is physical memory in a reservation.
    pub fn is_on_mapping(self) -> bool {
        matches!(self, Self::Grant | Self::Remap)
    }
}

/// A kernel with no arguments. For [`Call::Print`], its work-items print a line each.
pub const KERNEL: &CStr = c"run";
/// A kernel of the same module, which takes an `int`.
pub const SETTER: &CStr = c"set";
/// An `int` of the same module.
pub const VARIABLE: &CStr = c"count";
/// The size of its workgroups, unless the whole grid is smaller.
pub const WORKGROUP: usize = 64;

/// The rows that [`Call::CopyRect`] cuts its buffers into.
pub const ROWS: usize = 64;
/// The buffers that [`Allocating::churn`] keeps alive.
pub const LIVE_BUFFERS: usize = 64;

/// Rust, C or HIP, with a stream and the buffers for one [`Call`] of one size.
pub trait Caller {
    /// Loads the module for the calls that need one.
    ///
    /// # Safety
    ///
    /// `object` is a compiler's output, whose kernels use no memory but their module's.
    unsafe fn load(&mut self, object: &Path) -> Result<()>;

    /// Makes the call `count` times. `heap` has the call's size.
    fn call(&mut self, count: u32, heap: &mut [u8]) -> Result<()>;

    fn wait(&mut self) -> Result<()>;
}

/// A side whose threads allocate at once.
pub trait Allocating: Sync {
    /// Allocates each of `sizes`, and frees it [`LIVE_BUFFERS`] allocations later.
    fn churn(&self, sizes: &[usize]) -> Result<()>;
}
