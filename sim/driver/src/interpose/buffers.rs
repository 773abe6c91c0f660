//! libdrm's buffer objects, through which ROCr maps memory for VMM and for IPC.

use std::ffi::c_int;
use std::fs;
use std::os::fd::AsRawFd;
use std::sync::Arc;

use super::drm::Device;
use super::mappings::permitted;
use crate::driver::Driver;
use crate::kfd::{abi, sharing};
use crate::memory::{Object, system};
use crate::render::{self, AddressChange};
use crate::{Errno, errno, give_up};

const GEM_HANDLE: c_int = 1;
const DMA_BUF: c_int = 2;

/// What an `amdgpu_bo_handle` points to.
struct Buffer {
    gpu: usize,
    object: Arc<Object>,
    /// Where it is mapped to the CPU, which ends with it.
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
        Driver::get().state_mut().open_gem_handle(device.gpu, &object);
        let buffer = Buffer { gpu: device.gpu, object, cpu_address: None };
        // SAFETY: the caller passes a place to write to.
        unsafe { result.write(Imported { buffer: Box::into_raw(Box::new(buffer)), size }) };
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn amdgpu_bo_export(buffer: &Buffer, kind: c_int, handle: *mut u32) -> c_int {
    status(|| {
        let exported = match kind {
            GEM_HANDLE => render::gem_handle(&buffer.object),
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
    status(|| {
        Driver::get().state_mut().close_gem_handle(buffer.gpu, &buffer.object)?;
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
    buffer: &Buffer,
    offset: u64,
    size: u64,
    address: u64,
    _flags: u64,
    operation: u32,
) -> c_int {
    let (handle, flags) = (render::gem_handle(&buffer.object), render::WRITABLE);
    let change =
        AddressChange { handle, operation, flags, address, offset, size, ..Default::default() };
    status(|| render::change_address(Driver::get(), buffer.gpu, &change))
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
