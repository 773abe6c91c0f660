//! Buffers that other processes on this machine map.

mod handle;
mod liveness;
mod mode;

use std::hash::{BuildHasher, RandomState};
use std::ptr::{self, NonNull};
use std::sync::LazyLock;

use bytemuck::Pod;
use hsa_sys::{Api, hsa_amd_ipc_memory_t};

pub use self::handle::IpcHandle;
pub(crate) use self::liveness::LivenessToken;
pub(super) use self::mode::Mode;
use super::exchange::{Import, import_error};
use crate::Result;
use crate::agents::Agent;
use crate::hsa::{Status, process};
use crate::pools::{Allocation, Allocator, Buffer, SharingError};

impl<T: Pod> Buffer<T> {
    /// Makes a handle by which other processes [import](Allocator::import_ipc) a buffer of a GPU's
    /// own pool, and [hands the buffer over](crate::Elements::hand_over).
    ///
    /// Exported memory is never shared with another buffer, or reused for one. So the first export
    /// moves a buffer of up to 2 MiB, and its [address](crate::Elements::as_ptr) changes, unless it is
    /// from [`uninit_for_export`](Allocator::uninit_for_export). Keep the buffer until every
    /// import has returned. From then on the importers keep the memory allocated too.
    ///
    /// # Safety
    ///
    /// The processes take turns with the memory, unless all of them only read. A turn starts when
    /// the previous turn has ended, and ends with [`hand_over`](crate::Elements::hand_over).
    #[doc(alias = "hsa_amd_ipc_memory_create", alias = "hipIpcGetMemHandle")]
    pub unsafe fn export_ipc(&mut self) -> Result<IpcHandle> {
        process::check()?;
        let mode = Mode::of_process(self.allocator().agent())?;
        let (gpu, size, grain) = (self.allocator().agent().clone(), self.size(), self.grain());
        let (allocation, offset) = self.prepare_export()?;
        let _call = process::Call::begin()?;
        let export = || -> Result<_, String> {
            let liveness = match mode {
                Mode::Driver => 0,
                Mode::Socket => LivenessToken::of(allocation).map_err(|error| error.to_string())?,
            };
            let raw = create(&gpu, allocation).map_err(|status| status.to_string())?.handle;
            let (exporter, process, whole) =
                (this_process(), std::process::id(), allocation.size());
            Ok(IpcHandle { raw, mode, grain, process, exporter, liveness, whole, offset, size })
        };
        export().map_err(|reason| self.export_error(reason))
    }
}

impl Allocator {
    /// A buffer over the memory that another process exported, for this allocator's GPUs.
    ///
    /// The buffer's size must be a multiple of the size of `T`. Dropping the buffer detaches the
    /// memory once its work has finished.
    ///
    /// # Safety
    ///
    /// The handle is from [`export_ipc`](Buffer::export_ipc), and the processes take turns as
    /// described there. Two imports of one handle take turns too. The exporter neither drops its
    /// buffer nor exits during this call, or ROCr might never return. If it did so earlier, this
    /// call fails.
    #[doc(alias = "hsa_amd_ipc_memory_attach", alias = "hipIpcOpenMemHandle")]
    pub unsafe fn import_ipc<T: Pod>(&self, handle: &IpcHandle) -> Result<Buffer<T>> {
        process::check()?;
        const GONE: &str = "that process has ended or has dropped the buffer";
        let gpu = self.agent();
        let refuse = |reason: String| {
            let subject = format!("{} bytes of process {}", handle.size, handle.process);
            import_error(subject, gpu, reason)
        };
        if handle.exporter == this_process() {
            return Err(SharingError::OwnHandle.into());
        }
        let mode = Mode::of_process(gpu)?;
        if mode != handle.mode {
            return Err(refuse(format!(
                "it shares memory through {}, and this process through {mode}. Both need the same \
                 ROCr and the same HSA_ENABLE_IPC_MODE_LEGACY",
                handle.mode
            )));
        }
        if mode == Mode::Socket
            && !LivenessToken::is_alive(handle.liveness)
                .map_err(|error| refuse(error.to_string()))?
        {
            return Err(refuse(format!("{GONE}, or is in another network namespace")));
        }

        let gpus: Vec<_> = self.gpus().iter().map(Agent::raw).collect();
        let _call = process::Call::begin()?;
        let (raw, mut base) = (handle.raw(), ptr::null_mut());
        // SAFETY: ROCr made the handle for that size, in this mode. The list has that many agents.
        let status = unsafe {
            let (count, list) = (gpus.len() as u32, gpus.as_ptr());
            gpu.api().hsa_amd_ipc_memory_attach(&raw, handle.whole, count, list, &mut base)
        };
        let base = Status::check(status)
            .and_then(|()| NonNull::new(base.cast()).ok_or(Status::ERROR))
            .map_err(|status| match status {
                Status::OUT_OF_RESOURCES => {
                    refuse(format!("the driver cannot map its memory for that GPU: {status}"))
                }
                _ => refuse(format!("{GONE}, or its GPU is hidden from this one: {status}")),
            })?;
        // SAFETY: ROCr has just made the import. A handle's range is a buffer in its allocation.
        unsafe {
            Import::new(gpu, base, Api::hsa_amd_ipc_memory_detach).into_buffer(
                self,
                handle.offset,
                handle.size,
                handle.grain,
            )
        }
    }
}

fn create(gpu: &Agent, allocation: &Allocation) -> Result<hsa_amd_ipc_memory_t, Status> {
    let (base, mut raw) = (allocation.as_ptr().cast(), hsa_amd_ipc_memory_t::default());
    // SAFETY: this is all of an allocation, and the call writes only `raw`.
    Status::check(unsafe {
        gpu.api().hsa_amd_ipc_memory_create(base, allocation.size(), &mut raw)
    })?;
    Ok(raw)
}

/// A name for this process. Its process id alone can recur in other containers.
fn this_process() -> u64 {
    static KEY: LazyLock<RandomState> = LazyLock::new(RandomState::new);
    KEY.hash_one(std::process::id())
}
