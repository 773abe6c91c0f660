//! The driver's state for this process.

use std::collections::BTreeMap;
use std::env;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock, RwLock, RwLockReadGuard, RwLockWriteGuard};

use hsa_sim_machine::{Gpu, ROOT_VARIABLE, Setup};

use crate::device::Queue;
use crate::kfd::{DeviceFile, Events, Memory};
use crate::{Errno, give_up};

/// The run's folder, if this process runs under `hsa-sim`.
pub fn root() -> Option<&'static Path> {
    static ROOT: OnceLock<Option<PathBuf>> = OnceLock::new();
    ROOT.get_or_init(|| env::var_os(ROOT_VARIABLE).map(PathBuf::from)).as_deref()
}

static DRIVER: OnceLock<Driver> = OnceLock::new();

pub struct Driver {
    pub setup: Setup,
    pub file: DeviceFile,
    pub events: Events,
    /// The device thread reads this while it runs, so memory is never unmapped under an access.
    state: RwLock<State>,
}

pub struct State {
    pub memory: Memory,
    pub queues: BTreeMap<u32, Mutex<Queue>>,
}

impl Driver {
    /// The driver, which the first use of a device starts.
    pub fn get() -> &'static Self {
        DRIVER.get_or_init(|| {
            let root =
                root().unwrap_or_else(|| give_up(format_args!("{ROOT_VARIABLE} is not set")));
            Self::new(root).unwrap_or_else(|error| {
                give_up(format_args!("cannot start from {root:?}: {error}"))
            })
        })
    }

    pub fn if_started() -> Option<&'static Self> {
        DRIVER.get()
    }

    fn new(root: &Path) -> std::io::Result<Self> {
        let setup = Setup::load(root)?;
        let state = State { memory: Memory::new(&setup.machine), queues: BTreeMap::new() };
        Ok(Self {
            setup,
            file: DeviceFile::new()?,
            events: Events::default(),
            state: RwLock::new(state),
        })
    }

    pub fn gpus(&self) -> &[Gpu] {
        &self.setup.machine.gpus
    }

    /// The index of the GPU with this `gpu_id`.
    pub fn gpu_index(&self, id: u32) -> Result<usize, Errno> {
        self.gpus().iter().position(|gpu| gpu.id == id).ok_or(libc::EINVAL)
    }

    pub fn state(&self) -> RwLockReadGuard<'_, State> {
        self.state.read().expect("a panic ends the process")
    }

    pub fn state_mut(&self) -> RwLockWriteGuard<'_, State> {
        self.state.write().expect("a panic ends the process")
    }
}
