//! A kernel, with all that a launch needs worked out in advance.

mod explicit;
mod hidden;

use std::fmt;

use hsa_aql::KernelDispatch;
use hsa_core::error::LaunchError;
use hsa_core::tracking::{Access, Uses};

use self::explicit::Signature;
use self::hidden::HiddenLayout;
pub(crate) use self::hidden::QueueValues;

use crate::arguments::Erased;
use crate::grid::{DeviceLimits, Geometry, Limits};
use crate::queue::KernargLayout;
use crate::{Arguments, Grid, KernelInfo, Module};

/// The stack of a kernel that cannot bound its own. It is HIP's default.
const DYNAMIC_STACK: u32 = 1024;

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
    kernargs: KernargLayout,
    /// The kernarg space that a quick launch takes. No queue has so much if the kernel needs a full
    /// one.
    quick_size: usize,
    group_segment_size: u32,
    private_segment_size: u32,
}

/// A launch that has passed the checks that need no queue.
pub(crate) struct Launch<'a, A> {
    kernel: &'a Kernel,
    arguments: &'a A,
    geometry: Geometry,
    group_segment_size: u32,
}

impl Kernel {
    pub(crate) fn new(
        module: Module,
        index: usize,
        descriptor: u64,
        device: &DeviceLimits,
    ) -> Self {
        let info = &module.code().kernels()[index];
        let (hidden, explicit): (Vec<_>, Vec<_>) =
            info.arguments.iter().partition(|argument| argument.is_hidden());
        let mut signature = Signature::default();
        let unknown_explicit = explicit.into_iter().find(|argument| !signature.add(argument));
        let (hidden, unknown_hidden) = HiddenLayout::new(&hidden, info.kernarg_size);
        let unsupported = unknown_explicit.or(unknown_hidden);
        // The loader reports alignment 16 whatever the kernel needs, so the metadata rules.
        let kernargs = KernargLayout::new(info.kernarg_size, info.kernarg_alignment);
        let stack = if info.uses_dynamic_stack { DYNAMIC_STACK } else { 0 };
        Self {
            index,
            descriptor,
            limits: Limits::new(*device, info),
            unsupported: unsupported.map(|argument| argument.kind.as_str().into()),
            signature,
            hidden,
            kernargs,
            quick_size: if unsupported.is_none() && kernargs.needs_no_padding() {
                kernargs.size
            } else {
                usize::MAX / 2
            },
            group_segment_size: info.group_segment_size,
            private_segment_size: info.private_segment_size.max(stack),
            module,
        }
    }

    /// What the compiler says of it.
    pub fn info(&self) -> &KernelInfo {
        &self.module.code().kernels()[self.index]
    }

    /// The module that holds it.
    #[inline(always)]
    pub fn module(&self) -> &Module {
        &self.module
    }

    /// The address of its descriptor: a dispatch packet's `kernel_object`.
    pub fn raw(&self) -> u64 {
        self.descriptor
    }

    pub(crate) fn kernarg_layout(&self) -> KernargLayout {
        self.kernargs
    }

    #[inline(always)]
    pub(crate) fn quick_size(&self) -> usize {
        self.quick_size
    }

    /// Fails if the kernel has an argument that this library cannot fill.
    pub(crate) fn check_supported(&self) -> Result<(), LaunchError> {
        self.unsupported
            .as_ref()
            .map_or(Ok(()), |kind| Err(LaunchError::Unsupported { argument: kind.to_string() }))
    }

    #[inline(always)]
    pub(crate) fn check<'a, A: Arguments, E: From<LaunchError>>(
        &'a self,
        grid: Grid,
        arguments: &'a A,
    ) -> Result<Launch<'a, A>, E> {
        let geometry = grid.check::<E>(&self.limits)?;
        let bytes = self.signature.check::<A, E>(arguments, self.free_group_offset(&geometry))?;
        let max = self.limits.device.group_memory;
        if bytes > max.into() {
            return Err(LaunchError::GroupMemory { bytes, max }.into());
        }
        Ok(Launch { kernel: self, arguments, geometry, group_segment_size: bytes as u32 })
    }

    /// Where the group memory of arguments starts: after the kernel's own and the grid's.
    #[inline(always)]
    fn free_group_offset(&self, geometry: &Geometry) -> u64 {
        u64::from(self.group_segment_size) + u64::from(geometry.group_memory)
    }
}

impl<A: Arguments> Launch<'_, A> {
    #[inline(always)]
    pub(crate) fn kernel(&self) -> &Kernel {
        self.kernel
    }

    /// Visits what the launch must keep alive, with how it uses each.
    #[inline(always)]
    pub(crate) fn try_each_resource<E>(
        &self,
        mut visit: impl FnMut(&Uses, Access) -> Result<(), E>,
    ) -> Result<(), E> {
        visit(self.kernel.module.uses(), Access::Read)?;
        self.arguments.try_each(
            #[inline(always)]
            |_, argument| match argument {
                // SAFETY: a launch records just what its borrow allows.
                Erased::Buffer(buffer, _, access) => visit(unsafe { buffer.uses() }, access),
                _ => Ok(()),
            },
        )
    }
    /// Writes every argument to `block`, and returns the dispatch that refers to them. Bytes that
    /// the metadata gives to no argument are left as they are.
    ///
    /// # Safety
    ///
    /// `block` is writable for the kernel's [`kernarg_layout`](Kernel::kernarg_layout).
    #[inline(always)]
    pub(crate) unsafe fn write(&self, block: *mut u8, queue: &QueueValues) -> KernelDispatch {
        let Self { kernel, arguments, geometry, group_segment_size } = self;
        // SAFETY: parsing put every argument inside the kernarg size, and `check` has passed.
        unsafe {
            kernel.signature.write(block, *arguments, kernel.free_group_offset(geometry));
            kernel.hidden.write(block, geometry, queue);
        }
        KernelDispatch {
            dimensions: geometry.dimensions,
            workgroup: geometry.workgroup,
            grid: geometry.grid,
            private_segment_size: kernel.private_segment_size,
            group_segment_size: *group_segment_size,
            kernel_object: kernel.descriptor,
            kernarg_address: block.expose_provenance() as u64,
        }
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Kernel({:?} on {})", self.info().name, self.module.agent())
    }
}
