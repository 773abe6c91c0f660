//! C on raw HSA: `benches/peers/hsa.c`.

use std::ffi::{CString, c_char};
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};
use hsa::sys::{hsa_agent_t, hsa_amd_memory_pool_t};
use hsa::{Gpu, Pool};

use super::functions;
use super::library::Handle;
use crate::contest::timed;
use crate::rig::{BYTES, SLOTS, Saxpy, elements};

type Code = [u64; 2];

functions!(Functions {
    peer_open(hsa_agent_t, hsa_amd_memory_pool_t, u64, u32) -> Handle;
    peer_close(Handle);
    peer_launch(Handle, u64, *mut f32, *const f32, u32) -> u64;
    peer_round_trips(Handle, u64, *mut f32, *const f32, u32, bool);
    peer_allocate(hsa_amd_memory_pool_t, usize, u64) -> bool;
    peer_load(hsa_agent_t, *const u8, usize, &mut Code) -> bool;
    peer_unload(&Code);
    peer_kernel(hsa_agent_t, &Code, *const c_char) -> u64;
});

pub struct Raw(Functions);

/// It serves `launch` or `round_trips`, never both.
pub struct RawQueue<'a> {
    functions: &'a Functions,
    peer: Handle,
    saxpy: Saxpy,
}

// SAFETY: the C side keeps nothing for a thread.
unsafe impl Send for RawQueue<'_> {}

impl Raw {
    pub fn load(folder: &Path) -> Result<Self> {
        Functions::load(&folder.join("libpeer.so")).map(Self)
    }

    pub fn queue(&self, saxpy: Saxpy) -> Result<RawQueue<'_>> {
        let gpu = saxpy.kernel.module().agent();
        let kernargs = Pool::for_kernargs(gpu)?.raw();
        // SAFETY: the handles are valid, and the kernel is saxpy.
        let peer = unsafe { (self.0.peer_open)(gpu.raw(), kernargs, saxpy.kernel.raw(), SLOTS) };
        ensure!(!peer.is_null(), "the C peer has no queue");
        Ok(RawQueue { functions: &self.0, peer, saxpy })
    }

    pub fn allocate(&self, gpu: &Gpu, count: u32) -> Result<()> {
        let pool = gpu.allocator().pool().raw();
        // SAFETY: the pool is valid.
        ensure!(unsafe { (self.0.peer_allocate)(pool, BYTES, count.into()) }, "ROCr has refused");
        Ok(())
    }

    /// How long it takes to load an object and to find these symbols.
    ///
    /// # Safety
    ///
    /// The object is a compiler's output.
    pub unsafe fn time_load(
        &self,
        gpu: &Gpu,
        object: &[u8],
        symbols: &[CString],
    ) -> Result<Duration> {
        let (Self(c), gpu, mut code) = (self, gpu.raw(), Code::default());
        // SAFETY: the caller's promise. The object outlives the code, which nothing runs.
        unsafe {
            let (time, ()) = timed(|| {
                ensure!((c.peer_load)(gpu, object.as_ptr(), object.len(), &mut code));
                ensure!(symbols.iter().all(|name| (c.peer_kernel)(gpu, &code, name.as_ptr()) != 0));
                Ok(())
            })?;
            (c.peer_unload)(&code);
            Ok(time)
        }
    }
}

impl RawQueue<'_> {
    /// Makes `count` launches, and waits for the last. Returns the share of the ring's quarters that
    /// the device was slow to give back.
    pub fn launch(&mut self, count: u32) -> Result<f64> {
        ensure!(count.is_multiple_of(SLOTS), "the C loop launches whole rings");
        let (y, x) = (self.saxpy.y.as_ptr(), self.saxpy.x.as_ptr());
        // SAFETY: the buffers are this queue's alone, and have that many elements.
        let stalls =
            unsafe { (self.functions.peer_launch)(self.peer, count.into(), y, x, elements()) };
        Ok(stalls as f64 / f64::from(count / (SLOTS / 4)))
    }

    pub fn round_trips(&mut self, count: u32, spins: bool) -> Result<()> {
        let (y, x, n) = (self.saxpy.y.as_ptr(), self.saxpy.x.as_ptr(), elements());
        // SAFETY: as above.
        unsafe { (self.functions.peer_round_trips)(self.peer, count.into(), y, x, n, spins) };
        Ok(())
    }
}

impl Drop for RawQueue<'_> {
    fn drop(&mut self) {
        // SAFETY: each call has waited for its launches.
        unsafe { (self.functions.peer_close)(self.peer) };
    }
}
