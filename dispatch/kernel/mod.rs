//! A kernel, with all that a launch needs worked out in advance.

mod encode;
mod error;
mod footprint;
mod held;
mod hidden;
mod interface;
mod occupancy;
mod signature;
mod stack;
mod writer;

use std::sync::Arc;

pub use self::error::{ArgumentKind, ArgumentLabel, LaunchError};
pub(crate) use self::footprint::{BufferRoom, Footprint};
pub(crate) use self::held::HeldLaunch;
use self::hidden::HiddenLayout;
pub(crate) use self::hidden::QueueValues;
pub(crate) use self::interface::Interface;
pub(crate) use self::occupancy::Chip;
pub use self::occupancy::{Occupancy, OccupancyLimit};
use self::signature::Signature;
use self::stack::DEFAULT_STACK;
pub use self::writer::ArgumentWriter;
use crate::agents::Agent;
use crate::dispatch::code_object::LaunchFacts;
use crate::dispatch::grid::{DeviceLimits, Limits};
use crate::dispatch::hostcall::Needs;
use crate::dispatch::printf::Formats;
use crate::dispatch::queue::KernargLayout;
use crate::dispatch::{KernelInfo, Module};
use crate::hsa::format_as;
use crate::{Error, Result};

/// A kernel to launch, from [`Module::kernel`]. It keeps its module loaded, and is cheap to clone.
#[derive(Clone)]
pub struct Kernel(Arc<Prepared>);

#[derive(Clone)]
struct Prepared {
    module: Module,
    gpu: Agent,
    index: usize,
    descriptor: u64,
    limits: Limits,
    signature: Signature,
    hidden: HiddenLayout,
    /// What the kernel needs and this library cannot give it.
    unsupported: Option<String>,
    /// Why every launch is refused, if it is.
    problem: Option<Box<LaunchError>>,
    needs: Needs,
    /// Its GPU's handle, if every queue of that GPU can launch it with no preparation. Otherwise 0.
    ready_on: u64,
    kernargs: KernargLayout,
    group_segment_size: u32,
    private_segment_size: u32,
    wavefront_size: u32,
}

impl Kernel {
    pub(crate) fn new(
        module: Module,
        index: usize,
        descriptor: u64,
        facts: &LaunchFacts,
        interface: &Interface,
        device: &DeviceLimits,
    ) -> Self {
        let Interface { signature, hidden, unsupported, needs, kernargs } = interface.clone();
        let stack = if facts.uses_dynamic_stack { DEFAULT_STACK } else { 0 };
        let prepared = Prepared {
            gpu: module.agent().clone(),
            index,
            descriptor,
            limits: Limits::new(*device, facts),
            signature,
            hidden,
            unsupported,
            problem: None,
            ready_on: 0,
            needs,
            kernargs,
            group_segment_size: facts.group_segment_size,
            private_segment_size: facts.private_segment_size.max(stack),
            wavefront_size: facts.wavefront_size,
            module,
        };
        Self(Arc::new(prepared)).changed(|_| {})
    }

    /// Applies `change`, and finds out whether the kernel can then run.
    fn changed(mut self, change: impl FnOnce(&mut Prepared)) -> Self {
        change(Arc::make_mut(&mut self.0));
        let problem = self.check_runs().err().map(Box::new);
        let kernel = Arc::make_mut(&mut self.0);
        let is_ready =
            problem.is_none() && !kernel.needs.any() && kernel.kernargs.fits_every_queue();
        (kernel.problem, kernel.ready_on) =
            (problem, if is_ready { kernel.gpu.raw().handle } else { 0 });
        self
    }

    /// Declares that the kernel never prints, asserts, allocates or [calls the host](crate::HostCalls).
    /// It gets null in place of the buffers for those services, so its launches start no thread and
    /// cost nothing extra.
    ///
    /// A compiler asks for those buffers wherever it cannot prove that they go unused, as in a
    /// kernel that calls through a pointer or is not optimised. A kernel that does print, assert or
    /// allocate then faults, which breaks the contract of its launch.
    #[must_use]
    pub fn without_host_services(self) -> Self {
        self.needing(Needs::default())
    }

    /// Gives the kernel null in place of its hostcall buffer, if that cannot be served.
    pub(crate) fn with_possible_services(self) -> Self {
        let mut needs = self.0.needs;
        if self.0.module.services().lacks_atomics {
            needs = Needs { printf_buffer: needs.printf_buffer, ..Needs::default() };
        }
        self.needing(needs)
    }

    fn needing(self, needs: Needs) -> Self {
        self.changed(|kernel| {
            kernel.hidden.keep_only(needs);
            kernel.needs = needs;
        })
    }

    /// The compiler's metadata for the kernel. The first call may have to decode it.
    #[inline]
    pub fn info(&self) -> &KernelInfo {
        self.0.module.kernel_info(self.0.index)
    }

    /// How many arguments a launch passes: the [explicit](KernelInfo::explicit_arguments) ones.
    #[inline]
    pub fn argument_count(&self) -> usize {
        self.0.signature.parameters.len()
    }

    /// The module that holds it.
    #[inline(always)]
    pub fn module(&self) -> &Module {
        &self.0.module
    }

    /// The address of its descriptor: a dispatch packet's `kernel_object`.
    #[inline(always)]
    pub fn raw(&self) -> u64 {
        self.0.descriptor
    }

    #[inline(always)]
    pub(crate) fn host_needs(&self) -> Needs {
        self.0.needs
    }

    /// Whether one is a clone of the other.
    pub(crate) fn is_same_as(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// The format strings that its records in a printf buffer refer to.
    pub(crate) fn formats(&self) -> &Formats {
        self.0.module.code_of(self.0.index).formats()
    }

    #[inline(always)]
    pub(crate) fn kernarg_layout(&self) -> KernargLayout {
        self.0.kernargs
    }

    /// Whether any hidden argument depends on the queue.
    pub(crate) fn needs_queue_values(&self) -> bool {
        self.0.hidden.needs_queue_values()
    }

    /// The handle of the GPU whose queues the kernel suits, if it needs no host service. Else 0.
    #[inline(always)]
    pub(crate) fn ready_on(&self) -> u64 {
        self.0.ready_on
    }

    /// Fails unless the kernel can run on a queue of `gpu` that takes `max` bytes of arguments.
    pub(crate) fn check_suits(&self, gpu: &Agent, max: usize) -> Result<()> {
        let problem = match &*self.0 {
            Prepared { problem: Some(problem), .. } => problem.clone(),
            Prepared { gpu: owner, .. } if owner != gpu => {
                LaunchError::ForeignKernel { owner: owner.to_string() }.into()
            }
            Prepared { kernargs, .. } if kernargs.size > max => {
                LaunchError::ArgumentsTooLarge { bytes: self.info().kernarg_size as usize, max }
                    .into()
            }
            _ => return Ok(()),
        };
        Err(Error::Launch { kernel: self.info().name.clone(), agent: gpu.to_string(), problem })
    }

    /// The error for a refused launch. Checks know an argument by position, and this names it.
    #[cold]
    pub(crate) fn refusal(&self, problem: impl Into<Box<LaunchError>>) -> Error {
        let (info, mut problem) = (self.info(), problem.into());
        if let Some(label) = problem.argument_mut()
            && let Some(argument) = info.explicit_arguments().nth(label.index)
        {
            (label.name, label.type_name) = (argument.name.clone(), argument.type_name.clone());
        }
        Error::Launch { kernel: info.name.clone(), agent: self.0.gpu.to_string(), problem }
    }

    /// Fails if every launch of the kernel would be refused.
    fn check_runs(&self) -> Result<(), LaunchError> {
        if let Some(kind) = &self.0.unsupported {
            return Err(LaunchError::Unsupported { argument: kind.to_string() });
        }
        if self.0.needs.hostcall_buffer() && self.0.module.services().lacks_atomics {
            return Err(LaunchError::NoLinkAtomics);
        }
        self.check_stack(self.0.private_segment_size)
    }

    /// 32 or 64.
    fn wavefront_size(&self) -> u32 {
        self.0.wavefront_size
    }
}

format_as!(Debug for Kernel, |kernel|
    "Kernel({:?} on {})", kernel.info().name, kernel.0.module.agent());
