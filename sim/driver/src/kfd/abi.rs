//! The arguments of the ioctls, laid out as in `linux/kfd_ioctl.h`.

use bytemuck::{Pod, Zeroable};

macro_rules! structs {
    ($($name:ident { $($field:ident: $ty:ty),* $(,)? })*) => {$(
        #[derive(Debug, Clone, Copy, Pod, Zeroable)]
        #[repr(C)]
        pub struct $name { $(pub $field: $ty),* }
    )*};
}

structs! {
    Version { major: u32, minor: u32 }
    Id { id: u32, pad: u32 }
    ClockCounters { gpu: u64, cpu: u64, system: u64, system_frequency: u64, gpu_id: u32, pad: u32 }
    GetApertures { array: u64, count: u32, pad: u32 }
    Apertures { lds: [u64; 2], scratch: [u64; 2], gpuvm: [u64; 2], gpu_id: u32, pad: u32 }
    AcquireVm { drm_fd: i32, gpu_id: u32 }
    TileConfig {
        tables: [u64; 2], counts: [u32; 2], gpu_id: u32, addressing: u32, banks: u32, ranks: u32,
    }
    XnackMode { enabled: i32 }
    RuntimeEnable { r_debug: u64, mode: u32, capabilities: u32 }

    AvailableMemory { available: u64, gpu_id: u32, pad: u32 }
    Allocate { address: u64, size: u64, handle: u64, mmap_offset: u64, gpu_id: u32, flags: u32 }
    Free { handle: u64 }
    Map { handle: u64, gpu_ids: u64, count: u32, done: u32 }

    DmaBufInfo { size: u64, metadata: u64, metadata_size: u32, gpu_id: u32, flags: u32, fd: i32 }
    ImportDmaBuf { address: u64, handle: u64, gpu_id: u32, fd: i32 }
    ExportDmaBuf { handle: u64, flags: u32, fd: i32 }
    IpcName { process: u32, fd: u32, inode: u32, flags: u32 }
    IpcExport { handle: u64, name: IpcName, gpu_id: u32, flags: u32 }
    IpcImport {
        handle: u64, address: u64, mmap_offset: u64, name: IpcName, gpu_id: u32, flags: u32,
    }

    Svm { start: u64, size: u64, operation: u32, count: u32 }
    SvmAttribute { kind: u32, value: u32 }

    CreateEvent {
        page_offset: u64, trigger_data: u32, kind: u32, auto_reset: u32, node: u32, id: u32,
        slot: u32,
    }
    WaitEvents { array: u64, count: u32, wait_for_all: u32, timeout_ms: u32, result: u32 }
    SmiEvents { gpu_id: u32, fd: i32 }
    EventData { payload: [u64; 4], extension: u64, id: u32, pad: u32 }
    MemoryException {
        not_present: u32, read_only: u32, no_execute: u32, imprecise: u32, address: u64,
        gpu_id: u32, error_type: u32,
    }
    HardwareException {
        reset_type: u32, reset_cause: u32, memory_lost: u32, gpu_id: u32, pad: [u32; 4],
    }

    CreateQueue {
        ring: u64, write_pointer: u64, read_pointer: u64, doorbell_offset: u64, ring_size: u32,
        gpu_id: u32, kind: u32, percentage: u32, priority: u32, id: u32, eop_buffer: u64,
        eop_buffer_size: u64, save_area: u64, save_area_size: u32, control_stack_size: u32,
    }
    UpdateQueue { ring: u64, id: u32, ring_size: u32, percentage: u32, priority: u32 }
    SetCuMask { queue_id: u32, bits: u32, mask: u64 }
    AllocateGws { queue_id: u32, count: u32, first: u32, pad: u32 }
}

pub const ALLOCATE_VRAM: u32 = 1 << 0;
pub const ALLOCATE_GTT: u32 = 1 << 1;
pub const ALLOCATE_USERPTR: u32 = 1 << 2;
pub const ALLOCATE_DOORBELL: u32 = 1 << 3;
/// Coherent, uncached or coherent at extended scope.
pub const ALLOCATE_FINE_GRAINED: u32 = 0b111 << 24;
pub const ALLOCATE_UNCACHED: u32 = 1 << 25;
pub const ALLOCATE_PUBLIC: u32 = 1 << 29;
pub const ALLOCATE_WRITABLE: u32 = 1 << 31;

pub const EVENT_SIGNAL: u32 = 0;
pub const EVENT_HARDWARE: u32 = 3;
pub const EVENT_DEBUG: u32 = 5;
pub const EVENT_MEMORY: u32 = 8;

pub const WAIT_COMPLETE: u32 = 0;
pub const WAIT_TIMEOUT: u32 = 1;

pub const QUEUE_SDMA: u32 = 1;
pub const QUEUE_AQL: u32 = 2;
pub const QUEUE_SDMA_XGMI: u32 = 3;
