//! Each kind of hidden argument, with the value that HIP gives it.

use crate::dispatch::code_object::Protocol;
use crate::dispatch::grid::Geometry;

/// What hidden arguments tell a kernel of its queue.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct QueueValues {
    pub(crate) address: u64,
    pub(crate) private_base: u32,
    pub(crate) shared_base: u32,
    /// The address of a cooperative launch's record of its grid, and 0 for any other launch.
    pub(crate) multigrid_sync: u64,
    /// The hostcall buffer of each protocol, and the printf buffer. Each is 0 until it is needed.
    pub(crate) stacked_buffer: u64,
    pub(crate) phased_buffer: u64,
    pub(crate) printf_buffer: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Hidden {
    BlockCount(u8),
    GroupSize(u8),
    Remainder(u8),
    GridDimensions,
    DynamicGroupMemory,
    QueueAddress,
    PrivateBase,
    SharedBase,
    MultigridSync,
    HostcallBuffer(Protocol),
    PrintfBuffer,
    /// The root of the GPU's heap, at this address.
    Heap(u64),
    /// Padding, OpenCL's offsets, and what only device-side enqueue uses.
    Zero,
}

impl Hidden {
    pub(super) fn named(kind: &str, heap: u64, protocol: Protocol) -> Option<Self> {
        let name = kind.strip_prefix("hidden_")?;
        let axis = (0..)
            .zip(["_x", "_y", "_z"])
            .find_map(|(axis, suffix)| Some((name.strip_suffix(suffix)?, axis)));
        Some(match axis.map_or((name, None), |(name, axis)| (name, Some(axis))) {
            ("block_count", Some(axis)) => Self::BlockCount(axis),
            ("group_size", Some(axis)) => Self::GroupSize(axis),
            ("remainder", Some(axis)) => Self::Remainder(axis),
            ("grid_dims", None) => Self::GridDimensions,
            ("dynamic_lds_size", None) => Self::DynamicGroupMemory,
            ("private_base", None) => Self::PrivateBase,
            ("shared_base", None) => Self::SharedBase,
            ("queue_ptr", None) => Self::QueueAddress,
            ("multigrid_sync_arg", None) => Self::MultigridSync,
            ("hostcall_buffer", None) => Self::HostcallBuffer(protocol),
            ("printf_buffer", None) => Self::PrintfBuffer,
            ("heap_v1", None) => Self::Heap(heap),
            ("global_offset", Some(_)) => Self::Zero,
            ("none" | "default_queue" | "completion_action", None) => Self::Zero,
            _ => return None,
        })
    }

    pub(super) fn value(self, geometry: &Geometry, queue: &QueueValues) -> u64 {
        match self {
            Self::BlockCount(axis) => geometry.whole_groups[usize::from(axis)].into(),
            Self::GroupSize(axis) => geometry.workgroup[usize::from(axis)].into(),
            Self::Remainder(axis) => geometry.remainder[usize::from(axis)].into(),
            Self::GridDimensions => geometry.dimensions.into(),
            Self::DynamicGroupMemory => geometry.group_memory.into(),
            Self::Heap(address) => address,
            _ => self.queue_value(queue).unwrap_or(0),
        }
    }

    /// `None` if the value does not depend on the queue.
    pub(super) fn queue_value(self, queue: &QueueValues) -> Option<u64> {
        Some(match self {
            Self::QueueAddress => queue.address,
            Self::PrivateBase => queue.private_base.into(),
            Self::SharedBase => queue.shared_base.into(),
            Self::MultigridSync => queue.multigrid_sync,
            Self::HostcallBuffer(Protocol::Stacked) => queue.stacked_buffer,
            Self::HostcallBuffer(Protocol::Phased) => queue.phased_buffer,
            Self::PrintfBuffer => queue.printf_buffer,
            _ => return None,
        })
    }
}
