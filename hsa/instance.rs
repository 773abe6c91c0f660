//! The running ROCr, and this library's one reference to it.

use std::fmt;
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use hsa_sys::{Api, Library, hsa_agent_t};

use crate::error::StartError;
use crate::fault::Lookout;
use crate::inherited::is_inherited;
use crate::process::Claim;
use crate::tracking::{Activity, Callbacks, HeldMemory, Releasing, Retired, Uses, Watcher};
use crate::{Completion, Error, Result, Status, diagnosis, lock, log, process};

/// ROCr is never unloaded, so it is found once.
static LIBRARY: OnceLock<Library> = OnceLock::new();

/// Holds the runtime open from the first `open` to the last `close`.
static OPEN: Mutex<Option<Instance>> = Mutex::new(None);

/// How long `close` waits for our threads to drop what they hold of work that has ended.
const SETTLING: Duration = Duration::from_secs(1);

/// A counted handle to the running ROCr. Every object of this library holds one.
///
/// All handles share a single `hsa_init`. Dropping the last one leaves ROCr running, because other
/// code in the process may have come to rely on it; [`close`](Self::close) shuts it down.
#[derive(Clone)]
pub struct Instance {
    library: &'static Library,
    shared: Arc<Shared>,
}

struct Shared {
    ticks_per_second: OnceLock<u64>,
    retired: Retired,
    watcher: Watcher,
    callbacks: Callbacks,
    lookout: Arc<Lookout>,
    _claim: Claim,
}

impl Instance {
    /// Finds ROCr, in the order that [`Library::load`] gives, and starts it unless it is running.
    #[doc(hidden)]
    pub fn open() -> Result<Self> {
        // SAFETY: no path is given.
        unsafe { Self::open_from(None) }
    }

    /// # Safety
    ///
    /// As for `Runtime::open_at`.
    #[doc(hidden)]
    pub unsafe fn open_at(path: impl AsRef<Path>) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { Self::open_from(Some(path.as_ref())) }
    }

    unsafe fn open_from(path: Option<&Path>) -> Result<Self> {
        process::check()?;
        let _opening = Claim::new();
        let mut open = lock(&OPEN);
        if let Some(instance) = &*open {
            return Ok(instance.clone());
        }
        let library = match LIBRARY.get() {
            Some(library) => library,
            None => {
                crate::platform::require_linux()?;
                // SAFETY: the caller vouches for `path`.
                let library = unsafe { Library::load(path) }.map_err(StartError::NoRuntime)?;
                LIBRARY.get_or_init(|| library)
            }
        };
        diagnosis::before_init()?;
        let (api, was_running) = (library.api(), library.is_running());
        // SAFETY: `hsa_init` has no conditions.
        Status::check(unsafe { api.hsa_init() }).map_err(diagnosis::failed_init)?;
        process::watch_for_exit();
        if was_running && is_inherited(api) {
            process::set_forked();
            return Err(Error::Forked);
        }
        let lookout = Lookout::post(api, was_running).map_err(|status| {
            // SAFETY: this balances the `hsa_init` above.
            unsafe { api.hsa_shut_down() };
            status.in_call("hsa_amd_register_system_event_handler", &library.path().display())
        })?;
        let (ticks_per_second, retired, watcher, callbacks) = Default::default();
        let _claim = Claim::new();
        let shared =
            Arc::new(Shared { ticks_per_second, retired, watcher, callbacks, lookout, _claim });
        let this = open.insert(Self { library, shared }).clone();
        drop(open);
        log!(INFO, "{} {this}", if was_running { "joined" } else { "started" });
        Ok(this)
    }

    /// # Safety
    ///
    /// As for `Runtime::close`.
    #[doc(hidden)]
    pub unsafe fn close(self) -> Result<bool> {
        process::check()?;
        if process::leaks_on_drop() {
            return Ok(false);
        }
        let _closing = Claim::new();
        self.shared.callbacks.settle(SETTLING);
        self.shared.watcher.settle(SETTLING);
        self.release_finished();
        let mut open = lock(&OPEN);
        // One count is `self` and one is `OPEN`. The lock keeps a third from appearing.
        if Arc::strong_count(&self.shared) > 2 || !self.lookout().losses().is_empty() {
            // Under the lock, so that of two racing calls the second sees itself as the last.
            drop(self);
            return Ok(false);
        }
        // Orders the shut-down after the other handles' drops, which counted down with release.
        std::sync::atomic::fence(std::sync::atomic::Ordering::Acquire);
        *open = None;
        // SAFETY: this balances our `hsa_init`, and none of our objects is left.
        unsafe { crate::call!(self, hsa_shut_down())? };
        drop(open);
        log!(INFO, "released {self}");
        Ok(true)
    }

    /// The raw entry points.
    #[inline]
    pub fn api(&self) -> &'static Api {
        self.library.api()
    }

    /// The file that ROCr was loaded from.
    pub fn library_path(&self) -> &'static Path {
        self.library.path()
    }

    /// A duration in the unit of ROCr's timeouts.
    pub(crate) fn ticks(&self, duration: Duration) -> u64 {
        const NANOS: u64 = 1_000_000_000;
        let ask = || self.timestamp_frequency().unwrap_or(NANOS);
        let frequency = u128::from(*self.shared.ticks_per_second.get_or_init(ask));
        u64::try_from(duration.as_nanos() * frequency / u128::from(NANOS)).unwrap_or(u64::MAX)
    }

    /// Drops `resource` once the work in `uses` has finished, and never if it does not.
    #[doc(hidden)]
    pub fn release_after(&self, uses: Uses, resource: impl Send + 'static) {
        self.release_memory_after(uses, HeldMemory::default(), resource);
    }

    /// Drops `queue` once its last tick has finished or failed, since a process has few of them.
    #[doc(hidden)]
    pub fn release_queue_after(&self, last_tick: Completion, queue: impl Send + 'static) {
        self.shared.retired.add_queue(last_tick, Box::new(queue));
    }

    /// Like [`release_after`](Self::release_after), for a resource that an allocation may want to
    /// wait for.
    #[doc(hidden)]
    pub fn release_memory_after(&self, uses: Uses, held: HeldMemory, memory: impl Send + 'static) {
        self.shared.retired.add(uses, held, Box::new(memory));
    }

    /// Drops the resources of [`release_after`](Self::release_after) whose work has finished.
    #[doc(hidden)]
    pub fn release_finished(&self) {
        if !process::is_forked() {
            self.shared.retired.sweep();
        }
    }

    /// Hold this while freeing memory that others would look for in a cache.
    #[doc(hidden)]
    pub fn releasing(&self) -> Releasing<'_> {
        self.shared.retired.releasing()
    }

    /// Lets other threads finish freeing what they have taken up.
    #[doc(hidden)]
    pub fn wait_for_releases(&self) {
        self.shared.retired.wait_for_releases();
    }

    /// Work that keeps released memory of `store` from being freed, and the most that each keeps.
    #[doc(hidden)]
    pub fn work_holding_memory(&self, store: u64) -> Vec<(Completion, usize)> {
        self.shared.retired.work_holding(store)
    }

    /// The work of the GPU `agent`.
    #[doc(hidden)]
    pub fn activity(&self, agent: hsa_agent_t) -> Arc<Activity> {
        self.lookout().activity(agent)
    }

    pub(crate) fn lookout(&self) -> &Lookout {
        &self.shared.lookout
    }

    pub(crate) fn watcher(&self) -> &Watcher {
        &self.shared.watcher
    }

    pub(crate) fn callbacks(&self) -> &Callbacks {
        &self.shared.callbacks
    }

    /// Says why the runtime lists no GPU.
    #[doc(hidden)]
    pub fn explain_no_gpu(&self) -> StartError {
        diagnosis::no_gpu()
    }
}

impl fmt::Display for Instance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the runtime at {:?}", self.library_path())
    }
}

impl fmt::Debug for Instance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Instance").field(&self.library_path()).finish()
    }
}
