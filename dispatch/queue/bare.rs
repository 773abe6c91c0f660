//! Allocations, copies and fills on bare pointers, in a queue's order. They are HIP's contract:
//! nothing but that order protects the memory.

use std::ptr::NonNull;
use std::slice;
use std::sync::Arc;

use super::Queue;
use super::channel::Locked;
use crate::Result;
use crate::agents::PerAgent;
use crate::dispatch::copy::{self, Blits};
use crate::dispatch::submit::{Sealed, not_fillable};
use crate::hsa::{Wait, process};
use crate::pools::copy::{Pace, Plan, pageable};
use crate::pools::{Allocator, Buffer, Elements, Origin, RawAllocation};
use crate::sync::{Doorbell, Job, Obstacle, Usage};

/// The buffers that stand for the ends of a queue's copies.
pub(super) struct BareEnds {
    /// All queues of the GPU share it, and so their staging.
    allocator: Arc<Allocator>,
    to: Option<Buffer<u8>>,
    from: Option<Buffer<u8>>,
}

/// When a copy reads ordinary host memory.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reading {
    InTheCall,
    InItsTurn,
}

impl Allocator {
    /// Like [`allocate_raw`](Self::allocate_raw), in the order of `queue`: it may return memory
    /// that was [freed](Queue::free_raw) on the queue and that earlier work there still uses. Work
    /// elsewhere may use the memory only after the queue's work so far.
    #[doc(alias = "hipMallocAsync", alias = "hipMallocFromPoolAsync")]
    pub fn allocate_raw_on(&self, queue: &mut Queue, bytes: usize) -> Result<NonNull<u8>> {
        let allocation = self.uninit_on::<u8>(queue, bytes.max(1))?;
        let usage = &allocation.block().usage;
        if !usage.is_unused() {
            // The memory may be another stream's on this hardware queue, which must now come first.
            queue.channel.submit(&mut queue.submitter, true, |locked| use_memory(locked, usage))?;
        }
        Ok(allocation.into_raw())
    }
}

fn use_memory(locked: &mut Locked, usage: &Usage) -> Result<(), Obstacle> {
    locked.producer.make_room(1)?;
    locked.producer.record_blind_write(usage);
    // No launch lists the memory, so its next user must not overlap the last.
    locked.queue.overlap.end_group();
    Ok(())
}

impl Queue {
    /// Frees memory from [`Allocator::allocate_raw`] once this queue's work so far has finished.
    /// This does not wait. During a [capture](Self::begin_capture), the recording keeps the memory.
    ///
    /// # Safety
    ///
    /// Nothing uses the memory any more, except this queue's work so far and the work that it waits
    /// for.
    #[doc(alias = "hipFreeAsync")]
    pub unsafe fn free_raw(&mut self, pointer: NonNull<u8>) -> Result<()> {
        let allocation = RawAllocation::take(pointer)?;
        self.keep_for_work_so_far(&allocation);
        if let Some(recording) = &mut self.capture {
            recording.keep(allocation);
        }
        Ok(())
    }

    pub(super) fn keep_for_work_so_far(&mut self, allocation: &RawAllocation) {
        let (Self { channel, submitter, .. }, usage) = (self, &allocation.block().usage);
        let in_epoch = |locked: &mut Locked| use_memory(locked, usage);
        if !submitter.is_in_open_epoch(&channel.timeline)
            || channel.try_submit(submitter, false, in_epoch).is_err()
        {
            allocation.keep_for(&[submitter.work_so_far(&channel.timeline)]);
        }
    }

    #[inline]
    fn with_bare_ends(
        &mut self,
        work: impl FnOnce(&mut Self, &mut BareEnds) -> Result<()>,
    ) -> Result<()> {
        static ALLOCATORS: PerAgent<Allocator> = PerAgent::new();
        process::check()?;
        let mut ends = match self.bare_ends.take() {
            Some(ends) => ends,
            None => {
                let allocator =
                    ALLOCATORS.get_or_make(self.agent(), || Allocator::new(self.agent()))?;
                Box::new(BareEnds { allocator, to: None, from: None })
            }
        };
        let outcome = work(self, &mut ends);
        self.bare_ends = Some(ends);
        outcome
    }

    /// # Safety
    ///
    /// As for [`fill_raw`](crate::Submit::fill_raw). `bytes` is not 0.
    pub(super) unsafe fn submit_bare_fill(
        &mut self,
        to: *mut u8,
        bytes: usize,
        pattern: &[u8],
        doorbell: Doorbell,
    ) -> Result<()> {
        if let Some(recording) = &mut self.capture {
            // SAFETY: the caller's promise.
            return unsafe { recording.fill_bare(to, bytes, pattern) };
        }
        self.with_bare_ends(|queue, ends| {
            // SAFETY: the caller's promise.
            let found = unsafe { ends.allocator.bare(to, bytes, &mut ends.to) }?;
            let to = ends.to.insert(found.ok_or_else(|| not_fillable(to))?);
            queue.submit_fill(to, pattern, doorbell)
        })
    }

    /// # Safety
    ///
    /// As for [`copy_raw`](crate::Submit::copy_raw). `plan` is not empty.
    pub(super) unsafe fn submit_bare_copy(
        &mut self,
        (to, from): (*mut u8, *const u8),
        plan: Plan,
        reading: Reading,
        doorbell: Doorbell,
    ) -> Result<()> {
        if let Some(recording) = &mut self.capture {
            // SAFETY: the caller's promise.
            return unsafe { recording.copy_bare(to, from, plan) };
        }
        // SAFETY: the caller's promise.
        self.with_bare_ends(|queue, ends| unsafe {
            let BareEnds { allocator, to: spare_to, from: spare_from } = ends;
            let target =
                allocator.bare(to, plan.end(plan.to), spare_to)?.map(|it| spare_to.insert(it));
            let source = allocator.bare(from, plan.end(plan.from), spare_from)?;
            match (target, source) {
                (Some(to), Some(from)) => {
                    queue.submit_copy(to, Origin::Buffer(spare_from.insert(from)), plan, doorbell)
                }
                (Some(to), None) => queue.upload_pageable(to, from, plan, reading, doorbell),
                (None, Some(from)) => {
                    queue.download_pageable(to, from, plan).map(|spare| *spare_from = spare)
                }
                (None, None) => {
                    let (mut between, inward, outward) = queue.staging_for(allocator, plan)?;
                    queue.upload_pageable(&mut between, from, inward, reading, doorbell)?;
                    queue.download_pageable(to, between, outward).map(drop)
                }
            }
        })
    }

    fn staging_for(&self, allocator: &Allocator, plan: Plan) -> Result<(Buffer<u8>, Plan, Plan)> {
        let pace = Pace::at_once(self.submitter.timeout.into());
        pageable::room_for(allocator, plan, (self.agent(), pace))
    }

    /// # Safety
    ///
    /// As for [`submit_bare_copy`](Self::submit_bare_copy). `from` is ordinary host memory.
    unsafe fn upload_pageable(
        &mut self,
        to: &mut Elements<u8>,
        from: *const u8,
        plan: Plan,
        reading: Reading,
        doorbell: Doorbell,
    ) -> Result<()> {
        let (bytes, timeout) = (plan.end(plan.from), self.submitter.timeout);
        if reading == Reading::InItsTurn || pageable::is_awaiting_download(from, bytes) {
            let (gpu, after) = (self.agent().clone(), &self.completion());
            let pace = Pace { after, ..Pace::at_once(timeout.into()) };
            let copy = |to: &mut _, chunk: &_, plan, filled: &_| {
                self.submitter.add_host_copy(filled);
                self.submit_copy(to, Origin::Buffer(chunk), plan, doorbell)
            };
            // SAFETY: the caller's promise.
            return unsafe { pageable::upload(to, from, plan, (&gpu, pace), copy) };
        }
        // A slice over a box would claim the bytes between its rows too.
        if !plan.is_linear() {
            let (mut snapshot, inward, outward) = self.staging_for(to.allocator(), plan)?;
            // SAFETY: the caller's promise.
            unsafe { pageable::take_snapshot(&mut snapshot, from, inward) }?;
            return self.submit_copy(to, Origin::Buffer(&snapshot), outward, doorbell);
        }
        // SAFETY: the caller's promise.
        let source = unsafe { slice::from_raw_parts(from.add(plan.from.offset), plan.width) };
        let plan = Plan::shifted(plan.to.offset, 0, plan.width);
        self.submit_copy(to, Origin::Heap(source), plan, doorbell)
    }

    /// Gives `from` back, unless the copy keeps it.
    ///
    /// A small copy is staged at once, right behind the earlier launches. A large one is an ordinary
    /// blocking download, which the stream's waiter or a thread of the library's makes in its turn.
    ///
    /// # Safety
    ///
    /// As for [`submit_bare_copy`](Self::submit_bare_copy). `to` is ordinary host memory.
    unsafe fn download_pageable(
        &mut self,
        to: *mut u8,
        from: Buffer<u8>,
        plan: Plan,
    ) -> Result<Option<Buffer<u8>>> {
        let (work, spare) = if Blits::suit_behind_launch(plan) {
            let (mut room, inward, outward) = self.staging_for(from.allocator(), plan)?;
            self.submit_copy(&mut room, Origin::Buffer(&from), inward, Doorbell::Now)?;
            let filled = (self.agent(), self.completion());
            // SAFETY: the caller's promise.
            (unsafe { pageable::empty_room(to, &room, outward, filled) }?, Some(from))
        } else {
            let trace = from.allocator().agent().activity().trace();
            let address = NonNull::new(to).expect("`bare` refuses null").expose_provenance();
            let download = move || {
                let to = NonNull::with_exposed_provenance(address);
                // SAFETY: the caller's promise.
                unsafe { copy::download(to, &from, plan, Wait::sleeping()) }
            };
            let work = Job::long_copy_on_host(self.agent(), &self.completion(), download)?;
            trace.inspect(|trace| trace.expect_copy(work.end()));
            (work, None)
        };
        pageable::note_download(to, plan, &work);
        self.submitter.add_host_copy(&work);
        self.submitter.end_with(work);
        Ok(spare)
    }
}
