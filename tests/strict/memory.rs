//! Memory straight from ROCr: not zeroed, granted, tracked or freed unless a test says so.

use std::alloc::{self, Layout};
use std::ffi::c_void;
use std::ptr;
use std::sync::atomic::{AtomicU32, Ordering};

use hsa::{Agent, Grain, Pool, Signal, Status};

use crate::bench::wait;
use crate::rig::runtime;

pub const PAGE: usize = 4096;

/// The address of a 32-bit word. Whether it may be used is what the tests are about, and each has
/// a process of its own to lose.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Address(pub u64);

impl Address {
    pub fn of(pointer: *mut c_void) -> Self {
        Self(pointer.expose_provenance() as u64)
    }

    pub fn pointer(self) -> *mut c_void {
        ptr::with_exposed_provenance_mut(self.0 as usize)
    }

    pub fn plus(self, bytes: usize) -> Self {
        Self(self.0 + bytes as u64)
    }

    pub fn page(self) -> Self {
        Self(self.0 & !(PAGE as u64 - 1))
    }

    pub fn read(self) -> u32 {
        self.word().load(Ordering::Acquire)
    }

    pub fn write(self, value: u32) {
        self.word().store(value, Ordering::Release);
    }

    fn word(self) -> &'static AtomicU32 {
        // SAFETY: the word is aligned, and belongs to ROCr or is leaked. At worst the CPU is denied
        // it, which ends the process.
        unsafe { AtomicU32::from_ptr(self.pointer().cast()) }
    }

    /// Lets `agent` reach the allocation that starts here.
    pub fn granted_to(self, agent: &Agent) -> Self {
        let (api, no_flags) = (agent.api(), ptr::null());
        // SAFETY: the list holds one agent, and ROCr looks the address up.
        must!(unsafe {
            api.hsa_amd_agents_allow_access(1, &agent.raw(), no_flags, self.pointer())
        });
        self
    }

    /// Locks the page that starts here, and returns its address for `agent`.
    pub fn locked_for(self, agent: &Agent) -> Self {
        let (api, mut agent, mut alias) = (agent.api(), agent.raw(), ptr::null_mut());
        // SAFETY: the list holds one agent, and the call writes only `alias`.
        must!(unsafe { api.hsa_amd_memory_lock(self.pointer(), PAGE, &mut agent, 1, &mut alias) });
        Self::of(alias)
    }

    pub fn free(self) {
        // SAFETY: ROCr looks the address up, and no reference to the memory exists.
        must!(unsafe { runtime().api().hsa_amd_memory_pool_free(self.pointer()) });
    }
}

pub fn try_allocate(pool: &Pool, bytes: usize) -> Result<Address, Status> {
    let (api, mut base) = (pool.owner().api(), ptr::null_mut());
    // SAFETY: the pool is live, and the call writes only `base`.
    Status::check(unsafe { api.hsa_amd_memory_pool_allocate(pool.raw(), bytes, 0, &mut base) })?;
    Ok(Address::of(base))
}

pub fn allocate(pool: &Pool, bytes: usize) -> Address {
    try_allocate(pool, bytes).unwrap()
}

pub fn device_pool(gpu: &Agent) -> Pool {
    Pool::with_grain(gpu, Grain::Coarse).unwrap()
}

pub fn device_page(gpu: &Agent) -> Address {
    allocate(&device_pool(gpu), PAGE)
}

/// Granted to `gpu`.
pub fn host_page(gpu: &Agent, grain: Grain) -> Address {
    allocate(&Pool::on_host(gpu, grain).unwrap(), PAGE).granted_to(gpu)
}

/// Zeros that ROCr has never heard of.
pub fn heap_page() -> Address {
    // SAFETY: the size is not zero.
    Address::of(unsafe { alloc::alloc_zeroed(Layout::from_size_align(PAGE, PAGE).unwrap()) }.cast())
}

/// Reads a word of device memory with a copy engine.
pub fn download(gpu: &Agent, from: Address) -> u32 {
    let to = host_page(gpu, Grain::Fine);
    wait(&start_download(gpu, to, from));
    to.read()
}

/// Returns the copy's signal, which must outlive it.
pub fn start_download(gpu: &Agent, to: Address, from: Address) -> Signal {
    let done = Signal::new(gpu.instance(), 1).unwrap();
    let host = Pool::on_host(gpu, Grain::Fine).unwrap().owner().raw();
    let (api, source, target) = (gpu.api(), from.pointer(), to.pointer());
    // SAFETY: it writes only at an `Address`, and callers keep the signal.
    must!(unsafe {
        api.hsa_amd_memory_async_copy(
            target,
            host,
            source,
            gpu.raw(),
            4,
            0,
            ptr::null(),
            done.raw(),
        )
    });
    done
}
