//! Exporting and importing buffers, by IPC and as dma-bufs.

use std::os::fd::{BorrowedFd, IntoRawFd, OwnedFd};

use hsa::sharing::IpcHandle;

use crate::allocator::hsadrv_allocator_t;
use crate::boundary::{Failure, answer, create, guard, required, shared};
use crate::buffer::hsadrv_buffer_t;
use crate::status::hsadrv_status_t;

/// Names an exported buffer to other processes of this machine. Its layout is final.
#[repr(C)]
pub struct hsadrv_ipc_handle_t {
    /// To send by any means.
    pub bytes: [u8; 128],
}

/// Call this before another process or API uses an exported or imported buffer. It waits for the
/// buffer's work here, and makes the next launch here see what the others write meanwhile.
///
/// The users of such memory must take turns, unless they all only read. An export also hands over.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_buffer_hand_over(buffer: *mut hsadrv_buffer_t) -> hsadrv_status_t {
    guard(|| {
        shared!(buffer);
        Ok(buffer.whole_mut()?.hand_over()?)
    })
}

/// Exports a buffer in a GPU's own memory to other processes, like hipIpcGetMemHandle. Keep the
/// buffer until their imports have returned. This remaps the buffer, and a buffer of up to 2 MiB
/// moves to another address at its first export, unless it was made with HSADRV_BUFFER_FOR_EXPORT.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_buffer_export_ipc(
    buffer: Option<&mut hsadrv_buffer_t>,
    handle: Option<&mut hsadrv_ipc_handle_t>,
) -> hsadrv_status_t {
    answer(handle, || {
        required!(buffer);
        // SAFETY: by the header, the processes take turns.
        Ok(hsadrv_ipc_handle_t { bytes: unsafe { buffer.bytes.export_ipc() }?.to_bytes() })
    })
}

/// Makes a buffer of what another process exported, for the allocator's GPUs. That process must not
/// destroy its buffer or exit during this call.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_buffer_import_ipc(
    allocator: Option<&hsadrv_allocator_t>,
    handle: Option<&hsadrv_ipc_handle_t>,
    buffer: Option<&mut *mut hsadrv_buffer_t>,
) -> hsadrv_status_t {
    create(buffer, || {
        required!(allocator, handle);
        let handle = IpcHandle::from_bytes(&handle.bytes)?;
        // SAFETY: by the header, the processes take turns and the exporter stays.
        Ok(hsadrv_buffer_t { bytes: unsafe { allocator.0.import_ipc(&handle) }? })
    })
}

/// Exports a buffer in a GPU's own memory as a dma-buf. `offset` gets the buffer's byte offset in
/// it. The caller must close the file `descriptor`, which keeps the memory alive. This remaps the
/// buffer as hsadrv_buffer_export_ipc does.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_buffer_export_dma_buf(
    buffer: Option<&mut hsadrv_buffer_t>,
    descriptor: Option<&mut i32>,
    offset: Option<&mut usize>,
) -> hsadrv_status_t {
    answer(descriptor, || {
        required!(buffer, offset);
        // SAFETY: by the header, the users of the memory take turns.
        let file = unsafe { buffer.bytes.export_dma_buf() }?;
        *offset = file.offset();
        Ok(OwnedFd::from(file).into_raw_fd())
    })
}

/// Makes a buffer of `size` bytes at `offset` in a dma-buf of an AMD GPU, for the allocator's GPUs.
/// The buffer keeps the memory, and `descriptor` stays the caller's.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_buffer_import_dma_buf(
    allocator: Option<&hsadrv_allocator_t>,
    descriptor: i32,
    offset: usize,
    size: usize,
    buffer: Option<&mut *mut hsadrv_buffer_t>,
) -> hsadrv_status_t {
    create(buffer, || {
        required!(allocator);
        if descriptor < 0 {
            return Err(Failure::invalid(format_args!("{descriptor} is not a file descriptor")));
        }
        // SAFETY: the caller keeps the file open for the call, and its users take turns.
        let bytes = unsafe {
            allocator.0.import_dma_buf(BorrowedFd::borrow_raw(descriptor), offset, size)
        }?;
        Ok(hsadrv_buffer_t { bytes })
    })
}
