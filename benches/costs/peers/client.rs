//! The workloads and the sweep as a C program runs them, through our own C interface:
//! `hsadrv.c` and `sweep.c` in `benches/peers`.

use std::ffi::{CStr, CString, c_char};
use std::marker::PhantomData;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::{Result, ensure};

use super::functions;
use super::library::Handle;
use crate::sweep::{Allocating, Call, Caller};
use crate::workload::{ELEMENTS, FILLER, HEAP_ELEMENTS, KERNELS, Launch, Operation, Plan, Side};

#[repr(C)]
struct Setup {
    object: *const c_char,
    kernels: [*const c_char; KERNELS.len()],
    launches: *const Launch,
    launch_count: usize,
    buffer_bytes: usize,
    heap_bytes: usize,
    filler: f32,
    streams: u32,
    activations: u32,
    weights: u32,
    is_dataflow: bool,
    is_pm4: bool,
}

functions!(Functions {
    client_open(&Setup) -> Handle;
    client_close(Handle);
    client_launch(Handle) -> bool;
    client_launch_eagerly(Handle) -> bool;
    client_launch_with(Handle, Operation) -> bool;
    client_record(Handle) -> bool;
    client_replay(Handle) -> bool;
    client_drop_recording(Handle);
    client_wait(Handle) -> bool;
    caller_open(Call, usize) -> Handle;
    caller_close(Handle);
    caller_load(Handle, *const c_char) -> bool;
    caller_call(Handle, u32, *mut u8) -> bool;
    caller_wait(Handle) -> bool;
    caller_churn(Handle, *const usize, usize) -> bool;
});

pub struct Client(Functions);

pub struct CSide<'a> {
    functions: &'a Functions,
    client: Handle,
    /// C keeps a pointer to the launches.
    plan: PhantomData<&'a Plan>,
}

impl Client {
    pub fn load(folder: &Path) -> Result<Self> {
        let file = folder.join("libclient.so");
        ensure!(file.exists(), "only `cargo xtask bench` builds it");
        Functions::load(&file).map(Self)
    }

    /// # Safety
    ///
    /// `object` was compiled from the workloads' [`SOURCE`](crate::workload::SOURCE).
    pub unsafe fn side<'a>(&'a self, object: &Path, plan: &'a Plan) -> Result<CSide<'a>> {
        let object = CString::new(object.as_os_str().as_bytes())?;
        let setup = Setup {
            object: object.as_ptr(),
            kernels: KERNELS.map(CStr::as_ptr),
            launches: plan.launches.as_ptr(),
            launch_count: plan.launches.len(),
            buffer_bytes: size_of::<[f32; ELEMENTS]>(),
            heap_bytes: size_of::<[f32; HEAP_ELEMENTS]>(),
            filler: FILLER,
            streams: plan.streams,
            activations: plan.activations,
            weights: plan.weights,
            is_dataflow: plan.is_dataflow,
            is_pm4: plan.is_pm4,
        };
        // SAFETY: the caller vouches for the object, and C reads the strings only in this call.
        let client = unsafe { (self.0.client_open)(&setup) };
        ensure!(!client.is_null(), "the C client has not started");
        Ok(CSide { functions: &self.0, client, plan: PhantomData })
    }
}

impl CSide<'_> {
    fn call(&mut self, function: unsafe extern "C" fn(Handle) -> bool) -> Result<()> {
        // SAFETY: the client is open, and its plan's launches keep within its buffers.
        check(unsafe { function(self.client) })
    }
}

fn check(has_succeeded: bool) -> Result<()> {
    ensure!(has_succeeded, "the C client has printed an error");
    Ok(())
}

impl Side for CSide<'_> {
    fn launch(&mut self) -> Result<()> {
        self.call(self.functions.client_launch)
    }

    fn launch_eagerly(&mut self) -> Result<()> {
        self.call(self.functions.client_launch_eagerly)
    }

    fn launch_with(&mut self, operation: Operation) -> Result<()> {
        // SAFETY: the client is open, and its plan's launches keep within its buffers.
        check(unsafe { (self.functions.client_launch_with)(self.client, operation) })
    }

    fn record(&mut self) -> Result<()> {
        self.call(self.functions.client_record)
    }

    fn replay(&mut self) -> Result<()> {
        self.call(self.functions.client_replay)
    }

    fn drop_recording(&mut self) {
        // SAFETY: the client is open.
        unsafe { (self.functions.client_drop_recording)(self.client) };
    }

    fn wait(&mut self) -> Result<()> {
        self.call(self.functions.client_wait)
    }
}

impl Drop for CSide<'_> {
    fn drop(&mut self) {
        // SAFETY: the client is open, and is not used again.
        unsafe { (self.functions.client_close)(self.client) };
    }
}

pub struct CCaller<'a> {
    functions: &'a Functions,
    caller: Handle,
    bytes: usize,
}

// SAFETY: the C interface's handles work from any number of threads.
unsafe impl Sync for CCaller<'_> {}

impl Client {
    pub fn caller(&self, call: Call, bytes: usize) -> Result<CCaller<'_>> {
        // SAFETY: the call has no conditions.
        let caller = unsafe { (self.0.caller_open)(call, bytes) };
        ensure!(!caller.is_null(), "the C client has not started");
        Ok(CCaller { functions: &self.0, caller, bytes })
    }
}

impl Caller for CCaller<'_> {
    unsafe fn load(&mut self, object: &Path) -> Result<()> {
        let object = CString::new(object.as_os_str().as_bytes())?;
        // SAFETY: the caller's promise, and C reads the string only in this call.
        check(unsafe { (self.functions.caller_load)(self.caller, object.as_ptr()) })
    }

    fn call(&mut self, count: u32, heap: &mut [u8]) -> Result<()> {
        let heap = heap[..self.bytes].as_mut_ptr();
        // SAFETY: the caller is open, and the heap has its size.
        check(unsafe { (self.functions.caller_call)(self.caller, count, heap) })
    }

    fn wait(&mut self) -> Result<()> {
        // SAFETY: the caller is open.
        check(unsafe { (self.functions.caller_wait)(self.caller) })
    }
}

impl Allocating for CCaller<'_> {
    fn churn(&self, sizes: &[usize]) -> Result<()> {
        // SAFETY: the caller is open.
        check(unsafe { (self.functions.caller_churn)(self.caller, sizes.as_ptr(), sizes.len()) })
    }
}

impl Drop for CCaller<'_> {
    fn drop(&mut self) {
        // SAFETY: the caller is open, and is not used again.
        unsafe { (self.functions.caller_close)(self.caller) };
    }
}
