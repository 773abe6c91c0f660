//! The buffer into which a kernel prints when it does not call the host.
//!
//! It starts with the count of bytes used and the capacity, and then has the records. A work-item
//! raises the count, unless it would come within 8 bytes of the capacity, and then writes its
//! record. A work-item that finds no room leaves no trace.

use std::slice;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use super::caller::ServiceContext;
use super::needs::has_link_atomics;
use super::printer::Printer;
use crate::Result;
use crate::agents::Agent;
use crate::dispatch::HostCallError;
use crate::dispatch::printf::Formats;
use crate::pools::{Allocation, Grain, Pool};

const HEAD: usize = 8;

pub(super) struct Records {
    memory: Allocation,
    /// The bytes for records.
    size: usize,
}

impl Records {
    /// `size` is one of `HostCalls::PRINTF_BUFFER_SIZES`.
    pub(super) fn new(gpu: &Agent, size: usize) -> Result<Self> {
        // No cache delays writes to fine-grained memory, so a trap loses no record. Without link
        // atomics, though, the count works only in the GPU's cache, which needs coarse grain.
        let grain = if has_link_atomics(gpu)? { Grain::Fine } else { Grain::Coarse };
        let bytes = (2 * HEAD + size).next_multiple_of(4);
        let this =
            Self { memory: Allocation::for_gpu(&Pool::on_host(gpu, grain)?, bytes, gpu)?, size };
        // SAFETY: the memory is new, and mapped for the CPU.
        unsafe { this.memory.as_ptr().write_bytes(0, bytes) };
        this.take();
        Ok(this)
    }

    pub(super) fn size(&self) -> usize {
        self.size
    }

    pub(super) fn address(&self) -> u64 {
        self.memory.as_ptr().expose_provenance() as u64
    }

    /// Prints what a launch has left, and makes the buffer ready for the next.
    pub(super) fn drain(&self, formats: &Formats, context: &ServiceContext) {
        let ((used, records), bytes, mut count) = (self.take(), self.size, 0);
        if used > bytes {
            return context.report(HostCallError::PrintfBufferOverrun { used, bytes });
        }
        let mut printer = Printer::new(context);
        formats.read_records(&records, |message| {
            count += 1;
            printer.print(message);
        });
        printer.flush();
        // If a record of the average size would not fit, some record was probably dropped.
        if used.checked_div(count).is_some_and(|usual| usual > bytes - used) {
            context.report(HostCallError::PrintfBufferFull { bytes });
        }
    }

    /// Returns the count of bytes used, and those bytes up to the capacity. It zeroes the bytes,
    /// so that an old record cannot pass for one that a later kernel was stopped from writing.
    fn take(&self) -> (usize, Vec<u8>) {
        let Self { memory, size } = self;
        // SAFETY: the memory is aligned, mapped for the CPU, and only ever used as atomics.
        let words: &[AtomicU32] =
            unsafe { slice::from_raw_parts(memory.as_ptr().cast(), memory.size() / 4) };
        let used = words[0].swap(0, Relaxed) as usize;
        words[1].store((HEAD + size) as u32, Relaxed);
        let len = used.min(*size);
        let mut bytes = Vec::with_capacity(len.next_multiple_of(4));
        for word in &words[HEAD / 4..][..len.div_ceil(4)] {
            bytes.extend(word.load(Relaxed).to_le_bytes());
            word.store(0, Relaxed);
        }
        bytes.truncate(len);
        (used, bytes)
    }
}
