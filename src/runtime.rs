//! The entry point: opening the runtime and finding GPUs.

use std::ops::Deref;
use std::path::Path;

use crate::dispatch::{empty_queue_pools, forget_blits};
use crate::hsa::process;
use crate::sync::fault_events;
use crate::{Agent, Gpu, GpuChoice, Instance, Result, sync};

/// The entry point: [`open`](Self::open) starts ROCr, and [`best_gpu`](Self::best_gpu) or
/// [`gpus`](Self::gpus) finds GPUs. It is cheap to clone, and dereferences to an [`Instance`],
/// which has the system's attributes.
///
/// All handles share one reference to ROCr. Dropping the last handle leaves ROCr running, since
/// other code in the process may use it. [`close`](Self::close) shuts it down.
#[derive(Debug, Clone)]
pub struct Runtime(Instance);

impl Runtime {
    /// Finds ROCr and starts it, unless it is running. If it cannot, the error says why.
    ///
    /// A ROCr that the process has already loaded is used first. Otherwise the search order is
    /// `$ROCM_PATH`, the dynamic loader's path, `/opt/rocm`, `/opt/rocm-*`, `$CONDA_PREFIX` and
    /// Python's wheels.
    ///
    /// On a system other than Linux the error is [`Unsupported`](crate::Error::Unsupported).
    #[doc(alias = "hsa_init")]
    pub fn open() -> Result<Self> {
        // SAFETY: no path is given.
        unsafe { Instance::open(None, fault_events::listen) }.map(Self)
    }

    /// Like [`open`](Self::open), with the ROCr at `path`: a library file or an install's folder.
    /// If the process has already loaded a ROCr, that copy is used instead. No other location is
    /// searched.
    ///
    /// # Safety
    ///
    /// Loading a file runs its constructors, so `path` must lead to ROCr or to a library that is
    /// as harmless to load.
    pub unsafe fn open_at(path: impl AsRef<Path>) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { Instance::open(Some(path.as_ref()), fault_events::listen) }.map(Self)
    }

    /// Drops this handle. If no other object of this library is alive, this also releases the
    /// library's reference to ROCr and returns `true`. The runtime can be opened again afterwards.
    ///
    /// It returns `false` and leaves ROCr open also if work is unfinished, if the process is
    /// exiting, or if a GPU is lost, since ROCr could wait forever for that GPU's queues.
    ///
    /// # Safety
    ///
    /// Unless other code holds a reference, ROCr shuts down and every raw handle becomes invalid.
    /// No code may use such a handle afterwards. Do not call this from a callback of ROCr's.
    #[doc(alias = "hsa_shut_down")]
    pub unsafe fn close(self) -> Result<bool> {
        process::check()?;
        if process::leaks_on_drop() {
            return Ok(false);
        }
        forget_blits();
        sync::settle_threads();
        sync::release_finished();
        // Releasing can leave users' values to be dropped, and those can hold objects to release.
        sync::settle_drops();
        sync::release_finished();
        if !fault_events::losses().is_empty() {
            return Ok(false);
        }
        let forget_gpus = || {
            empty_queue_pools();
            fault_events::stop_listening();
        };
        // SAFETY: the caller's promise.
        unsafe { self.0.close(forget_gpus) }
    }

    /// Fails with [`Forked`](crate::Error::Forked) in a child of a process that had started ROCr,
    /// and with [`Exiting`](crate::Error::Exiting) once another thread has begun to exit.
    ///
    /// Calls that return a `Result` make this check themselves. Language bindings can make it
    /// before other calls.
    #[inline]
    pub fn check_process() -> Result<()> {
        process::check()
    }

    /// Every agent: CPU nodes, GPUs, NPUs and kinds that this library does not know.
    pub fn agents(&self) -> Result<Vec<Agent>> {
        Agent::all(self)
    }

    /// The GPUs, in the order of their indices. There is at least one: otherwise the error says
    /// why.
    pub fn gpus(&self) -> Result<Vec<Gpu>> {
        Agent::gpus(self)?.iter().map(Gpu::new).collect()
    }

    /// The GPU that `choice` stands for: an index, a [`PciAddress`](crate::PciAddress) or any
    /// [`GpuChoice`].
    ///
    /// If `choice` matches no GPU, or several, the [`Error::Choice`](crate::Error::Choice) lists
    /// the candidates.
    ///
    /// ```no_run
    /// use hsa::{GpuChoice, Runtime};
    ///
    /// let runtime = Runtime::open()?;
    /// let first = runtime.gpu(0)?;
    /// let nearest = runtime.gpu(GpuChoice::Nearest)?;
    /// let configured = runtime.gpu("0000:c1:00.0".parse::<GpuChoice>()?)?;
    /// # Ok::<(), hsa::Error>(())
    /// ```
    pub fn gpu(&self, choice: impl Into<GpuChoice>) -> Result<Gpu> {
        Gpu::new(&choice.into().one(self)?)
    }

    /// Every GPU that `choice` matches, such as all partitions of a card, or all GPUs that tie for
    /// nearest or best. There is at least one. They are in the order of their indices, except that
    /// [`GpuChoice::Nearest`] lists the best first.
    pub fn gpus_matching(&self, choice: impl Into<GpuChoice>) -> Result<Vec<Gpu>> {
        choice.into().all(self)?.iter().map(Gpu::new).collect()
    }

    /// The GPU to use when any will do: discrete before integrated, then the most compute units.
    pub fn best_gpu(&self) -> Result<Gpu> {
        self.gpu(GpuChoice::Best)
    }
}

impl Deref for Runtime {
    type Target = Instance;

    fn deref(&self) -> &Instance {
        &self.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Error, list_gpus};

    #[test]
    #[cfg_attr(target_os = "linux", ignore = "it is for other systems")]
    fn without_linux_every_way_to_the_machine_is_unsupported() {
        // SAFETY: there is no such file.
        let (at_path, raw) = unsafe { (Runtime::open_at("none"), hsa_sys::Library::load(None)) };
        for error in [Runtime::open().err(), at_path.err(), list_gpus().err()] {
            let says_why = |reason: &str| reason.contains("only on Linux");
            assert!(matches!(error, Some(Error::Unsupported { reason, .. }) if says_why(&reason)));
        }
        assert!(raw.unwrap_err().to_string().ends_with("only on Linux"));
    }
}
