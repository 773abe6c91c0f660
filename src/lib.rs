//! Drive AMD GPUs directly through the HSA runtime (ROCr), with no HIP.
//!
//! ```no_run
//! # fn main() -> hsa::Result<()> {
//! use hsa::{Grid, Runtime};
//!
//! let gpu = Runtime::open()?.best_gpu()?;
//! // SAFETY: the file is clang's output, and does not change.
//! let module = unsafe { gpu.load_file("kernels.hsaco")? };
//! let mut queue = gpu.queue()?;
//! let x = gpu.upload(&[1.0f32, 2.0, 3.0])?;
//! let mut y = gpu.zeros::<f32>(3)?;
//! // SAFETY: saxpy reads three elements of `x` and writes three of `y`.
//! unsafe { queue.launch(&module.kernel("saxpy")?, Grid::items(3), (&mut y, &x, 2.0f32, 3u32))? };
//! assert_eq!(y.to_vec()?, [2.0, 4.0, 6.0]); // waits for the launch
//! # Ok(())
//! # }
//! ```
//!
//! There are three levels, all public:
//!
//! | Level | Start at |
//! |---|---|
//! | Checked launches on tracked buffers | [`Runtime`], [`Gpu`], [`Queue`], [`Buffer`] |
//! | Packets, rings and signals | [`RawQueue`], [`aql`], [`Signal`] |
//! | ROCr's C functions | [`Instance::api`], [`sys`] |
//!
//! A [`Stream`] is a cheap queue that shares the hardware with other streams. A [`Recording`] keeps
//! work to replay, like a HIP graph. A [`Completion`] marks the end of some work, and can be waited
//! for or awaited.
//!
//! [`Gpu::memory`] allocates other kinds of memory, chosen by [`Placement`]. A buffer's methods for
//! copies and views are on [`Elements`]. [`sharing`] shares memory with other processes and APIs.
//!
//! There is no current device. Every object keeps the runtime alive, and they can be dropped in any
//! order. Safe code cannot free memory that a launch or a copy still uses, nor read or write it
//! except through [`Elements::atomics`].
//!
//! Do not call this library, or drop its objects, inside a callback of ROCr's or HIP's. Allocating,
//! reading and waiting can destroy a queue that was dropped earlier, and ROCr needs its callback
//! thread to destroy a queue.
//!
//! These pages use HSA's terms, and a few of their own:
//!
//! | Term | Meaning |
//! |---|---|
//! | agent | A CPU node or a GPU |
//! | work-item, workgroup, wavefront | HIP's thread, block and warp |
//! | group memory | HIP's `__shared__` memory, the LDS |
//! | private or scratch memory | A work-item's own memory, which holds its stack |
//! | code object | Compiled GPU code, such as a `.hsaco` file |
//! | hardware queue | A ring of 64-byte AQL packets, such as launches, that the GPU reads |
//! | doorbell | The register that tells the GPU of new packets |
//! | coarse-grained, fine-grained | Coherent only between launches, or also while kernels run |
//! | ordinary host memory | Pageable memory, such as a `Vec`'s |
//! | staging | Pinned memory that a copy passes through |
//! | grant | Access to a buffer for one more GPU |
//! | tracked | The library knows which work uses the memory, and orders later uses after it |
//! | conflict | Two uses of the same memory, of which at least one writes |
//! | lost GPU | A GPU that the process can no longer use, after a memory fault or a reset |
//!
//! The API on these pages is stable. The wording of errors is not, and [`sys`] follows ROCr's
//! headers. [`Pod`] comes from bytemuck 1, and [`Features`] is made by bitflags 2.

#![warn(unreachable_pub)]

// The layers, lowest first. Each imports only from those before it, and from `Error`.
#[path = "../hsa/mod.rs"]
mod hsa;

#[path = "../agents/mod.rs"]
mod agents;

#[path = "../sync/mod.rs"]
mod sync;

#[path = "../pools/mod.rs"]
mod pools;

#[path = "../dispatch/mod.rs"]
mod dispatch;

#[cfg(test)]
mod attribute_sizes;
pub mod error;
mod gpu;
mod runtime;

pub use hsa_aql as aql;
pub use hsa_sys as sys;

pub use self::agents::{
    Agent, AgentKind, Cache, ClockCounters, Features, GpuChoice, HdpFlush, IommuVersion, Isa,
    LinkKind, Node, NodeLink, PciPattern, Profile, QueueKind, RoundingMode, Target, Topology,
    is_integrated_chip, list_gpus,
};
pub use self::dispatch::{
    Address, AqlReason, Argument, ArgumentForm, ArgumentInfo, ArgumentList, ArgumentPointers,
    ArgumentWriter, Arguments, Batch, BufferList, Buffers, Bundle, BundleEntry, CodeFile,
    CodeFormat, CodeObject, Compression, Extent, Externals, Grid, GroupMemory, HardwareQueue,
    HostCalls, HostFunction, Kernel, KernelInfo, LaunchOptions, Module, Occupancy, OccupancyLimit,
    Priority, Queue, QueueOptions, RawArguments, RawQueue, Recording, ReplayForm, SharedQueue,
    SharedRawQueue, SharedStream, StandardStream, Stream, Streams, Submit, Using, Value,
    ValueBytes, Variable, VariableInfo,
};
#[cfg(fuzzing)]
pub use self::dispatch::{Formats, Messages};
pub use self::error::{Error, Result};
pub use self::gpu::Gpu;
pub use self::hsa::{
    Condition, Endianness, Extensions, Instance, MachineModel, Order, PciAddress, Signal, Status,
    Wait, diagnosis,
};
pub use self::pools::{
    Allocator, AtomicInteger, Buffer, Elements, Grain, Link, Location, MemoryCache, PartMut,
    Placement, Pod, PointerInfo, PointerKind, Pool, PoolAccess, Protection, Rect, Segment, Slice,
    SliceMut, Source, Statistics, Zeroable, sharing,
};
pub use self::runtime::Runtime;
pub use self::sync::{
    Completion, CompletionFuture, Fault, FaultKind, FaultPolicy, InFlight, NearbyBuffer,
    PagePosition, Span, SpanKind, Timings, Trace,
};

/// Compiles the README's example.
#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;

/// Compiles the guide's examples.
#[cfg(doctest)]
mod guide {
    #[doc = include_str!("../docs/guide/start.md")]
    struct Start;

    #[doc = include_str!("../docs/guide/memory.md")]
    struct Memory;

    #[doc = include_str!("../docs/guide/launching.md")]
    struct Launching;

    #[doc = include_str!("../docs/guide/streams.md")]
    struct Streams;

    #[doc = include_str!("../docs/guide/recordings.md")]
    struct Recordings;

    #[doc = include_str!("../docs/guide/faults.md")]
    struct Faults;

    #[doc = include_str!("../docs/guide/embedding.md")]
    struct Embedding;

    #[doc = include_str!("../docs/guide/from-hip.md")]
    struct FromHip;

    #[doc = include_str!("../docs/guide/choosing-gpus.md")]
    struct ChoosingGpus;

    #[doc = include_str!("../docs/guide/code-objects.md")]
    struct CodeObjects;

    #[doc = include_str!("../docs/guide/host-calls.md")]
    struct HostCalls;

    #[doc = include_str!("../docs/guide/sharing.md")]
    struct Sharing;

    #[doc = include_str!("../docs/guide/raw-queues.md")]
    struct RawQueues;
}
