//! A kernel, with all that a launch needs worked out in advance.

mod error;
mod explicit;
mod hidden;
mod launch;
mod occupancy;
mod refusal;
mod stack;

use std::fmt;

pub use self::error::{ArgumentKind, ArgumentLabel, LaunchError};
use self::explicit::Signature;
use self::hidden::HiddenLayout;
pub(crate) use self::hidden::QueueValues;
pub(crate) use self::launch::Launch;
pub(crate) use self::launch::Resource;
pub(crate) use self::occupancy::Chip;
pub use self::occupancy::{Occupancy, OccupancyLimit};
use self::stack::DEFAULT_STACK;
use crate::dispatch::grid::{DeviceLimits, Limits};
use crate::dispatch::hostcall::Needs;
use crate::dispatch::printf::Formats;
use crate::dispatch::queue::KernargLayout;
use crate::dispatch::{ArgumentInfo, KernelInfo, Module};

/// More kernarg space than any queue has.
const NEVER_QUICK: usize = usize::MAX / 2;

/// A kernel of a [`Module`], which it keeps loaded.
#[derive(Clone)]
pub struct Kernel {
    module: Module,
    index: usize,
    descriptor: u64,
    limits: Limits,
    signature: Signature,
    hidden: HiddenLayout,
    /// The kind of the first argument that this library cannot fill.
    unsupported: Option<Box<str>>,
    needs: Needs,
    kernargs: KernargLayout,
    /// The kernarg space that a quick launch takes, or [`NEVER_QUICK`].
    quick_size: usize,
    group_segment_size: u32,
    private_segment_size: u32,
}

impl Kernel {
    pub(crate) fn new(
        module: Module,
        index: usize,
        descriptor: u64,
        device: &DeviceLimits,
    ) -> Self {
        let info = module.kernel_info(index);
        let (signature, unknown_explicit) = Signature::new(info);
        let hidden: Vec<_> =
            info.arguments.iter().filter(|argument| argument.is_hidden()).collect();
        let heap = module.services().heap;
        let (hidden, unknown_hidden) = HiddenLayout::new(&hidden, info.kernarg_size, heap);
        let kind = |argument: &ArgumentInfo| argument.kind.as_str().into();
        let stack = if info.uses_dynamic_stack { DEFAULT_STACK } else { 0 };
        Self {
            index,
            descriptor,
            limits: Limits::new(*device, info),
            signature,
            hidden,
            unsupported: unknown_explicit.or(unknown_hidden).map(kind),
            needs: Needs::of(info),
            // The loader reports alignment 16 whatever the kernel needs, so the metadata rules.
            kernargs: KernargLayout::new(info.kernarg_size, info.kernarg_alignment),
            quick_size: NEVER_QUICK,
            group_segment_size: info.group_segment_size,
            private_segment_size: info.private_segment_size.max(stack),
            module,
        }
        .quick_if_possible()
    }

    /// Gives the kernel null in place of the buffers through which it would reach the
    /// [host](crate::HostCalls). Its launches then start no thread, and cost what others do.
    ///
    /// A compiler asks for them wherever it cannot prove that they go unused, as in a kernel that
    /// calls through a pointer or is not optimised. A kernel that does print, assert or allocate
    /// then faults, which breaks the contract of its launch.
    #[must_use]
    pub fn without_host_services(self) -> Self {
        self.needing(Needs::default())
    }

    /// The same for the hostcall buffer alone, and only where that cannot be served.
    pub(crate) fn with_possible_services(self) -> Self {
        let hostcall_buffer = self.needs.hostcall_buffer && self.check_can_call_host().is_ok();
        let needs = Needs { hostcall_buffer, ..self.needs };
        self.needing(needs)
    }

    fn needing(mut self, needs: Needs) -> Self {
        self.hidden.keep_only(needs);
        Self { needs, ..self }.quick_if_possible()
    }

    /// What the compiler says of it.
    #[inline]
    pub fn info(&self) -> &KernelInfo {
        self.module.kernel_info(self.index)
    }

    /// The module that holds it.
    #[inline(always)]
    pub fn module(&self) -> &Module {
        &self.module
    }

    /// The address of its descriptor: a dispatch packet's `kernel_object`.
    #[inline(always)]
    pub fn raw(&self) -> u64 {
        self.descriptor
    }

    #[inline(always)]
    pub(crate) fn limits(&self) -> &Limits {
        &self.limits
    }

    #[inline(always)]
    pub(crate) fn signature(&self) -> &Signature {
        &self.signature
    }

    pub(crate) fn host_needs(&self) -> Needs {
        self.needs
    }

    /// What its records in a printf buffer refer to.
    pub(crate) fn formats(&self) -> &Formats {
        self.module.code_of(self.index).formats()
    }

    pub(crate) fn kernarg_layout(&self) -> KernargLayout {
        self.kernargs
    }

    #[inline(always)]
    pub(crate) fn quick_size(&self) -> usize {
        self.quick_size
    }

    fn quick_if_possible(self) -> Self {
        let is_quick =
            self.check_runs().is_ok() && !self.needs.any() && self.kernargs.needs_no_padding();
        Self { quick_size: if is_quick { self.kernargs.size } else { NEVER_QUICK }, ..self }
    }

    /// Fails if every launch of the kernel would.
    fn check_runs(&self) -> Result<(), LaunchError> {
        if let Some(kind) = &self.unsupported {
            return Err(LaunchError::Unsupported { argument: kind.to_string() });
        }
        if self.needs.hostcall_buffer {
            self.check_can_call_host()?;
        }
        self.check_stack(self.private_segment_size)
    }

    fn check_can_call_host(&self) -> Result<(), LaunchError> {
        if self.module.services().lacks_atomics {
            return Err(LaunchError::NoLinkAtomics);
        }
        if self.module.code_of(self.index).has_phased_hostcalls() {
            return Err(LaunchError::HostCallProtocol);
        }
        Ok(())
    }

    /// The metadata's figure, made safe to divide by.
    fn wavefront_size(&self) -> u32 {
        if self.info().wavefront_size == 32 { 32 } else { 64 }
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Kernel({:?} on {})", self.info().name, self.module.agent())
    }
}
