//! Each kind of hidden argument, with the value that HIP gives it.

use crate::ArgumentInfo;
use crate::grid::Geometry;

/// What hidden arguments tell a kernel of its queue.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct QueueValues {
    pub(crate) address: u64,
    pub(crate) private_base: u32,
    pub(crate) shared_base: u32,
    /// The address of a cooperative launch's record of its grid, and 0 for any other launch.
    pub(crate) multigrid_sync: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Hidden {
    BlockCount(u8),
    GroupSize(u8),
    Remainder(u8),
    GridDimensions,
    DynamicGroupMemory,
    Queue(QueueValue),
    /// A service of the host's. A kernel that goes without gets null.
    Service,
    /// Padding, OpenCL's offsets, and what only device-side enqueue uses.
    Zero,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum QueueValue {
    Address,
    PrivateBase,
    SharedBase,
    MultigridSync,
}

impl QueueValues {
    pub(super) fn get(&self, value: QueueValue) -> u64 {
        match value {
            QueueValue::Address => self.address,
            QueueValue::PrivateBase => self.private_base.into(),
            QueueValue::SharedBase => self.shared_base.into(),
            QueueValue::MultigridSync => self.multigrid_sync,
        }
    }
}

impl Hidden {
    pub(super) fn named(kind: &str) -> Option<Self> {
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
            ("private_base", None) => Self::Queue(QueueValue::PrivateBase),
            ("shared_base", None) => Self::Queue(QueueValue::SharedBase),
            ("queue_ptr", None) => Self::Queue(QueueValue::Address),
            ("multigrid_sync_arg", None) => Self::Queue(QueueValue::MultigridSync),
            ("global_offset", Some(_)) => Self::Zero,
            ("none" | "default_queue" | "completion_action", None) => Self::Zero,
            ("printf_buffer" | "hostcall_buffer" | "heap_v1", None) => Self::Service,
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
            Self::Queue(value) => queue.get(value),
            Self::Service | Self::Zero => 0,
        }
    }
}

pub(crate) fn is_service(argument: &ArgumentInfo) -> bool {
    Hidden::named(&argument.kind) == Some(Hidden::Service)
}
