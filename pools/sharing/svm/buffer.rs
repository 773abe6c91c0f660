//! Buffers in shared pages.

use std::ptr::NonNull;
use std::sync::{Arc, Mutex};

use bytemuck::Pod;
use memmap2::{MmapMut, MmapRaw};

use super::{Advice, PAGE, SvmAccess, SvmAttributes, SvmRange, require};
use crate::Result;
use crate::agents::Agent;
use crate::hsa::{Status, lock, process};
use crate::pools::allocator::size_of_array;
use crate::pools::block::{Backing, Foreign};
use crate::pools::pointer::{bad_pointer, require_aligned};
use crate::pools::{Allocator, Block, Buffer, Elements, Grain, shortage};
use crate::sync::{Access, Completion, Visibility, WorkSet};

/// Pages that hold one buffer. The driver forgets their attributes when they are unmapped.
struct Pages {
    range: SvmRange,
    /// The GPUs that have access. A second grant would undo advice about a GPU's access.
    granted: Mutex<Vec<Agent>>,
    /// `None` if the pages are borrowed.
    _map: Option<MmapRaw>,
}

impl Foreign for Pages {
    fn grant(&self, gpus: &[Agent]) -> Result<()> {
        let mut granted = lock(&self.granted);
        for gpu in gpus {
            if !granted.contains(gpu) {
                self.range.set_access(gpu, SvmAccess::MIGRATING)?;
                granted.push(gpu.clone());
            }
        }
        Ok(())
    }

    fn revoke(&mut self, _gpus: &[Agent], peer: &Agent) -> Result<()> {
        self.range.set_access(peer, SvmAccess::NONE)?;
        lock(&self.granted).retain(|gpu| gpu != peer);
        Ok(())
    }
}

impl Allocator {
    /// A buffer of `len` zeros in shared virtual memory: host pages that can migrate to this
    /// allocator's GPUs. It works with XNACK (retry after a GPU page fault) on or off.
    ///
    /// It is host-visible and fine-grained, whatever the placement, and has whole pages to itself.
    #[doc(alias = "hipMallocManaged")]
    pub fn svm_zeros<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        let instance = self.agent().instance();
        require(instance)?;
        let (bytes, pool) = (size_of_array::<T>(len)?, self.host_pool()?);
        let size = bytes.max(1).next_multiple_of(PAGE) + align_of::<T>().saturating_sub(PAGE);
        let map = MmapRaw::from(shortage::retry(pool, Some(self.wait()), || {
            MmapMut::map_anon(size)
                .map_err(|_| shortage::explain(pool, bytes, size, Status::OUT_OF_RESOURCES))
        })?);
        let start = map.as_mut_ptr().map_addr(|base| base.next_multiple_of(align_of::<T>()));
        let start = NonNull::new(start).expect("an address inside a mapping is not null");
        // SAFETY: `map` keeps these aligned zeros and the pages of `range`, which is used only to
        // give access.
        unsafe {
            let range = SvmRange::unchecked(instance, map.as_ptr(), size);
            self.svm_buffer(range, Some(map), start.cast(), len)
        }
    }

    /// Gives this allocator's GPUs access to the pages of `len` elements that the caller owns, and
    /// makes a buffer of them as [`svm_zeros`](Self::svm_zeros) does. Dropping it frees nothing.
    ///
    /// # Safety
    ///
    /// The elements are initialised. They stay allocated and writable, and nothing else uses them,
    /// until the buffer is gone and its work has finished. Their pages are as [`SvmRange::new`]
    /// requires, and only this buffer changes their grain or takes access away meanwhile.
    pub unsafe fn borrow_svm<T: Pod>(&self, pointer: *mut T, len: usize) -> Result<Buffer<T>> {
        let bytes = size_of_array::<T>(len)?;
        if bytes == 0 {
            return self.svm_zeros(len);
        }
        let start = require_aligned(pointer)?;
        // SAFETY: the caller's promise.
        unsafe {
            let range = SvmRange::new(self.agent().instance(), pointer.cast(), bytes)?;
            range.set_read_only(false)?;
            range.set_grain(Grain::Fine)?;
            self.svm_buffer(range, None, start, len)
        }
    }

    /// # Safety
    ///
    /// `range` is fine-grained, and has `len` values at `start` that `map` or the caller keeps.
    unsafe fn svm_buffer<T>(
        &self,
        range: SvmRange,
        map: Option<MmapRaw>,
        start: NonNull<T>,
        len: usize,
    ) -> Result<Buffer<T>> {
        let visibility = if map.is_some() { Visibility::Owned } else { Visibility::Borrowed };
        let pages = Box::new(Pages { range, granted: Mutex::default(), _map: map });
        pages.grant(self.gpus())?;
        let site = self.site_on_host(Grain::Fine)?.into();
        let bytes = len * size_of::<T>();
        let block = Block::new(start.cast(), bytes, site, Backing::Foreign(pages), visibility);
        // SAFETY: the block is those values, and the GPUs reach them.
        Ok(unsafe { Buffer::from_block(block, self, len) })
    }
}

/// These are for a buffer in [shared virtual memory](Allocator::svm_zeros). They act on each page
/// that holds any of the elements.
impl<T> Elements<T> {
    /// Tells the driver how the elements will be used.
    #[doc(alias = "hsa_amd_svm_attributes_set")]
    pub fn advise(&self, advice: Advice<'_>) -> Result<()> {
        self.svm_range()?.map_or(Ok(()), |range| range.advise(advice))
    }

    /// The attributes of the elements' pages. It fails if there are no elements.
    pub fn svm_attributes(&self) -> Result<SvmAttributes> {
        let is_empty = || bad_pointer(self.as_ptr().cast(), "has no elements to ask about");
        self.svm_range()?.ok_or_else(is_empty)?.attributes()
    }

    /// Starts to move the elements to a GPU or a CPU. Like a copy to the buffer, it comes after
    /// earlier work on it and before later work.
    #[doc(alias = "hsa_amd_svm_prefetch_async", alias = "hipMemPrefetchAsync")]
    pub fn prefetch(&mut self, to: &Agent) -> Result<Completion> {
        process::check()?;
        let Some(range) = self.svm_range()? else { return Ok(Completion::finished()) };
        let usage = &self.block().usage;
        let earlier = usage.conflicts(Access::Write);
        let completion = range.prefetch(to, &earlier)?;
        usage.record_job(&completion, Access::Write, &WorkSet::from_iter(earlier));
        Ok(completion)
    }

    /// `None` if there are no bytes.
    fn svm_range(&self) -> Result<Option<SvmRange>> {
        self.pages()?;
        let (instance, start) = (self.allocator().agent().instance(), self.as_ptr().cast());
        // SAFETY: the callers only ask, advise, or record their prefetch, which keeps the pages.
        Ok((self.size() > 0).then(|| unsafe { SvmRange::unchecked(instance, start, self.size()) }))
    }

    fn pages(&self) -> Result<&Pages> {
        let block = self.block();
        block.keeper().ok_or_else(|| block.is_not("a buffer in shared virtual memory"))
    }
}

impl<T> Buffer<T> {
    /// Waits for all work on a buffer from [`Allocator::svm_zeros`], and makes it coarse-grained or
    /// fine-grained. Kernels are faster on coarse-grained memory, and
    /// [atomics](Elements::atomics) need fine-grained.
    pub fn set_svm_grain(&mut self, grain: Grain) -> Result<()> {
        let range = self.pages()?.range.clone();
        self.require_unheld()?;
        self.hand_over()?;
        range.set_grain(grain)?;
        Arc::make_mut(&mut self.block_mut().site).grain = grain;
        Ok(())
    }
}
