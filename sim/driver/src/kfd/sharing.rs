//! Memory that passes between processes: as a dma-buf, or by the names of AMD's own driver.

use std::ffi::c_int;
use std::fs::{self, File, OpenOptions};
use std::os::fd::{AsRawFd, IntoRawFd};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::process;
use std::sync::Arc;

use super::abi;
use crate::driver::Driver;
use crate::memory::Object;
use crate::{Errno, errno};

/// A descriptor with a position of its own, for the file behind one of any process.
fn reopen(process: u32, fd: c_int) -> Result<File, Errno> {
    OpenOptions::new()
        .read(true)
        .write(true)
        .open(format!("/proc/{process}/fd/{fd}"))
        .map_err(errno)
}

/// The object that a dma-buf stands for.
pub fn resolve(driver: &Driver, fd: c_int) -> Result<Arc<Object>, Errno> {
    // Opening a pipe or a device could block, or do something.
    let link = fs::read_link(format!("/proc/self/fd/{fd}")).or(Err(libc::EBADF))?;
    if !link.as_os_str().as_encoded_bytes().starts_with(b"/memfd:") {
        return Err(libc::EINVAL);
    }
    driver.state_mut().memory.objects.import(reopen(process::id(), fd)?)
}

/// A new dma-buf, which the client closes.
pub fn export(object: &Object) -> Result<c_int, Errno> {
    reopen(process::id(), object.file.as_raw_fd()).map(IntoRawFd::into_raw_fd)
}

/// Holds the bytes that clients attach to an object, where every process finds them.
pub fn metadata_file(driver: &Driver, object: &Object) -> PathBuf {
    driver.root.join(format!("metadata-{}", object.inode))
}

/// The client's own pages cannot be exported.
fn exportable(driver: &Driver, handle: u64) -> Result<Arc<Object>, Errno> {
    driver.state().memory.object(handle).cloned().ok_or(libc::EPERM)
}

/// Also returns the metadata.
pub fn describe(driver: &Driver, info: &mut abi::DmaBufInfo) -> Result<Vec<u8>, Errno> {
    const REPORTED: u32 = abi::ALLOCATE_VRAM | abi::ALLOCATE_GTT | abi::ALLOCATE_PUBLIC;
    let object = resolve(driver, info.fd)?;
    info.size = object.size();
    info.gpu_id = driver.gpus().get(object.origin.gpu).ok_or(libc::EINVAL)?.id;
    info.flags = object.origin.flags & REPORTED;
    Ok(fs::read(metadata_file(driver, &object)).unwrap_or_default())
}

pub fn export_dma_buf(driver: &Driver, request: &mut abi::ExportDmaBuf) -> Result<(), Errno> {
    request.fd = export(&*exportable(driver, request.handle)?)?;
    Ok(())
}

pub fn import_dma_buf(driver: &Driver, request: &mut abi::ImportDmaBuf) -> Result<(), Errno> {
    driver.gpu_index(request.gpu_id)?;
    let object = resolve(driver, request.fd)?;
    request.handle = driver.state_mut().memory.name(object, request.address)?;
    Ok(())
}

/// The name holds while this process has the object.
pub fn export_name(driver: &Driver, request: &mut abi::IpcExport) -> Result<(), Errno> {
    let object = exportable(driver, request.handle)?;
    request.name = abi::IpcName {
        process: process::id(),
        fd: object.file.as_raw_fd() as u32,
        inode: object.inode as u32,
        flags: request.flags,
    };
    Ok(())
}

pub fn import_name(driver: &Driver, request: &mut abi::IpcImport) -> Result<(), Errno> {
    let abi::IpcName { process, fd, inode, flags } = request.name;
    // The descriptor's number may have been used again since.
    let named = fs::metadata(format!("/proc/{process}/fd/{fd}")).or(Err(libc::EINVAL))?;
    if named.ino() as u32 != inode || !named.is_file() {
        return Err(libc::EINVAL);
    }
    let memory = &mut driver.state_mut().memory;
    let object = memory.objects.import(reopen(process, fd as c_int)?)?;
    (request.mmap_offset, request.flags) = (object.offset(), flags);
    request.handle = memory.name(object, request.address)?;
    Ok(())
}
