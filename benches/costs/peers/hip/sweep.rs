//! The sweep's calls through HIP.

use std::ffi::{CString, c_int};
use std::os::fd::{FromRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr;

use anyhow::{Context, Result, ensure};

use super::mapping::{HipMapping, READ_ONLY, READ_WRITE};
use super::{
    DEVICE_TO_DEVICE, DEVICE_TO_HOST, HOST_TO_DEVICE, Handle, Hip, NONE, STREAM_NON_BLOCKING,
};
use crate::sweep::{Allocating, Call, Caller, LIVE_BUFFERS, PRINTER, PRINTER_WORKGROUP};

const DMA_BUF_FILE: c_int = 1;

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
    printer: Handle,
}

impl Hip {
    pub fn offers(&self, call: Call) -> bool {
        call != Call::DmaBuf || self.functions_of_7.is_some()
    }

    pub fn caller(&self, call: Call, bytes: usize) -> Result<HipCaller<'_>> {
        let is_pinned = call.is_with_pinned();
        // SAFETY: these calls have no conditions.
        Ok(unsafe {
            HipCaller {
                hip: self,
                call,
                bytes,
                stream: make!(self, hipStreamCreateWithFlags(STREAM_NON_BLOCKING)),
                buffer: make!(self, hipMalloc(bytes)),
                pinned: if is_pinned { make!(self, hipHostMalloc(bytes, 0)) } else { NONE },
                other: if call == Call::Copy { make!(self, hipMalloc(bytes)) } else { NONE },
                events: [make!(self, hipEventCreate()), make!(self, hipEventCreate())],
                mapping: call.is_on_mapping().then(|| HipMapping::new(self, bytes)).transpose()?,
                printer: NONE,
            }
        })
    }
}

extern "C" fn do_nothing(_: Handle) {}

impl Caller for HipCaller<'_> {
    unsafe fn load_printer(&mut self, object: &Path) -> Result<()> {
        let object = CString::new(object.as_os_str().as_bytes())?;
        // SAFETY: the caller's promise, and the strings are C's.
        unsafe {
            let module = make!(self.hip, hipModuleLoad(object.as_ptr()));
            self.printer = make!(self.hip, hipModuleGetFunction(module, PRINTER.as_ptr()));
        }
        Ok(())
    }

    fn call(&mut self, count: u32, heap: &mut [u8]) -> Result<()> {
        let Self { hip, call, bytes, stream, buffer, pinned, other, events: [start, end], .. } =
            *self;
        let mapping = || self.mapping.as_ref().context("the call has no mapping");
        let heap = heap[..bytes].as_mut_ptr().cast();
        for _ in 0..count {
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
                    Call::Copy => {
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
                    Call::Print => {
                        let (kernel, size) = (self.printer, bytes.min(PRINTER_WORKGROUP) as u32);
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
