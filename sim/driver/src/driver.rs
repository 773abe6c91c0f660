//! The driver's state for this process.

use std::ffi::c_int;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicPtr, Ordering};
use std::sync::{Once, OnceLock, RwLock, RwLockReadGuard, RwLockWriteGuard};
use std::{env, ptr};

use hsa_sim_machine::{Gpu, ROOT_VARIABLE, Setup};

use crate::chance::Chance;
use crate::devices::Devices;
use crate::kfd::{Events, Queues, Streams};
use crate::memory::Memory;
use crate::render::RenderNodes;
use crate::{Errno, give_up, unpoisoned};

/// The run's folder, if this process runs under `hsa-sim`.
pub fn root() -> Option<&'static Path> {
    static ROOT: OnceLock<Option<PathBuf>> = OnceLock::new();
    ROOT.get_or_init(|| env::var_os(ROOT_VARIABLE).map(PathBuf::from)).as_deref()
}

/// Null, or a driver that is never freed.
static DRIVER: AtomicPtr<Driver> = AtomicPtr::new(ptr::null_mut());

pub struct Driver {
    pub root: &'static Path,
    pub setup: Setup,
    pub devices: Devices,
    pub events: Events,
    pub streams: Streams,
    pub device_thread: Once,
    /// The device thread reads this while it runs, so memory is never unmapped under an access.
    state: RwLock<State>,
}

pub struct State {
    pub memory: Memory,
    pub queues: Queues,
    pub render: RenderNodes,
}

/// A forked child is a new process to the driver, and the descriptors it inherits are useless.
extern "C" fn start_afresh() {
    DRIVER.store(ptr::null_mut(), Ordering::Release);
}

impl Driver {
    /// The driver, which the first use of a device starts.
    pub fn get() -> &'static Self {
        Self::if_started().unwrap_or_else(Self::start)
    }

    pub fn if_started() -> Option<&'static Self> {
        // SAFETY: a driver is never freed once it is stored there.
        unsafe { DRIVER.load(Ordering::Acquire).as_ref() }
    }

    fn start() -> &'static Self {
        let root = root().unwrap_or_else(|| give_up(format_args!("{ROOT_VARIABLE} is not set")));
        let driver = Self::new(root)
            .unwrap_or_else(|error| give_up(format_args!("cannot start from {root:?}: {error}")));
        let (none, new) = (ptr::null_mut(), Box::into_raw(Box::new(driver)));
        // SAFETY: the handler only stores a word. A driver that lost the race was never shared.
        unsafe {
            libc::pthread_atfork(None, None, Some(start_afresh));
            if DRIVER.compare_exchange(none, new, Ordering::AcqRel, Ordering::Acquire).is_err() {
                drop(Box::from_raw(new));
            }
        }
        Self::get()
    }

    fn new(root: &'static Path) -> std::io::Result<Self> {
        let setup = Setup::load(root)?;
        let state = State {
            memory: Memory::new(&setup),
            queues: Queues::new(&setup),
            render: RenderNodes::default(),
        };
        Ok(Self {
            root,
            devices: Devices::new()?,
            events: Events::new(Chance::new(setup.seed)),
            streams: Streams::default(),
            device_thread: Once::new(),
            state: RwLock::new(state),
            setup,
        })
    }

    pub fn gpus(&self) -> &[Gpu] {
        &self.setup.machine.gpus
    }

    /// The index of the GPU with this `gpu_id`.
    pub fn gpu_index(&self, id: u32) -> Result<usize, Errno> {
        self.gpus().iter().position(|gpu| gpu.id == id).ok_or(libc::EINVAL)
    }

    /// The index of the GPU whose render node `fd` is open on.
    pub fn gpu_of_render_node(&self, fd: c_int) -> Option<usize> {
        let minor = self.devices.minor(fd)?;
        self.gpus().iter().position(|gpu| gpu.render_minor == minor)
    }

    pub fn state(&self) -> RwLockReadGuard<'_, State> {
        unpoisoned(self.state.read())
    }

    pub fn state_mut(&self) -> RwLockWriteGuard<'_, State> {
        unpoisoned(self.state.write())
    }
}
