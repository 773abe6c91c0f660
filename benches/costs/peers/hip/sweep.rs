//! The sweep's calls through HIP.

use std::ffi::{CString, c_int};
use std::os::fd::{FromRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr;

use anyhow::{Context, Result, ensure};

use super::graph::Chain;
use super::mapping::{HipMapping, READ_ONLY, READ_WRITE};
use super::{
    DEVICE_TO_DEVICE, DEVICE_TO_HOST, HOST_TO_DEVICE, Handle, Hip, NONE, STREAM_NON_BLOCKING,
};
use crate::sweep::{
    Allocating, Call, Caller, KERNEL, LIVE_BUFFERS, ROWS, SETTER, VARIABLE, WORKGROUP,
};

const DMA_BUF_FILE: c_int = 1;
const ATTACH_GLOBAL: u32 = 1;
const MULTIPROCESSOR_COUNT: c_int = 63;

pub struct HipCaller<'a> {
    hip: &'a Hip,
    call: Call,
    bytes: usize,
    stream: Handle,
    buffer: Handle,
    /// The other end of a copy between buffers. At most one is not null.
    pinned: Handle,
    other: Handle,
    events: [Handle; 2],
    mapping: Option<HipMapping<'a>>,
    module: Handle,
    kernel: Handle,
    graph: Option<Chain<'a>>,
}

impl Hip {
    pub fn offers(&self, call: Call) -> bool {
        call != Call::DmaBuf || self.functions_of_7.is_some()
    }

    fn allocate_on_peer(&self, bytes: usize) -> Result<Handle> {
        let mut count = 0;
        // SAFETY: these calls have no conditions.
        unsafe {
            call!(self, hipGetDeviceCount(&mut count));
            // It fails if an earlier size has enabled it.
            (self.functions.hipDeviceEnablePeerAccess)(count - 1, 0);
            call!(self, hipSetDevice(count - 1));
            let memory = make!(self, hipMalloc(bytes));
            self.enter().map(|()| memory)
        }
    }

    pub fn caller(&self, call: Call, bytes: usize) -> Result<HipCaller<'_>> {
        let is_pinned = call.is_with_pinned();
        // SAFETY: these calls have no conditions.
        let caller = unsafe {
            HipCaller {
                hip: self,
                call,
                bytes,
                stream: make!(self, hipStreamCreateWithFlags(STREAM_NON_BLOCKING)),
                buffer: match call {
                    Call::Prefetch => make!(self, hipMallocManaged(bytes, ATTACH_GLOBAL)),
                    _ => make!(self, hipMalloc(bytes)),
                },
                pinned: if is_pinned { make!(self, hipHostMalloc(bytes, 0)) } else { NONE },
                other: match call {
                    Call::CopyFromPeer => self.allocate_on_peer(bytes)?,
                    _ if call.is_within_gpu() || call.is_on_raw() => make!(self, hipMalloc(bytes)),
                    _ => NONE,
                },
                events: [make!(self, hipEventCreate()), make!(self, hipEventCreate())],
                mapping: call.is_on_mapping().then(|| HipMapping::new(self, bytes)).transpose()?,
                module: NONE,
                kernel: NONE,
                graph: None,
            }
        };
        // SAFETY: the handles are the caller's.
        unsafe {
            call!(self, hipEventRecord(caller.events[0], caller.stream));
            call!(self, hipEventSynchronize(caller.events[0]));
        }
        Ok(caller)
    }
}

extern "C" fn do_nothing(_: Handle) {}

impl Caller for HipCaller<'_> {
    unsafe fn load(&mut self, object: &Path) -> Result<()> {
        let object = CString::new(object.as_os_str().as_bytes())?;
        // SAFETY: the caller's promise, and the strings are C's.
        unsafe {
            self.module = make!(self.hip, hipModuleLoad(object.as_ptr()));
            self.kernel = make!(self.hip, hipModuleGetFunction(self.module, KERNEL.as_ptr()));
            if self.call == Call::Update {
                let setter = make!(self.hip, hipModuleGetFunction(self.module, SETTER.as_ptr()));
                self.graph = Some(Chain::new(self.hip, setter, self.bytes)?);
            }
        }
        Ok(())
    }

    fn call(&mut self, count: u32, heap: &mut [u8]) -> Result<()> {
        let Self { hip, call, bytes, stream, buffer, pinned, other, events: [start, end], .. } =
            *self;
        let (module, kernel) = (self.module, self.kernel);
        let mapping = || self.mapping.as_ref().context("the call has no mapping");
        let heap = heap[..bytes].as_mut_ptr().cast();
        for turn in 0..count {
            // SAFETY: the handles are this side's, and each end has `bytes`. HIP has finished with
            // pageable memory when a copy returns.
            unsafe {
                match call {
                    Call::Upload => {
                        call!(hip, hipMemcpyWithStream(buffer, heap, bytes, HOST_TO_DEVICE, stream))
                    }
                    Call::Download => {
                        call!(hip, hipMemcpyWithStream(heap, buffer, bytes, DEVICE_TO_HOST, stream))
                    }
                    Call::Write => {
                        call!(hip, hipMemcpyAsync(buffer, heap, bytes, HOST_TO_DEVICE, stream))
                    }
                    Call::FromPinned => {
                        call!(hip, hipMemcpyAsync(buffer, pinned, bytes, HOST_TO_DEVICE, stream))
                    }
                    Call::ToPinned => {
                        call!(hip, hipMemcpyAsync(pinned, buffer, bytes, DEVICE_TO_HOST, stream))
                    }
                    Call::Feed => {
                        call!(hip, hipMemcpyAsync(buffer, pinned, bytes, HOST_TO_DEVICE, stream));
                        call!(hip, hipMemsetAsync(buffer, 1, bytes, stream));
                    }
                    Call::Fetch | Call::FetchToHeap => {
                        let to = if call == Call::Fetch { pinned } else { heap };
                        call!(hip, hipMemsetAsync(buffer, 1, bytes, stream));
                        call!(hip, hipMemcpyAsync(to, buffer, bytes, DEVICE_TO_HOST, stream));
                        call!(hip, hipStreamSynchronize(stream));
                    }
                    Call::Copy | Call::CopyRaw | Call::CopyFromPeer => {
                        call!(hip, hipMemcpyAsync(buffer, other, bytes, DEVICE_TO_DEVICE, stream))
                    }
                    Call::Fill => call!(hip, hipMemsetAsync(buffer, 1, bytes, stream)),
                    Call::Pin => {
                        call!(hip, hipHostRegister(heap, bytes, 0));
                        call!(hip, hipHostUnregister(heap));
                    }
                    Call::Export => call!(hip, hipIpcGetMemHandle(&mut [0; 64], buffer)),
                    Call::Callback => call!(hip, hipLaunchHostFunc(stream, do_nothing, NONE)),
                    Call::FillAndCallback => {
                        call!(hip, hipMemsetAsync(buffer, 1, bytes, stream));
                        call!(hip, hipLaunchHostFunc(stream, do_nothing, NONE));
                    }
                    Call::Elapsed => {
                        call!(hip, hipEventRecord(start, stream));
                        call!(hip, hipMemsetAsync(buffer, 1, bytes, stream));
                        call!(hip, hipEventRecord(end, stream));
                        call!(hip, hipEventSynchronize(end));
                        call!(hip, hipEventElapsedTime(&mut 0.0, start, end));
                    }
                    Call::NewStream => {
                        let new = make!(hip, hipStreamCreateWithFlags(STREAM_NON_BLOCKING));
                        call!(hip, hipMemsetAsync(buffer, 1, bytes, new));
                        call!(hip, hipStreamSynchronize(new));
                        call!(hip, hipStreamDestroy(new));
                    }
                    Call::DmaBuf => {
                        let newer = hip.functions_of_7.as_ref().context("this HIP is too old")?;
                        let (export, mut file) = (newer.hipMemGetHandleForAddressRange, -1);
                        let status = export(&mut file, buffer, bytes, DMA_BUF_FILE, 0);
                        ensure!(status == 0, "the export gave error {status}");
                        drop(OwnedFd::from_raw_fd(file));
                    }
                    Call::Reserve => call!(hip, hipMemAddressFree(hip.reserve(bytes)?, bytes)),
                    Call::Physical => call!(hip, hipMemRelease(hip.physical(bytes)?)),
                    Call::Grant => {
                        mapping()?.grant(READ_ONLY)?;
                        mapping()?.grant(READ_WRITE)?;
                    }
                    Call::Remap => mapping()?.remap()?,
                    Call::CopyRect => {
                        let (pitch, kind) = (bytes / ROWS, DEVICE_TO_DEVICE);
                        call!(
                            hip,
                            hipMemcpy2DAsync(
                                buffer,
                                pitch,
                                other,
                                pitch,
                                pitch / 2,
                                ROWS,
                                kind,
                                stream
                            )
                        );
                    }
                    Call::AllocateRaw => call!(hip, hipFree(make!(hip, hipMalloc(bytes)))),
                    Call::AllocatePinned => {
                        call!(hip, hipHostFree(make!(hip, hipHostMalloc(bytes, 0))))
                    }
                    Call::AllocateSvm => {
                        call!(hip, hipFree(make!(hip, hipMallocManaged(bytes, ATTACH_GLOBAL))))
                    }
                    Call::Prefetch => {
                        call!(hip, hipMemPrefetchAsync(buffer, bytes, hip.device, stream));
                        call!(hip, hipStreamSynchronize(stream));
                    }
                    Call::Poll => call!(hip, hipEventQuery(start)),
                    Call::IdleWait => call!(hip, hipStreamSynchronize(stream)),
                    Call::GpuWait => {
                        call!(hip, hipMemsetAsync(buffer, 1, bytes, stream));
                        call!(hip, hipDeviceSynchronize());
                    }
                    Call::PointerInfo => call!(hip, hipPointerGetAttributes(&mut [0; 8], buffer)),
                    Call::FreeMemory => call!(hip, hipMemGetInfo(&mut 0, &mut 0)),
                    Call::Attribute => {
                        call!(hip, hipDeviceGetAttribute(&mut 0, MULTIPROCESSOR_COUNT, hip.device))
                    }
                    Call::FindKernel => {
                        _ = make!(hip, hipModuleGetFunction(module, KERNEL.as_ptr()))
                    }
                    Call::FindVariable => {
                        _ = make!(hip, hipModuleGetGlobal(&mut 0, module, VARIABLE.as_ptr()))
                    }
                    Call::Occupancy => {
                        let size = WORKGROUP as c_int;
                        call!(
                            hip,
                            hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(
                                &mut 0, kernel, size, 0
                            )
                        );
                    }
                    Call::SuggestWorkgroup => {
                        call!(
                            hip,
                            hipModuleOccupancyMaxPotentialBlockSize(&mut 0, &mut 0, kernel, 0, 0)
                        )
                    }
                    Call::Update => self
                        .graph
                        .as_ref()
                        .context("no module is loaded")?
                        .launch_with(turn, stream)?,
                    Call::Cooperative | Call::CooperativeAndWait => {
                        let (size, none) = (WORKGROUP as u32, ptr::null());
                        call!(
                            hip,
                            hipModuleLaunchCooperativeKernel(
                                kernel, 1, 1, 1, size, 1, 1, 0, stream, none
                            )
                        );
                        if call == Call::CooperativeAndWait {
                            call!(hip, hipStreamSynchronize(stream));
                        }
                    }
                    Call::Print => {
                        let size = bytes.min(WORKGROUP) as u32;
                        let (groups, none) = (bytes as u32 / size, ptr::null());
                        call!(
                            hip,
                            hipModuleLaunchKernel(
                                kernel, groups, 1, 1, size, 1, 1, 0, stream, none, NONE
                            )
                        );
                        call!(hip, hipStreamSynchronize(stream));
                    }
                }
            }
        }
        Ok(())
    }

    fn wait(&mut self) -> Result<()> {
        // SAFETY: the stream is this side's.
        unsafe { call!(self.hip, hipStreamSynchronize(self.stream)) };
        Ok(())
    }
}

impl Drop for HipCaller<'_> {
    fn drop(&mut self) {
        let hip = &self.hip.functions;
        // SAFETY: the handles are this side's or null, and a free waits for the device.
        unsafe {
            (hip.hipFree)(self.buffer);
            (hip.hipFree)(self.other);
            (hip.hipHostFree)(self.pinned);
            self.events.into_iter().for_each(|event| _ = (hip.hipEventDestroy)(event));
            (hip.hipStreamDestroy)(self.stream);
        }
    }
}

impl Allocating for Hip {
    fn churn(&self, sizes: &[usize]) -> Result<()> {
        self.enter()?;
        let mut live = [NONE; LIVE_BUFFERS];
        // SAFETY: each pointer is null, or is freed once.
        unsafe {
            for (index, &size) in sizes.iter().enumerate() {
                let new = make!(self, hipMalloc(size));
                call!(self, hipFree(std::mem::replace(&mut live[index % LIVE_BUFFERS], new)));
            }
            for buffer in live {
                call!(self, hipFree(buffer));
            }
        }
        Ok(())
    }
}
