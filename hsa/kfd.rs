//! The kernel driver's events, among them its own reports of memory faults and resets.
//!
//! The driver sets every event of the right kind that a process has, so ours take nothing from
//! ROCr's. Numbers and layouts are from `linux/kfd_ioctl.h`.

use std::fs::File;
use std::io::{self, Read, Write};
use std::sync::Arc;
use std::time::Duration;

use hsa_sys::*;

use crate::hsa::platform::{adopt_descriptor, ioctl};

const CREATE_EVENT: u32 = 0xc020_4b08;
const DESTROY_EVENT: u32 = 0x4008_4b09;
const WAIT_EVENTS: u32 = 0xc018_4b0c;
const SMI_EVENTS: u32 = 0xc008_4b1f;

const WAIT_COMPLETE: u32 = 0;
const SMI_MEMORY_FAULTS: u64 = 1;
/// The most that the driver keeps in one stream.
const SMI_CAPACITY: u64 = 8 << 10;

/// `/dev/kfd`. Every descriptor that a process opens leads to the same state in the driver.
#[derive(Clone)]
pub(crate) struct Kfd(Arc<File>);

/// What sets an [`Event`].
#[derive(Clone, Copy)]
pub(crate) enum Trigger {
    /// A reset of any GPU that the process may open, or of one of the process's queues.
    Reset = 3,
    /// A memory fault of this process, once the driver has stopped its queues on that GPU.
    MemoryFault = 8,
}

/// An event that stays set for good. It holds the details of only its latest trigger.
pub(crate) struct Event {
    kfd: Kfd,
    pub(crate) id: u32,
}

/// The details of a memory fault or of a reset. They are zeros if the driver gave none.
#[derive(Clone, Copy, Default)]
#[repr(transparent)]
pub(crate) struct Details([u32; 8]);

pub(crate) struct MemoryFault {
    pub(crate) gpu_id: u32,
    pub(crate) address: u64,
    /// A mask of ROCr's `hsa_amd_memory_fault_reason_t`.
    pub(crate) reasons: u32,
}

/// Older kernels give no details of a reset, which leaves `gpu_id` 0.
pub(crate) struct Reset {
    pub(crate) gpu_id: u32,
    pub(crate) is_for_ecc: bool,
}

/// One GPU's SMI stream, which has a line for each memory fault of any process.
pub(crate) struct FaultLog(File);

#[derive(Default)]
#[repr(C)]
struct CreateEvent {
    page_offset: u64,
    trigger_data: u32,
    kind: u32,
    auto_reset: u32,
    node: u32,
    id: u32,
    slot: u32,
}

#[derive(Default)]
#[repr(C)]
struct EventData {
    details: Details,
    extension: u64,
    id: u32,
    pad: u32,
}

#[repr(C)]
struct WaitEvents {
    events: u64,
    count: u32,
    wait_for_all: u32,
    timeout_ms: u32,
    result: u32,
}

impl Kfd {
    pub(crate) fn open() -> io::Result<Self> {
        Ok(Self(Arc::new(File::options().read(true).write(true).open("/dev/kfd")?)))
    }

    /// The event does not clear itself: the driver would lose a trigger that came just as a wait
    /// timed out.
    pub(crate) fn event(&self, trigger: Trigger) -> io::Result<Event> {
        let mut request = CreateEvent { kind: trigger as u32, ..Default::default() };
        // SAFETY: the request has the driver's layout, and holds no pointer.
        unsafe { ioctl(&self.0, CREATE_EVENT, &mut request) }?;
        Ok(Event { kfd: self.clone(), id: request.id })
    }

    pub(crate) fn fault_log(&self, gpu_id: u32) -> io::Result<FaultLog> {
        let mut request = [gpu_id, 0];
        // SAFETY: the request has the driver's layout, and its second word becomes a descriptor.
        let mut stream = unsafe {
            ioctl(&self.0, SMI_EVENTS, &mut request)?;
            adopt_descriptor(request[1].cast_signed())
        };
        stream.write_all(&SMI_MEMORY_FAULTS.to_ne_bytes())?;
        Ok(FaultLog(stream))
    }

    /// Sleeps until any of the events is set, and returns the details of the first in the list.
    /// Gives `None` if time runs out, and fails if one of the events is dropped.
    pub(crate) fn wait<const N: usize>(
        &self,
        ids: [u32; N],
        timeout: Duration,
    ) -> io::Result<Option<Details>> {
        let mut events = ids.map(|id| EventData { id, ..Default::default() });
        let mut request = WaitEvents {
            events: events.as_mut_ptr().expose_provenance() as u64,
            count: N as u32,
            wait_for_all: 0,
            timeout_ms: timeout.as_millis() as u32,
            result: u32::MAX,
        };
        // SAFETY: the request and its events have the driver's layout, and outlive the call.
        unsafe { ioctl(&self.0, WAIT_EVENTS, &mut request) }?;
        Ok((request.result == WAIT_COMPLETE).then_some(events[0].details))
    }
}

impl Event {
    /// The latest details, if the event is set.
    pub(crate) fn poll(&self) -> io::Result<Option<Details>> {
        self.kfd.wait([self.id], Duration::ZERO)
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: the request has the driver's layout, and holds no pointer.
        let _ = unsafe { ioctl(&self.kfd.0, DESTROY_EVENT, &mut [self.id, 0]) };
    }
}

impl Details {
    /// Reads a `kfd_hsa_memory_exception_data`.
    pub(crate) fn memory_fault(self) -> Option<MemoryFault> {
        let [not_present, read_only, no_execute, imprecise, address @ .., gpu_id, error] = self.0;
        let reasons = [
            (not_present != 0, HSA_AMD_MEMORY_FAULT_PAGE_NOT_PRESENT),
            (read_only != 0, HSA_AMD_MEMORY_FAULT_READ_ONLY),
            (no_execute != 0, HSA_AMD_MEMORY_FAULT_NX),
            (imprecise != 0, HSA_AMD_MEMORY_FAULT_IMPRECISE),
            (error == 1, HSA_AMD_MEMORY_FAULT_SRAMECC),
            (error == 2, HSA_AMD_MEMORY_FAULT_DRAMECC),
            (error == 3, HSA_AMD_MEMORY_FAULT_HANG),
        ];
        let reasons = reasons.iter().filter(|it| it.0).fold(0, |mask, (_, bit)| mask | bit.0);
        (gpu_id != 0).then(|| MemoryFault { gpu_id, address: bytemuck::cast(address), reasons })
    }

    /// Reads a `kfd_hsa_hw_exception_data`.
    pub(crate) fn reset(self) -> Reset {
        let [_type, cause, _is_memory_lost, gpu_id, ..] = self.0;
        Reset { gpu_id, is_for_ecc: cause == 1 }
    }
}

impl FaultLog {
    /// Empties the stream, which never blocks. Returns whether it had any text.
    ///
    /// The text names a thread by its id outside any container, so it cannot say who faulted.
    pub(crate) fn drain(&self) -> bool {
        let mut text = Vec::new();
        let _ = (&self.0).take(SMI_CAPACITY).read_to_end(&mut text);
        !text.is_empty()
    }
}
