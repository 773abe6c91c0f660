//! A kernel, with all that a launch needs worked out in advance.

mod explicit;
mod hidden;

use std::fmt;

use hsa_aql::KernelDispatch;
use hsa_core::error::LaunchError;

use self::explicit::Signature;
use self::hidden::HiddenLayout;
pub(crate) use self::hidden::QueueValues;
use crate::arguments::Erased;
use crate::grid::{DeviceLimits, Geometry, Limits};
use crate::{Checked, Grid, KernelInfo, Module, refuse};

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
    kernarg_size: usize,
    kernarg_alignment: usize,
    group_segment_size: u32,
    private_segment_size: u32,
}

/// A launch that has passed the checks that need no queue.
#[derive(Clone, Copy)]
pub(crate) struct Launch<'a> {
    pub(crate) kernel: &'a Kernel,
    pub(crate) arguments: &'a [Erased<'a>],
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
        let (mut signature, mut hidden) = (Signature::default(), HiddenLayout::default());
        let unsupported = info.arguments.iter().find(|argument| {
            !if argument.is_hidden() { hidden.add(argument) } else { signature.add(argument) }
        });
        let stack = if info.uses_dynamic_stack { DYNAMIC_STACK } else { 0 };
        Self {
            index,
            descriptor,
            limits: Limits::new(*device, info),
            unsupported: unsupported.map(|argument| argument.kind.as_str().into()),
            signature,
            hidden,
            // The loader reports alignment 16 whatever the kernel needs, so the metadata rules.
            kernarg_size: info.kernarg_size as usize,
            kernarg_alignment: info.kernarg_alignment as usize,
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

    /// The size and the alignment of its arguments.
    #[inline(always)]
    pub(crate) fn kernarg_layout(&self) -> (usize, usize) {
        (self.kernarg_size, self.kernarg_alignment)
    }

    #[inline(always)]
    pub(crate) fn check<'a>(
        &'a self,
        grid: Grid,
        arguments: &'a [Erased<'a>],
    ) -> Checked<Launch<'a>> {
        if let Some(kind) = &self.unsupported {
            return refuse(LaunchError::Unsupported { argument: kind.to_string() });
        }
        let geometry = grid.check(&self.limits)?;
        let bytes = self.signature.check(arguments, self.free_group_offset(&geometry))?;
        let max = self.limits.device.group_memory;
        if bytes > max.into() {
            return refuse(LaunchError::GroupMemory { bytes, max });
        }
        Ok(Launch { kernel: self, arguments, geometry, group_segment_size: bytes as u32 })
    }

    /// Where the group memory of arguments starts: after the kernel's own and the grid's.
    #[inline(always)]
    fn free_group_offset(&self, geometry: &Geometry) -> u64 {
        u64::from(self.group_segment_size) + u64::from(geometry.group_memory)
    }
}

impl Launch<'_> {
    /// Writes every argument to `block`, and returns the dispatch that refers to them.
    ///
    /// # Safety
    ///
    /// `block` is writable for the kernel's [`kernarg_layout`](Kernel::kernarg_layout).
    #[inline(always)]
    pub(crate) unsafe fn write(&self, block: *mut u8, queue: &QueueValues) -> KernelDispatch {
        let Self { kernel, arguments, geometry, group_segment_size } = self;
        // SAFETY: parsing put every argument inside the kernarg size, and `check` has passed.
        unsafe {
            block.write_bytes(0, kernel.kernarg_size);
            kernel.signature.write(block, arguments, kernel.free_group_offset(geometry));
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
