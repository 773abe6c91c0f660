//! One copy as ROCr takes it.

use std::ffi::c_void;

use hsa_sys::{hsa_agent_t, hsa_signal_t};

use super::Plan;
use super::flight::KernelRule;
use super::raw_rect::RawRect;
use crate::agents::Agent;
use crate::hsa::{Status, call};
use crate::pools::Elements;
use crate::sync::Prerequisites;
use crate::{Error, Result};

/// An address, and the agent that ROCr is told has it.
type End = (*mut c_void, hsa_agent_t);

pub(super) enum RawCopy {
    Linear { to: End, from: End, bytes: usize, is_by_kernel: bool },
    Rect(RawRect),
}

// SAFETY: the pointers are addresses for a GPU, which the host never follows.
unsafe impl Send for RawCopy {}

impl RawCopy {
    /// `None` for a box that the engines of `gpu` do not take.
    pub(super) fn new(
        gpu: &Agent,
        rule: KernelRule,
        [to, from]: [&Elements<u8>; 2],
        plan: Plan,
    ) -> Option<Self> {
        if !plan.is_linear() {
            return RawRect::new(to, from, plan).filter(|_| !rule.always).map(Self::Rect);
        }
        // ROCr gives a copy to the source's agent if that is a GPU, and picks the engine by the other.
        let (to_site, from_site) = (&to.block().site, &from.block().site);
        let (to_agent, from_agent) = match (to_site.is_on_host, from_site.is_on_host) {
            (false, true) => (gpu, &from_site.owner),
            (false, false) if to_site.owner == *gpu => (&from_site.owner, gpu),
            _ => (&to_site.owner, gpu),
        };
        let is_by_kernel = rule.always
            || match to_agent == from_agent {
                true => plan.width >= rule.local_bytes,
                false => rule.between_gpus && to_agent.is_gpu() && from_agent.is_gpu(),
            };
        Some(Self::Linear {
            to: (plan.to.start(to).cast(), to_agent.raw()),
            from: (plan.from.start(from).cast(), from_agent.raw()),
            bytes: plan.width,
            is_by_kernel,
        })
    }

    /// Whether ROCr runs it as a kernel.
    pub(super) fn is_by_kernel(&self) -> bool {
        matches!(self, Self::Linear { is_by_kernel: true, .. })
    }

    /// # Safety
    ///
    /// `gpu` reaches the bytes at both ends, and may use them once `after` has finished.
    pub(super) unsafe fn submit(
        &self,
        gpu: &Agent,
        after: &Prerequisites,
        done: hsa_signal_t,
    ) -> Result<()> {
        let (to, from, bytes) = match self {
            // SAFETY: the caller's promise.
            Self::Rect(rect) => return unsafe { rect.submit(gpu, after, done) },
            Self::Linear { to, from, bytes, .. } => (to, from, *bytes),
        };
        let (count, list) = (after.count(), after.as_ptr());
        // SAFETY: the caller's promise.
        let outcome = unsafe {
            call!(
                gpu,
                hsa_amd_memory_async_copy(to.0, to.1, from.0, from.1, bytes, count, list, done)
            )
        };
        outcome.map_err(|error| match error {
            // A copy allocates nothing of its own size, so this status does not mean a lack of memory.
            Error::Call { status: status @ Status::OUT_OF_RESOURCES, subject: agent, .. } => {
                Error::CopyQueue { agent, bytes, free: gpu.free_memory().ok(), status }
            }
            error => error,
        })
    }
}
