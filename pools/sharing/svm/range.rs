//! ROCr's calls on a range of pages.

use std::ptr;

use hsa_sys::*;

use super::attributes::{flag, pair};
use super::{Advice, PAGE, SvmAccess, SvmAttributes, require};
use crate::agents::Agent;
use crate::hsa::platform::is_mapped;
use crate::hsa::{Instance, Signal, call, format_as, process};
use crate::pools::pointer::bad_pointer;
use crate::pools::{Grain, PointerInfo, PointerKind};
use crate::sync::{Completion, Job, Prerequisites};
use crate::{Error, Result, sync};

/// Host pages that the caller owns, such as a `Vec`'s, used as shared virtual memory. Nothing
/// tracks their use, and dropping the range leaves their settings as they are.
///
/// [`Allocator::svm_zeros`](crate::Allocator::svm_zeros) is the safe form.
#[derive(Debug, Clone)]
pub struct SvmRange {
    instance: Instance,
    start: usize,
    size: usize,
}

impl SvmRange {
    /// The pages that hold `bytes` at `pointer`. They must not be memory that ROCr allocated.
    ///
    /// # Safety
    ///
    /// The pages stay mapped while this is used, and until its prefetches have finished. Each
    /// setting must suit everything in those pages, for as long as it holds: no GPU uses a page
    /// that it has lost access to or writes a read-only page, and nothing relies on a finer grain
    /// than the page has.
    pub unsafe fn new(instance: &Instance, pointer: *const u8, bytes: usize) -> Result<Self> {
        require(instance)?;
        let address = pointer.expose_provenance();
        let refuse = |reason: String| Err(bad_pointer(pointer, reason));
        let end = address.checked_add(bytes).and_then(|end| end.checked_next_multiple_of(PAGE));
        let start = address - address % PAGE;
        // ROCr can abort on a range that the driver refuses, so both causes are ruled out here.
        if bytes == 0 || !end.is_some_and(|end| is_mapped(start, end - start)) {
            return refuse(format!("does not start a range of {bytes} mapped bytes"));
        }
        for byte in [pointer, pointer.wrapping_add(bytes - 1)] {
            if PointerInfo::of(instance, byte)?.is_some_and(|it| it.kind != PointerKind::LOCKED) {
                return refuse("leads to memory of ROCr's, which cannot migrate".into());
            }
        }
        // SAFETY: the caller's promise.
        Ok(unsafe { Self::unchecked(instance, pointer, bytes) })
    }

    /// # Safety
    ///
    /// As for [`new`](Self::new), which would succeed.
    pub(super) unsafe fn unchecked(instance: &Instance, pointer: *const u8, size: usize) -> Self {
        Self { instance: instance.clone(), start: pointer.expose_provenance(), size }
    }

    /// Gives `gpu` access, or takes it away. With XNACK off, no GPU has access at first.
    pub fn set_access(&self, gpu: &Agent, access: SvmAccess) -> Result<()> {
        self.set(access.pair(gpu)?)
    }

    /// Makes a GPU's write a memory fault, or allows it again.
    pub fn set_read_only(&self, is_read_only: bool) -> Result<()> {
        self.set(pair(HSA_AMD_SVM_ATTRIB_READ_ONLY, is_read_only.into()))
    }

    /// Makes the pages fine-grained, as they are at first, or coarse-grained.
    pub fn set_grain(&self, grain: Grain) -> Result<()> {
        let flag = flag(grain).ok_or_else(|| Error::Unsupported {
            feature: "this grain",
            reason: format!("shared virtual memory cannot be {}", grain.adjective()),
        })?;
        self.set(pair(HSA_AMD_SVM_ATTRIB_GLOBAL_FLAG, flag))
    }

    /// Tells the driver how the pages will be used.
    pub fn advise(&self, advice: Advice<'_>) -> Result<()> {
        process::check()?;
        if let Advice::PreferredLocation(Some(agent)) = advice {
            require_location(agent)?;
        }
        self.set(advice.pair()?)
    }

    /// What is set for the pages.
    pub fn attributes(&self) -> Result<SvmAttributes> {
        SvmAttributes::ask(&Agent::all(&self.instance)?, |list| {
            let (start, size, count, list) =
                (self.start(), self.size, list.len(), list.as_mut_ptr());
            // SAFETY: the pages are mapped, and the list has `count` pairs.
            unsafe { call!(self, hsa_amd_svm_attributes_get(start, size, list, count)) }
        })
    }

    /// Starts to move the pages to a GPU or a CPU, after the work in `after`.
    #[doc(alias = "hsa_amd_svm_prefetch_async", alias = "hipMemPrefetchAsync")]
    pub fn prefetch(&self, to: &Agent, after: &[Completion]) -> Result<Completion> {
        process::check()?;
        require_location(to)?;
        sync::release_finished();
        let mut prerequisites = Prerequisites::default();
        after.iter().try_for_each(|work| prerequisites.add(work))?;
        let name = format!("a prefetch to {to}").into();
        let job = Job::start(
            Signal::new(&self.instance, 1)?.into(),
            &to.activity(),
            name,
            prerequisites,
            false,
            |after, done| {
                let done = done.raw();
                let (start, size, count, list) =
                    (self.start(), self.size, after.count(), after.as_ptr());
                // SAFETY: the pages stay mapped until it has finished. The job keeps the signals.
                unsafe {
                    call!(
                        self,
                        hsa_amd_svm_prefetch_async(start, size, to.raw(), count, list, done)
                    )
                }
            },
        )?;
        let completion = job.completion();
        sync::release_after(vec![job.end()], job);
        Ok(completion)
    }

    fn set(&self, mut pair: hsa_amd_svm_attribute_pair_t) -> Result<()> {
        // SAFETY: the pages are mapped, and whoever made the range vouches for the setting.
        unsafe { call!(self, hsa_amd_svm_attributes_set(self.start(), self.size, &mut pair, 1)) }
    }

    fn start(&self) -> *mut std::ffi::c_void {
        ptr::with_exposed_provenance_mut(self.start)
    }

    fn api(&self) -> &'static Api {
        self.instance.api()
    }
}

format_as!(Display for SvmRange, |range| "{} bytes at {:#x}", range.size, range.start);

fn require_location(agent: &Agent) -> Result<()> {
    if agent.is_cpu() { Ok(()) } else { agent.require_gpu() }
}
