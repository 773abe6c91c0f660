//! The arguments that the compiler adds. ROCr fills none of them; these are HIP's values.

use crate::ArgumentInfo;
use crate::grid::Geometry;

/// What hidden arguments tell a kernel of its queue.
#[derive(Debug, Clone, Copy)]
pub(crate) struct QueueValues {
    pub(crate) address: u64,
    pub(crate) private_base: u32,
    pub(crate) shared_base: u32,
}

macro_rules! hidden_arguments {
    (|$geometry:ident, $queue:ident| $($name:ident: $ty:ty = $value:expr,)*) => {
        /// The offset of each hidden argument that a kernel has.
        #[derive(Debug, Clone, Default)]
        pub(super) struct HiddenLayout {
            $($name: Option<u32>,)*
        }

        impl HiddenLayout {
            /// Notes where an argument is. Returns `false` if this library cannot fill it.
            pub(super) fn add(&mut self, info: &ArgumentInfo) -> bool {
                match info.kind.strip_prefix("hidden_").unwrap_or_default() {
                    $(stringify!($name) if info.size as usize == size_of::<$ty>() => {
                        self.$name = Some(info.offset);
                        true
                    })*
                    kind => STAY_ZERO.contains(&kind),
                }
            }

            /// # Safety
            ///
            /// `block` holds every argument that was added.
            #[inline(always)]
            pub(super) unsafe fn write(&self, block: *mut u8, $geometry: &Geometry, $queue: &QueueValues) {
                $(if let Some(offset) = self.$name {
                    // SAFETY: the argument is inside the block, and `add` checked its size.
                    unsafe { block.add(offset as usize).cast::<$ty>().write_unaligned($value) };
                })*
            }
        }
    };
}

/// Padding, OpenCL's offsets, and what only cooperative launches and device-side enqueue use.
const STAY_ZERO: &[&str] = &[
    "none",
    "global_offset_x",
    "global_offset_y",
    "global_offset_z",
    "multigrid_sync_arg",
    "default_queue",
    "completion_action",
];

hidden_arguments! {
    |geometry, queue|
    block_count_x: u32 = geometry.whole_groups[0],
    block_count_y: u32 = geometry.whole_groups[1],
    block_count_z: u32 = geometry.whole_groups[2],
    group_size_x: u16 = geometry.workgroup[0],
    group_size_y: u16 = geometry.workgroup[1],
    group_size_z: u16 = geometry.workgroup[2],
    remainder_x: u16 = geometry.remainder[0],
    remainder_y: u16 = geometry.remainder[1],
    remainder_z: u16 = geometry.remainder[2],
    grid_dims: u16 = geometry.dimensions,
    dynamic_lds_size: u32 = geometry.group_memory,
    private_base: u32 = queue.private_base,
    shared_base: u32 = queue.shared_base,
    queue_ptr: u64 = queue.address,
}
