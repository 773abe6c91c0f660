//! Memory: pools, a caching allocator, buffers, copies and sharing.
//!
//! From the top down: a [`Buffer`] owns a `Block`, which an [`Allocator`] takes from its GPU's
//! [`MemoryCache`]. On a miss a `Heap` makes one from an `Allocation` of ROCr's.

mod allocation;
mod allocator;
mod block;
mod buffer;
mod cache;
pub(crate) mod copy;
mod guard;
mod link;
mod overwrite;
mod placement;
mod pointer;
mod pool;
mod rejected;
mod rings;
pub mod sharing;
mod shortage;
mod site;

pub(crate) use allocation::Allocation;
pub use allocator::Allocator;
pub(crate) use allocator::{RawAllocation, size_of_array};
pub(crate) use block::Block;
pub use buffer::{AtomicInteger, Buffer, BufferError, Elements, PartMut, Slice, SliceMut, Source};
pub(crate) use buffer::{Held, Origin};
pub use bytemuck::{Pod, Zeroable};
pub use cache::{MemoryCache, Statistics};
pub use copy::Rect;
pub use guard::Protection;
pub use link::{Link, PoolAccess};
pub(crate) use overwrite::Overwrite;
pub use placement::Placement;
pub(crate) use pointer::bad_pointer;
pub use pointer::{PointerInfo, PointerKind};
pub use pool::{Grain, Location, Pool, Segment};
pub use rejected::Rejected;
pub(crate) use rings::require_queues;
pub use sharing::error::SharingError;
pub(crate) use shortage::{retry_without_caches, set_last_resort};
