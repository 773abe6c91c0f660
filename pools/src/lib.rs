//! The memory of `hsa-driver`: pools, and typed buffers from them.
//!
//! Depend on `hsa-driver`, which re-exports what is public here. Hidden items are seams between its
//! crates and may change in any release.

mod allocator;
mod block;
mod buffer;
mod link;
mod pool;
mod raw_buffer;
mod rings;
mod staging;

pub use allocator::Allocator;
#[doc(hidden)]
pub use block::Block;
pub use buffer::Buffer;
pub use bytemuck::{Pod, Zeroable};
pub use link::{Link, PoolAccess};
pub use pool::{Grain, Location, Pool, Segment};
#[doc(hidden)]
pub use raw_buffer::RawBuffer;
#[doc(hidden)]
pub use rings::require_queues;
