//! Memory as a file descriptor, which other APIs, devices and processes can take.

use std::ffi::{c_int, c_void};
use std::ptr::{self, NonNull};

use bytemuck::Pod;
use hsa_sys::{Api, hsa_status_t};

use super::Feature;
use super::exchange::{Import, import_error};
use crate::Result;
use crate::agents::Agent;
use crate::hsa::platform::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use crate::hsa::{Instance, Status, process};
use crate::pools::allocator::size_of_array;
use crate::pools::pointer::note_dma_buf;
use crate::pools::{Allocator, Buffer, Grain, SharingError};

/// An exported buffer: a range of a dma-buf file. The file keeps the memory allocated after the
/// buffer is dropped.
#[derive(Debug)]
pub struct DmaBuf {
    file: OwnedFd,
    offset: usize,
    size: usize,
}

impl DmaBuf {
    /// Where the buffer starts in the file, in bytes.
    pub fn offset(&self) -> usize {
        self.offset
    }

    /// The size of the buffer in bytes. The file can be longer.
    pub fn size(&self) -> usize {
        self.size
    }
}

impl AsFd for DmaBuf {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.file.as_fd()
    }
}

impl From<DmaBuf> for OwnedFd {
    fn from(dma_buf: DmaBuf) -> Self {
        dma_buf.file
    }
}

type Export = unsafe extern "C" fn(*const c_void, usize, *mut c_int, *mut u64) -> hsa_status_t;

pub(super) fn export_function(instance: &Instance) -> Result<Export> {
    let reason = match instance.api().hsa_amd_portable_export_dmabuf {
        Some(export) if instance.supports_dmabuf()? => return Ok(export),
        Some(_) => "the kernel driver is older than KFD 1.12".to_owned(),
        None => format!("{instance} is older than ROCm 5.6"),
    };
    Err(Feature::DmaBufExport.unsupported(reason))
}

impl<T: Pod> Buffer<T> {
    /// Exports a buffer of a GPU's own pool as a dma-buf, and
    /// [hands it over](crate::Elements::hand_over).
    ///
    /// Exported memory is never shared with another buffer, or reused for one. So the first export
    /// moves a buffer of up to 2 MiB, and its [address](crate::Elements::as_ptr) changes, unless it is
    /// from [`uninit_for_export`](Allocator::uninit_for_export).
    ///
    /// # Safety
    ///
    /// The users of the memory take turns, unless all of them only read. This process's turn starts
    /// when the others' work has finished, and ends with [`hand_over`](crate::Elements::hand_over).
    #[doc(alias = "hsa_amd_portable_export_dmabuf")]
    pub unsafe fn export_dma_buf(&mut self) -> Result<DmaBuf> {
        let export = export_function(self.allocator().agent().instance())?;
        let (allocation, offset) = self.prepare_export()?;
        let (base, mut fd, mut start) = (allocation.as_ptr().cast(), -1, 0);
        let _call = process::Call::begin()?;
        // SAFETY: this is all of an allocation in a GPU's pool.
        Status::check(unsafe { export(base, allocation.size(), &mut fd, &mut start) }).map_err(
            |status| self.export_error(format_args!("{status}. Too many files may be open")),
        )?;
        // SAFETY: the descriptor is new, and ours to close.
        let file = unsafe { OwnedFd::from_raw_fd(fd) };
        Ok(DmaBuf { file, offset: start as usize + offset, size: self.size() })
    }
}

impl Allocator {
    /// A buffer over `len` elements of a dma-buf, from byte `offset`, for this allocator's GPUs.
    ///
    /// The buffer keeps the memory, so the file can be closed. An AMD GPU's driver must have made
    /// the dma-buf.
    ///
    /// # Safety
    ///
    /// The elements are initialised, and their users take turns as for
    /// [`export_dma_buf`](Buffer::export_dma_buf). Two imports of one file are two users.
    #[doc(alias = "hsa_amd_interop_map_buffer")]
    pub unsafe fn import_dma_buf<T: Pod>(
        &self,
        file: impl AsFd,
        offset: usize,
        len: usize,
    ) -> Result<Buffer<T>> {
        let _call = process::Call::begin()?;
        let (gpu, bytes, fd) = (self.agent(), size_of_array::<T>(len)?, file.as_fd().as_raw_fd());
        let mut gpus: Vec<_> = self.gpus().iter().map(Agent::raw).collect();
        let (count, list) = (gpus.len() as u32, gpus.as_mut_ptr());
        let (mut size, mut base) = (0, ptr::null_mut());
        // SAFETY: the list has `count` agents, and the driver checks the file.
        let status = unsafe {
            let (api, no_size, no_data) = (gpu.api(), ptr::null_mut(), ptr::null_mut());
            api.hsa_amd_interop_map_buffer(
                count, list, fd, 0, &mut size, &mut base, no_size, no_data,
            )
        };
        let base = Status::check(status)
            .and_then(|()| NonNull::new(base.cast()).ok_or(Status::ERROR))
            .map_err(|status| {
                let cause = match status {
                    Status::OUT_OF_RESOURCES => "the driver cannot map its memory for that GPU",
                    _ => "it is not a dma-buf of an AMD GPU that this process can use",
                };
                import_error(format!("file descriptor {fd}"), gpu, format!("{cause}: {status}"))
            })?;
        note_dma_buf(base.as_ptr());
        // SAFETY: ROCr has just made it.
        let import = unsafe { Import::new(gpu, base, Api::hsa_amd_interop_unmap_buffer) };
        if offset.checked_add(bytes).is_none_or(|end| end > size) {
            return Err(SharingError::OutOfRange { offset, bytes, within: "dma-buf", size }.into());
        }
        // SAFETY: the range is in the import, and the caller vouches for its contents.
        unsafe { import.into_buffer(self, offset, bytes, Grain::Coarse) }
    }
}
