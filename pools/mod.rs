//! The memory of `hsa-driver`: pools, a caching allocator, buffers, copies and sharing.
//!
//! Depend on `hsa-driver`, which re-exports what is public here. Hidden items are seams between its
//! crates and may change in any release.
//!
//! From the top down: a [`Buffer`] owns a `Block`, which an [`Allocator`] takes from its GPU's
//! [`MemoryCache`]. On a miss a `Heap` makes one from an `Allocation` of ROCr's.

mod allocation;
mod allocator;
mod block;
mod buffer;
mod cache;
mod copy;
mod guard;
mod link;
mod placement;
mod pointer;
mod pool;
mod rings;
pub mod sharing;
mod shortage;
mod site;

#[doc(hidden)]
pub use allocation::Allocation;
pub use allocator::Allocator;
#[doc(hidden)]
pub use allocator::QueueOrder;
#[doc(hidden)]
pub use block::Block;
#[doc(hidden)]
pub use buffer::Held;
pub use buffer::{AtomicInteger, Buffer, Elements, Slice, SliceMut, Source};
pub use bytemuck::{Pod, Zeroable};
pub use cache::{MemoryCache, Statistics};
pub use copy::Rect;
#[doc(hidden)]
pub use copy::check_pattern;
pub use guard::Protection;
pub use link::{Link, PoolAccess};
pub use placement::Placement;
pub use pointer::{PointerInfo, PointerKind};
pub use pool::{Grain, Location, Pool, Segment};
#[doc(hidden)]
pub use rings::require_queues;
#[doc(hidden)]
pub use shortage::retry_without_caches;
