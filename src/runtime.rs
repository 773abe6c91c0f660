//! The entry point: opening the runtime and finding GPUs.

use std::ops::Deref;
use std::path::Path;

use crate::dispatch::{empty_queue_pools, forget_blits};
use crate::hsa::process;
use crate::sync::fault_events;
use crate::{Agent, Gpu, GpuChoice, Instance, Result, sync};

/// The HSA runtime. It is cheap to clone, and dereferences to the [`Instance`] that has its
/// attributes.
///
/// Handles are counted, and share one reference to ROCr. Dropping the last leaves ROCr running, for
/// the sake of other code in the process; [`close`](Self::close) shuts it down.
#[derive(Debug, Clone)]
pub struct Runtime(Instance);

impl Runtime {
    /// Finds ROCr and starts it, unless it is running. If it cannot, the error says why.
    ///
    /// It looks for a copy that is already in the process, then under `$ROCM_PATH`, for the soname,
    /// in `/opt/rocm` and `/opt/rocm-*`, and under `$CONDA_PREFIX`.
    ///
    /// On a system other than Linux the error is [`Unsupported`](crate::Error::Unsupported).
    #[doc(alias = "hsa_init")]
    pub fn open() -> Result<Self> {
        // SAFETY: no path is given.
        unsafe { Instance::open(None, fault_events::listen) }.map(Self)
    }

    /// Like [`open`](Self::open), with the ROCr at `path`: a library file or an install's folder.
    /// A copy that is already in the process still wins. No other location is searched.
    ///
    /// # Safety
    ///
    /// Loading a file runs its constructors, so `path` must lead to ROCr or to a library that is
    /// as harmless to load.
    pub unsafe fn open_at(path: impl AsRef<Path>) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { Instance::open(Some(path.as_ref()), fault_events::listen) }.map(Self)
    }

    /// Gives up this handle. If nothing else of this library's is alive, this releases its
    /// reference to ROCr and returns `true`. Opening again afterwards works.
    ///
    /// Work that has not finished keeps ROCr open too. So does a lost GPU, whose queues ROCr could
    /// wait for without end, and a process that is exiting.
    ///
    /// # Safety
    ///
    /// Without another reference ROCr shuts down, and every raw handle dies with it. No code may
    /// use one afterwards, and this must not be called from a callback of ROCr's.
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
    /// Calls that can fail check this themselves. Bindings can ask before the calls that cannot.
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
    /// A name that fits no GPU, or several, is an [`Error::Choice`](crate::Error::Choice) that
    /// lists what there is.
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

    /// Every GPU that `choice` fits: the partitions of a card, or all that are equally near or
    /// equally good. There is at least one. The nearest come best first, and others by index.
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
