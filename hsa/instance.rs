//! The running ROCr, and this library's one reference to it.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Mutex, Once, OnceLock};
use std::time::Duration;

use hsa_sys::{Api, Library, hsa_agent_t};

use crate::hsa::attribute::name_of_agent;
use crate::hsa::inherited::is_inherited;
use crate::hsa::process::Claim;
use crate::hsa::start::start;
use crate::hsa::{StartError, Status, format_as, lock, log, process};
use crate::{Error, Result};

/// ROCr is never unloaded, so it is found once.
static LIBRARY: OnceLock<Library> = OnceLock::new();

/// Holds the runtime open from the first `open` to the last `close`.
static OPEN: Mutex<Option<Instance>> = Mutex::new(None);

/// A counted handle to the running ROCr. Every object of this library holds one.
///
/// All handles share a single `hsa_init`. Dropping the last one leaves ROCr running, because other
/// code in the process may have come to rely on it. [`Runtime::close`](crate::Runtime::close) shuts
/// it down.
#[derive(Clone)]
pub struct Instance {
    library: &'static Library,
    shared: Arc<Shared>,
}

struct Shared {
    ticks_per_second: OnceLock<u64>,
    /// By the agents' handles. Each lookup of a pointer makes agents, and would format their names.
    agent_names: Mutex<BTreeMap<u64, Arc<str>>>,
    _claim: Claim,
}

impl Instance {
    /// Finds ROCr, in the order that [`Library::load`] gives, and starts it unless it is running.
    ///
    /// If no handle exists yet, `listen` is called with the first, and with whether ROCr was
    /// already running. It registers the handler of faults before any other thread gets a handle.
    ///
    /// # Safety
    ///
    /// As for [`Runtime::open_at`](crate::Runtime::open_at), if there is a `path`.
    pub(crate) unsafe fn open(
        path: Option<&Path>,
        listen: fn(&Self, bool) -> Result<(), Status>,
    ) -> Result<Self> {
        let _call = process::Call::begin()?;
        let _opening = Claim::new();
        let mut open = lock(&OPEN);
        if let Some(instance) = &*open {
            return Ok(instance.clone());
        }
        let library = match LIBRARY.get() {
            Some(library) => library,
            None => {
                crate::hsa::platform::require_linux()?;
                static FIRST_LOAD: Once = Once::new();
                FIRST_LOAD.call_once(process::watch_for_destruction);
                // SAFETY: the caller vouches for `path`.
                let library = unsafe { Library::load(path) }.map_err(StartError::NoRuntime)?;
                process::watch_for_exit();
                LIBRARY.get_or_init(|| library)
            }
        };
        let (api, was_running) = (library.api(), library.is_running());
        start(library)?;
        static FIRST_START: Once = Once::new();
        FIRST_START.call_once(|| {
            process::watch_for_exit();
            if !was_running {
                process::note_first_start();
            }
        });
        if was_running && is_inherited(api) {
            process::set_forked();
            return Err(Error::Forked);
        }
        let (ticks_per_second, agent_names) = Default::default();
        let shared = Arc::new(Shared { ticks_per_second, agent_names, _claim: Claim::new() });
        let this = Self { library, shared };
        listen(&this, was_running).map_err(|status| {
            // SAFETY: this balances the `hsa_init` of `start`.
            unsafe { api.hsa_shut_down() };
            status.in_call("hsa_amd_register_system_event_handler", &library.path().display())
        })?;
        *open = Some(this.clone());
        drop(open);
        log!(INFO, "{} {this}", if was_running { "joined" } else { "started" });
        Ok(this)
    }

    /// Gives up this handle. If it was the last, this calls `stop_listening` and releases ROCr.
    ///
    /// # Safety
    ///
    /// As for [`Runtime::close`](crate::Runtime::close).
    pub(crate) unsafe fn close(self, stop_listening: fn()) -> Result<bool> {
        let _closing = Claim::new();
        let mut open = lock(&OPEN);
        // One count is `self` and one is `OPEN`. The lock keeps a third from appearing.
        if Arc::strong_count(&self.shared) > 2 {
            // Under the lock, so that of two racing calls the second sees itself as the last.
            drop(self);
            return Ok(false);
        }
        // Orders the shut-down after the other handles' drops, which counted down with release.
        std::sync::atomic::fence(std::sync::atomic::Ordering::Acquire);
        *open = None;
        stop_listening();
        // SAFETY: this balances our `hsa_init`, and none of our objects is left.
        unsafe { crate::hsa::call!(self, hsa_shut_down())? };
        drop(open);
        log!(INFO, "released {self}");
        Ok(true)
    }

    /// ROCr's C functions.
    #[inline]
    pub fn api(&self) -> &'static Api {
        self.library.api()
    }

    /// The file that ROCr was loaded from.
    pub fn library_path(&self) -> &'static Path {
        self.library.path()
    }

    /// What errors call `agent`.
    pub(crate) fn name_of(&self, agent: hsa_agent_t) -> Arc<str> {
        let ask = || name_of_agent(self.api(), agent);
        match process::leaks_on_drop() {
            true => ask(),
            false => lock(&self.shared.agent_names).entry(agent.handle).or_insert_with(ask).clone(),
        }
    }

    /// A duration in the unit of ROCr's timeouts.
    pub(crate) fn ticks(&self, duration: Duration) -> u64 {
        const NANOS: u64 = 1_000_000_000;
        let ask = || self.timestamp_frequency().unwrap_or(NANOS);
        let frequency = u128::from(*self.shared.ticks_per_second.get_or_init(ask));
        u64::try_from(duration.as_nanos() * frequency / u128::from(NANOS)).unwrap_or(u64::MAX)
    }
}

format_as!(Display for Instance, |instance| "the runtime at {:?}", instance.library_path());
format_as!(Debug for Instance, |instance| "Instance({:?})", instance.library_path());
