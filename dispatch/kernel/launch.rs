//! A launch that has been checked, and what a queue needs of it.

use std::ops::Range;

use hsa_aql::KernelDispatch;

use super::{Kernel, QueueValues};
use crate::dispatch::arguments::{BufferUse, Erased};
use crate::dispatch::grid::Geometry;
use crate::dispatch::{Arguments, Grid, LaunchError};
use crate::pools::Block;
use crate::sync::{Access, Uses};

/// A launch that has passed the checks that need no queue.
pub(crate) struct Launch<'a, A> {
    pub(super) kernel: &'a Kernel,
    arguments: &'a A,
    pub(super) geometry: Geometry,
    pub(super) group_segment_size: u32,
}

/// Something that a launch must keep alive, and how it uses it.
pub(crate) struct Resource<'a> {
    pub(crate) uses: &'a Uses,
    /// `None` for the module.
    pub(crate) block: Option<&'a Block>,
    /// Device addresses. The module's range is empty.
    pub(crate) range: Range<u64>,
    pub(crate) access: Access,
}

impl Kernel {
    #[inline(always)]
    pub(super) fn check<'a, A: Arguments>(
        &'a self,
        grid: Grid,
        arguments: &'a A,
    ) -> Result<Launch<'a, A>, LaunchError> {
        let geometry = grid.check::<LaunchError>(&self.limits)?;
        let bytes =
            self.signature.check::<LaunchError>(arguments, self.free_group_offset(&geometry))?;
        let group_segment_size = self.limits.check_group_memory::<LaunchError>(bytes)?;
        Ok(Launch { kernel: self, arguments, geometry, group_segment_size })
    }

    /// Where the group memory of arguments starts: after the kernel's own and the grid's.
    #[inline(always)]
    pub(crate) fn free_group_offset(&self, geometry: &Geometry) -> u64 {
        u64::from(self.group_segment_size) + u64::from(geometry.group_memory)
    }

    /// Adds the hidden arguments to `block`, and returns the dispatch that refers to it.
    ///
    /// # Safety
    ///
    /// `block` is writable for this kernel's [`kernarg_layout`](Self::kernarg_layout).
    #[inline(always)]
    pub(crate) unsafe fn complete(
        &self,
        block: *mut u8,
        geometry: &Geometry,
        group_segment_size: u32,
        queue: &QueueValues,
    ) -> KernelDispatch {
        // SAFETY: parsing put every argument inside the kernarg size.
        unsafe { self.hidden.write(block, geometry, queue) };
        KernelDispatch {
            dimensions: geometry.dimensions,
            workgroup: geometry.workgroup.map(|size| size as u16),
            grid: geometry.grid,
            private_segment_size: self.private_segment_size,
            group_segment_size,
            kernel_object: self.descriptor,
            kernarg_address: block.expose_provenance() as u64,
        }
    }

    /// Replaces one argument of a launch. Group memory is refused, since the packet and later
    /// arguments depend on its size. The caller checks that the GPU reaches a buffer.
    ///
    /// # Safety
    ///
    /// `block` is writable for this kernel's [`kernarg_layout`](Self::kernarg_layout).
    pub(crate) unsafe fn rewrite_argument(
        &self,
        block: *mut u8,
        index: usize,
        argument: Erased<'_>,
    ) -> Result<(), LaunchError> {
        // SAFETY: parsing put every argument inside the kernarg size.
        unsafe { self.signature.rewrite(block, index, argument) }
    }

    /// Whether any hidden argument depends on the queue.
    pub(crate) fn needs_queue_values(&self) -> bool {
        self.hidden.needs_queue_values()
    }

    /// Fits the arguments of a launch to another queue.
    ///
    /// # Safety
    ///
    /// As for [`rewrite_argument`](Self::rewrite_argument).
    pub(crate) unsafe fn rewrite_queue_values(&self, block: *mut u8, queue: &QueueValues) {
        // SAFETY: the caller's promise.
        unsafe { self.hidden.write_queue_values(block, queue) }
    }
}

impl<A: Arguments> Launch<'_, A> {
    #[inline(always)]
    pub(crate) fn kernel(&self) -> &Kernel {
        self.kernel
    }

    #[inline(always)]
    pub(crate) fn geometry(&self) -> &Geometry {
        &self.geometry
    }

    /// Visits the module, and then each buffer.
    #[inline(always)]
    pub(crate) fn try_each_resource<E>(
        &self,
        mut visit: impl FnMut(Resource<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        visit(Resource::module(&self.kernel.module))?;
        self.try_each_buffer(
            #[inline(always)]
            |_, block, range, access| {
                // SAFETY: a launch records just what its borrow allows.
                visit(Resource { uses: unsafe { block.uses() }, block: Some(block), range, access })
            },
        )
    }

    /// Visits the buffers among the arguments, with their positions, and then the declared ones.
    #[inline(always)]
    pub(crate) fn try_each_buffer<E>(
        &self,
        mut visit: impl FnMut(Option<usize>, &Block, Range<u64>, Access) -> Result<(), E>,
    ) -> Result<(), E> {
        self.arguments.try_each(
            #[inline(always)]
            |index, argument| match argument {
                Erased::Buffer(used) => visit(Some(index), used.block, used.range(), used.access),
                _ => Ok(()),
            },
        )?;
        self.arguments.try_each_declared(&mut |used: BufferUse<'_>| {
            visit(None, used.block, used.range(), used.access)
        })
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
            kernel.complete(block, geometry, *group_segment_size, queue)
        }
    }
}
