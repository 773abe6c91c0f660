//! The sweep's calls through HIP.

use anyhow::{Result, ensure};

use super::{
    DEVICE_TO_DEVICE, DEVICE_TO_HOST, HOST_TO_DEVICE, Handle, Hip, NONE, STREAM_NON_BLOCKING,
};
use crate::sweep::{Allocating, Call, Caller, LIVE_BUFFERS};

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
}

impl Hip {
    pub fn caller(&self, call: Call, bytes: usize) -> Result<HipCaller<'_>> {
        let is_pinned = matches!(call, Call::FromPinned | Call::ToPinned);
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
            }
        })
    }
}

extern "C" fn do_nothing(_: Handle) {}

impl Caller for HipCaller<'_> {
    fn call(&mut self, count: u32, heap: &mut [u8]) -> Result<()> {
        let Self { hip, call, bytes, stream, buffer, pinned, other, events: [start, end] } = *self;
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
