//! libdrm's buffer objects, through which ROCr maps memory for VMM and for IPC.

use std::collections::BTreeSet;
use std::ffi::{c_int, c_ulong, c_void};
use std::fs;
use std::os::fd::AsRawFd;
use std::sync::Arc;

use hsa_sim_machine::FIRST_KFD_WITH_VMM;

use super::drm::Device;
use super::mappings::permitted;
use super::next;
use crate::driver::Driver;
use crate::kfd::{abi, sharing};
use crate::memory::{Object, pages, system};
use crate::{Errno, errno, give_up};

const GEM_HANDLE: c_int = 1;
const DMA_BUF: c_int = 2;

/// A GEM handle is the high half of the object's offset, whose low half is 0.
const GEM_HANDLE_SHIFT: u32 = 32;

/// What an `amdgpu_bo_handle` points to.
struct Buffer {
    gpu: usize,
    object: Arc<Object>,
    /// Where it is mapped to its GPU, and to the CPU. Both end with it.
    addresses: BTreeSet<u64>,
    cpu_address: Option<usize>,
}

/// `struct amdgpu_bo_import_result`.
#[repr(C)]
struct Imported {
    buffer: *mut Buffer,
    size: u64,
}

/// `struct amdgpu_bo_metadata`.
#[repr(C)]
struct Metadata {
    flags_and_tiling: [u64; 2],
    size: u32,
    bytes: [u8; 256],
}

/// `struct amdgpu_bo_info`.
#[repr(C)]
struct Info {
    size: u64,
    alignment: u64,
    heap: u32,
    flags: u64,
    metadata: Metadata,
}

/// Returns as libdrm does.
fn status(call: impl FnOnce() -> Result<(), Errno>) -> c_int {
    call().map_or_else(|errno| -errno, |()| 0)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn amdgpu_bo_import(
    device: &Device,
    kind: c_int,
    fd: c_int,
    result: *mut Imported,
) -> c_int {
    if kind != DMA_BUF {
        give_up(format_args!("importing a buffer by a handle of type {kind} is not modelled"));
    }
    status(|| {
        let object = sharing::resolve(Driver::get(), fd)?;
        let size = object.size();
        let buffer =
            Buffer { gpu: device.gpu, object, addresses: BTreeSet::new(), cpu_address: None };
        // SAFETY: the caller passes a place to write to.
        unsafe { result.write(Imported { buffer: Box::into_raw(Box::new(buffer)), size }) };
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn amdgpu_bo_export(buffer: &Buffer, kind: c_int, handle: *mut u32) -> c_int {
    status(|| {
        let exported = match kind {
            GEM_HANDLE => (buffer.object.offset() >> GEM_HANDLE_SHIFT) as u32,
            DMA_BUF => sharing::export(&buffer.object)? as u32,
            _ => give_up(format_args!("exporting a handle of type {kind} is not modelled")),
        };
        // SAFETY: the caller passes a place to write to.
        unsafe { handle.write(exported) };
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn amdgpu_bo_free(buffer: Box<Buffer>) -> c_int {
    let memory = &mut Driver::get().state_mut().memory;
    status(|| {
        for &address in &buffer.addresses {
            memory.unmap_object(buffer.gpu, &buffer.object, address)?;
        }
        if let Some(address) = buffer.cpu_address {
            // SAFETY: the mapping is the buffer's own.
            unsafe { system::unmap(address, buffer.object.size() as usize)? };
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn amdgpu_bo_cpu_map(buffer: &mut Buffer, result: *mut usize) -> c_int {
    let Buffer { object, cpu_address, .. } = buffer;
    let access = permitted(Driver::get(), object, libc::PROT_READ | libc::PROT_WRITE);
    let (size, source) = (object.size() as usize, (object.file.as_raw_fd(), 0));
    // SAFETY: the kernel picks the address, and the caller passes a place to write it to.
    status(|| unsafe {
        let map = || system::map(0, size, access, libc::MAP_SHARED, source);
        result.write(*cpu_address.insert(cpu_address.map_or_else(map, Ok)?));
        Ok(())
    })
}

/// Like libdrm's, it ignores the flags and gives every permission.
#[unsafe(no_mangle)]
extern "C" fn amdgpu_bo_va_op(
    buffer: &mut Buffer,
    offset: u64,
    size: u64,
    address: u64,
    _flags: u64,
    operation: u32,
) -> c_int {
    const MAP: u32 = 1;
    const UNMAP: u32 = 2;
    let driver = Driver::get();
    let memory = &mut driver.state_mut().memory;
    status(|| match operation {
        _ if driver.setup.machine.kfd_minor < FIRST_KFD_WITH_VMM => Err(libc::EINVAL),
        MAP => {
            let size = size.checked_next_multiple_of(crate::memory::PAGE).ok_or(libc::EINVAL)?;
            memory.map_object(buffer.gpu, (&buffer.object, offset), pages(address, size)?)?;
            buffer.addresses.insert(address);
            Ok(())
        }
        UNMAP => {
            buffer.addresses.remove(&address);
            memory.unmap_object(buffer.gpu, &buffer.object, address)
        }
        _ => Err(libc::EINVAL),
    })
}

#[unsafe(no_mangle)]
extern "C" fn amdgpu_bo_set_metadata(buffer: &Buffer, metadata: &Metadata) -> c_int {
    status(|| {
        let bytes = metadata.bytes.get(..metadata.size as usize).ok_or(libc::EINVAL)?;
        fs::write(sharing::metadata_file(Driver::get(), &buffer.object), bytes).map_err(errno)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn amdgpu_bo_query_info(buffer: Option<&Buffer>, info: *mut Info) -> c_int {
    const GTT_HEAP: u32 = 2;
    const VRAM_HEAP: u32 = 4;
    let Some(Buffer { object, .. }) = buffer else { return -libc::EINVAL };
    let stored = fs::read(sharing::metadata_file(Driver::get(), object)).unwrap_or_default();
    let bytes = std::array::from_fn(|index| stored.get(index).copied().unwrap_or(0));
    let answer = Info {
        size: object.size(),
        alignment: crate::memory::PAGE,
        heap: if object.origin.has(abi::ALLOCATE_VRAM) { VRAM_HEAP } else { GTT_HEAP },
        flags: 0,
        metadata: Metadata { flags_and_tiling: [0; 2], size: stored.len() as u32, bytes },
    };
    // SAFETY: the caller passes a place to write to.
    unsafe { info.write(answer) };
    0
}

/// Answers the one command that ROCr sends a render node: where to `mmap` a GEM handle.
#[unsafe(no_mangle)]
unsafe extern "C" fn drmCommandWriteRead(
    fd: c_int,
    command: c_ulong,
    data: *mut c_void,
    size: c_ulong,
) -> c_int {
    const GEM_MMAP: c_ulong = 1;
    // SAFETY: the caller passes what the command calls for: here a handle, in the offset's place.
    unsafe {
        match Driver::if_started().and_then(|driver| driver.gpu_of_render_node(fd)) {
            Some(_) if (command, size) == (GEM_MMAP, 8) => {
                data.cast::<u64>().write(u64::from(data.cast::<u32>().read()) << GEM_HANDLE_SHIFT);
                0
            }
            Some(_) => -libc::EINVAL,
            None => next!(drmCommandWriteRead(
                fd: c_int, command: c_ulong, data: *mut c_void, size: c_ulong
            ) -> c_int),
        }
    }
}
