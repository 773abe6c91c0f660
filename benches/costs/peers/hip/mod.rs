//! The real HIP, on the ROCr that we run on.

use std::ffi::{CString, c_char, c_int};
use std::time::Duration;
use std::{fs, ptr};

use anyhow::{Context, Result, ensure};
use hsa::Gpu;

use super::functions;
use super::library::Handle;
use crate::contest::timed;
use crate::kernels;
use crate::rig::{BYTES, elements};

const FILES: [&str; 3] = ["libamdhip64.so", "libamdhip64.so.7", "libamdhip64.so.6"];
const STREAM_NON_BLOCKING: u32 = 1;
const EVENT_DISABLE_TIMING: u32 = 2;
const HOST_TO_DEVICE: c_int = 1;
const DEVICE_TO_HOST: c_int = 2;
const DEVICE_TO_DEVICE: c_int = 3;
const CAPTURE_GLOBAL: c_int = 0;
const POOL_RELEASE_THRESHOLD: c_int = 4;
const SCHEDULE_BLOCKING_SYNC: u32 = 4;
const WORKGROUP: u32 = 256;
const NONE: Handle = ptr::null_mut();

functions!(Functions {
    hipRuntimeGetVersion(&mut c_int) -> c_int;
    hipDeviceGetByPCIBusId(&mut c_int, *const c_char) -> c_int;
    hipSetDevice(c_int) -> c_int;
    hipModuleLoad(&mut Handle, *const c_char) -> c_int;
    hipModuleLoadData(&mut Handle, *const u8) -> c_int;
    hipModuleUnload(Handle) -> c_int;
    hipModuleGetFunction(&mut Handle, Handle, *const c_char) -> c_int;
    hipModuleLaunchKernel(
        Handle, u32, u32, u32, u32, u32, u32, u32, Handle, *const *const (), Handle
    ) -> c_int;
    hipStreamCreateWithFlags(&mut Handle, u32) -> c_int;
    hipStreamDestroy(Handle) -> c_int;
    hipStreamSynchronize(Handle) -> c_int;
    hipStreamBeginCapture(Handle, c_int) -> c_int;
    hipStreamEndCapture(Handle, &mut Handle) -> c_int;
    hipStreamWaitEvent(Handle, Handle, u32) -> c_int;
    hipEventCreate(&mut Handle) -> c_int;
    hipEventCreateWithFlags(&mut Handle, u32) -> c_int;
    hipEventDestroy(Handle) -> c_int;
    hipEventRecord(Handle, Handle) -> c_int;
    hipEventSynchronize(Handle) -> c_int;
    hipEventElapsedTime(&mut f32, Handle, Handle) -> c_int;
    hipGraphInstantiate(&mut Handle, Handle, Handle, Handle, usize) -> c_int;
    hipGraphLaunch(Handle, Handle) -> c_int;
    hipGraphDestroy(Handle) -> c_int;
    hipGraphExecDestroy(Handle) -> c_int;
    hipMalloc(&mut Handle, usize) -> c_int;
    hipFree(Handle) -> c_int;
    hipMemsetD32Async(Handle, u32, usize, Handle) -> c_int;
    hipMemcpyAsync(Handle, Handle, usize, c_int, Handle) -> c_int;
    hipMemcpyWithStream(Handle, Handle, usize, c_int, Handle) -> c_int;
    hipDeviceGetDefaultMemPool(&mut Handle, c_int) -> c_int;
    hipMemPoolSetAttribute(Handle, c_int, &u64) -> c_int;
    hipMallocAsync(&mut Handle, usize, Handle) -> c_int;
    hipFreeAsync(Handle, Handle) -> c_int;
    hipMemsetAsync(Handle, c_int, usize, Handle) -> c_int;
    hipHostMalloc(&mut Handle, usize, u32) -> c_int;
    hipHostFree(Handle) -> c_int;
    hipHostRegister(Handle, usize, u32) -> c_int;
    hipHostUnregister(Handle) -> c_int;
    hipIpcGetMemHandle(&mut [u8; 64], Handle) -> c_int;
    hipLaunchHostFunc(Handle, extern "C" fn(Handle), Handle) -> c_int;
    hipSetDeviceFlags(u32) -> c_int;
    hipMemAddressReserve(&mut Handle, usize, usize, Handle, u64) -> c_int;
    hipMemAddressFree(Handle, usize) -> c_int;
    hipMemCreate(&mut Handle, usize, &mapping::Properties, u64) -> c_int;
    hipMemRelease(Handle) -> c_int;
    hipMemMap(Handle, usize, usize, Handle, u64) -> c_int;
    hipMemUnmap(Handle, usize) -> c_int;
    hipMemSetAccess(Handle, usize, &mapping::Access, usize) -> c_int;
    hipGetDeviceCount(&mut c_int) -> c_int;
    hipDeviceEnablePeerAccess(c_int, u32) -> c_int;
    hipGraphCreate(&mut Handle, u32) -> c_int;
    hipGraphAddKernelNode(&mut Handle, Handle, *const Handle, usize, &graph::Launch) -> c_int;
    hipGraphExecKernelNodeSetParams(Handle, Handle, &graph::Launch) -> c_int;
    hipMemcpy2DAsync(Handle, usize, Handle, usize, usize, usize, c_int, Handle) -> c_int;
    hipMallocManaged(&mut Handle, usize, u32) -> c_int;
    hipMemPrefetchAsync(Handle, usize, c_int, Handle) -> c_int;
    hipEventQuery(Handle) -> c_int;
    hipDeviceSynchronize() -> c_int;
    hipPointerGetAttributes(&mut [u64; 8], Handle) -> c_int;
    hipMemGetInfo(&mut usize, &mut usize) -> c_int;
    hipDeviceGetAttribute(&mut c_int, c_int, c_int) -> c_int;
    hipModuleGetGlobal(&mut Handle, &mut usize, Handle, *const c_char) -> c_int;
    hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(&mut c_int, Handle, c_int, usize) -> c_int;
    hipModuleOccupancyMaxPotentialBlockSize(&mut c_int, &mut c_int, Handle, usize, c_int) -> c_int;
    hipModuleLaunchCooperativeKernel(
        Handle, u32, u32, u32, u32, u32, u32, u32, Handle, *const *const ()
    ) -> c_int;
});

functions!(FunctionsOf7 {
    hipMemGetHandleForAddressRange(&mut c_int, Handle, usize, c_int, u64) -> c_int;
});

macro_rules! call {
    ($hip:expr, $name:ident($($argument:expr),*)) => {{
        let status = ($hip.functions.$name)($($argument),*);
        ensure!(status == 0, "{} gave error {status}", stringify!($name));
    }};
}

/// Calls a function whose first argument gets a handle, and returns that.
macro_rules! make {
    ($hip:expr, $name:ident($($argument:expr),*)) => {{
        let mut made = NONE;
        call!($hip, $name(&mut made $(, $argument)*));
        made
    }};
}

// These are declared here so that they see the macros.
mod graph;
mod mapping;
mod sweep;
mod workload;

pub use self::workload::HipSide;

pub struct Hip {
    functions: Functions,
    /// `None` before HIP 7.
    functions_of_7: Option<FunctionsOf7>,
    version: String,
    device: c_int,
    saxpy: Handle,
}

/// A stream, with an event and saxpy's buffers.
pub struct HipSaxpy<'a> {
    hip: &'a Hip,
    stream: Handle,
    event: Handle,
    x: Handle,
    y: Handle,
}

// SAFETY: HIP's handles work from any thread, and from several at once.
unsafe impl Sync for Hip {}
// SAFETY: likewise.
unsafe impl Sync for HipSaxpy<'_> {}

impl Hip {
    /// The HIP in the folder of the ROCr that runs `gpu`.
    pub fn beside(gpu: &Gpu) -> Result<Self> {
        let rocr = gpu.instance().library_path();
        let file = FILES.map(|name| rocr.with_file_name(name)).into_iter().find(|it| it.exists());
        let file = file.context("there is none beside this ROCr")?;
        let (functions, functions_of_7) = (Functions::load(&file)?, FunctionsOf7::load(&file).ok());
        let mut hip =
            Self { functions, functions_of_7, version: String::new(), device: 0, saxpy: NONE };
        let address = CString::new(gpu.pci_address()?.to_string())?;
        // HIP may keep pointers into it.
        let (object, mut version) = (fs::read(kernels::object(gpu)?)?.leak(), 0);
        // SAFETY: the strings are C's, and the object is clang's output.
        unsafe {
            call!(hip, hipRuntimeGetVersion(&mut version));
            call!(hip, hipDeviceGetByPCIBusId(&mut hip.device, address.as_ptr()));
            hip.enter()?;
            let module = make!(hip, hipModuleLoadData(object.as_ptr()));
            hip.saxpy = make!(hip, hipModuleGetFunction(module, c"saxpy".as_ptr()));
        }
        hip.version = format!("{}.{}", version / 10_000_000, version / 100_000 % 100);
        Ok(hip)
    }

    pub fn version(&self) -> &str {
        &self.version
    }

    /// Makes our GPU this thread's device.
    pub fn enter(&self) -> Result<()> {
        // SAFETY: HIP gave the number.
        unsafe { call!(self, hipSetDevice(self.device)) };
        Ok(())
    }

    /// Left alone, HIP spins for as long as it waits.
    pub fn sleep_in_waits(&self) -> Result<()> {
        // SAFETY: the call has no conditions.
        unsafe { call!(self, hipSetDeviceFlags(SCHEDULE_BLOCKING_SYNC)) };
        Ok(())
    }

    pub fn saxpy(&self) -> Result<HipSaxpy<'_>> {
        // SAFETY: these calls have no conditions.
        Ok(unsafe {
            HipSaxpy {
                hip: self,
                stream: make!(self, hipStreamCreateWithFlags(STREAM_NON_BLOCKING)),
                event: make!(self, hipEventCreateWithFlags(EVENT_DISABLE_TIMING)),
                x: make!(self, hipMalloc(BYTES)),
                y: make!(self, hipMalloc(BYTES)),
            }
        })
    }

    /// Left alone, the pool of `hipMallocAsync` gives its memory back at each wait.
    pub fn keep_pooled_memory(&self) -> Result<()> {
        // SAFETY: the attribute is a `u64`.
        unsafe {
            let pool = make!(self, hipDeviceGetDefaultMemPool(self.device));
            call!(self, hipMemPoolSetAttribute(pool, POOL_RELEASE_THRESHOLD, &u64::MAX));
        }
        Ok(())
    }

    pub fn allocate(&self, count: u32) -> Result<()> {
        for _ in 0..count {
            // SAFETY: what is freed has just been allocated.
            unsafe { call!(self, hipFree(make!(self, hipMalloc(BYTES)))) };
        }
        Ok(())
    }

    /// How long it takes to load an object and to find these kernels.
    ///
    /// # Safety
    ///
    /// The object is a compiler's output.
    pub unsafe fn time_load(&self, object: &[u8], names: &[CString]) -> Result<Duration> {
        // SAFETY: the caller's promise. The object outlives the module, which nothing runs.
        unsafe {
            let (time, module) = timed(|| {
                let module = make!(self, hipModuleLoadData(object.as_ptr()));
                for name in names {
                    make!(self, hipModuleGetFunction(module, name.as_ptr()));
                }
                Ok(module)
            })?;
            call!(self, hipModuleUnload(module));
            Ok(time)
        }
    }
}

impl HipSaxpy<'_> {
    pub fn launch(&self, count: u32) -> Result<()> {
        let (&Self { hip, stream, x, y, .. }, n) = (self, elements());
        for a in (0..count).map(|index| index as f32) {
            let (groups, size) = (n.div_ceil(WORKGROUP), WORKGROUP);
            let all = [address(&y), address(&x), address(&a), address(&n)];
            // SAFETY: these are saxpy's arguments, and both buffers have `n` elements.
            unsafe {
                call!(
                    hip,
                    hipModuleLaunchKernel(
                        hip.saxpy,
                        groups,
                        1,
                        1,
                        size,
                        1,
                        1,
                        0,
                        stream,
                        all.as_ptr(),
                        NONE
                    )
                )
            };
        }
        Ok(())
    }

    pub fn wait(&self) -> Result<()> {
        // SAFETY: here and below, the handles are valid.
        unsafe { call!(self.hip, hipStreamSynchronize(self.stream)) };
        Ok(())
    }

    /// Makes later work wait for that of `other` so far.
    pub fn follow(&self, other: &Self) -> Result<()> {
        // SAFETY: as above.
        unsafe {
            call!(self.hip, hipEventRecord(other.event, other.stream));
            call!(self.hip, hipStreamWaitEvent(self.stream, other.event, 0));
        }
        Ok(())
    }

    pub fn allocate_in_order(&self, count: u32) -> Result<()> {
        let Self { hip, stream, .. } = *self;
        for _ in 0..count {
            // SAFETY: what is freed has just been allocated.
            unsafe { call!(hip, hipFreeAsync(make!(hip, hipMallocAsync(BYTES, stream)), stream)) };
        }
        self.wait()
    }
}

impl Drop for HipSaxpy<'_> {
    fn drop(&mut self) {
        let hip = &self.hip.functions;
        // SAFETY: the handles are ours, and a free waits for the device.
        unsafe {
            (hip.hipFree)(self.x);
            (hip.hipFree)(self.y);
            (hip.hipEventDestroy)(self.event);
            (hip.hipStreamDestroy)(self.stream);
        }
    }
}

fn address<T>(value: &T) -> *const () {
    ptr::from_ref(value).cast()
}
