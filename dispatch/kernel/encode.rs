//! Checks a launch and writes its arguments, in one pass.

use hsa_aql::KernelDispatch;

use super::signature::Parameter;
use super::{Kernel, QueueValues};
use crate::Result;
use crate::agents::Agent;
use crate::dispatch::arguments::{BufferUse, Erased};
use crate::dispatch::{
    Argument, ArgumentForm, ArgumentLabel, Arguments, Buffers, Grid, LaunchError,
};

/// Takes the [`Arguments`] of one launch, and checks each against the kernel's metadata.
#[derive(Debug)]
pub struct ArgumentWriter<'a> {
    gpu: &'a Agent,
    parameters: &'a [Parameter],
    /// Holds every parameter.
    block: *mut u8,
    /// How many arguments have been put, and how many buffers declared.
    count: usize,
    declared: usize,
    /// Where the group memory so far ends.
    group_end: u64,
    buffers: &'a mut Vec<BufferUse>,
}

impl ArgumentWriter<'_> {
    /// Checks and writes the next argument.
    #[inline(always)]
    pub fn put(&mut self, argument: &impl Argument) -> Result<(), Box<LaunchError>> {
        self.put_erased(argument.erase())
    }

    /// Checks buffers that are no arguments, as [`Arguments::using`] declares them.
    #[inline(always)]
    pub fn declare(&mut self, buffers: &impl Buffers) -> Result<(), Box<LaunchError>> {
        for used in buffers.buffers() {
            let index = self.declared;
            self.add_buffer(used, |owner| LaunchError::ForeignDeclaredBuffer { index, owner })?;
            self.declared += 1;
        }
        Ok(())
    }

    #[inline(always)]
    pub(crate) fn put_erased(&mut self, argument: Erased<'_>) -> Result<(), Box<LaunchError>> {
        let (index, count) = (self.count, self.parameters.len());
        let Some(parameter) = self.parameters.get(index) else {
            return Err(LaunchError::NoSuchArgument { index, count }.into());
        };
        if let Erased::Buffer(used) = argument {
            let refuse =
                |owner| LaunchError::ForeignBuffer { argument: ArgumentLabel::at(index), owner };
            self.add_buffer(used.at(index), refuse)?;
        }
        self.count += 1;
        // SAFETY: the block holds every parameter.
        unsafe { parameter.write(self.block, index, argument, &mut self.group_end) }
    }

    /// `refuse` is given the name of the buffer's GPU, if ours does not reach the buffer.
    #[inline(always)]
    fn add_buffer(
        &mut self,
        used: BufferUse,
        refuse: impl FnOnce(String) -> LaunchError,
    ) -> Result<(), Box<LaunchError>> {
        // SAFETY: the argument that this came from still borrows the buffer.
        let block = unsafe { used.block() };
        if !block.is_reached_by(self.gpu) {
            return Err(refuse(block.gpu().to_string()).into());
        }
        self.buffers.push(used);
        Ok(())
    }
}

impl Kernel {
    /// Checks a launch, writes all its arguments to `block`, and replaces `buffers` with the ones
    /// that it uses. Bytes that the metadata gives to no argument are left as they are.
    ///
    /// # Safety
    ///
    /// `block` is writable for this kernel's [`kernarg_layout`](Self::kernarg_layout).
    #[inline(always)]
    pub(crate) unsafe fn encode(
        &self,
        grid: Grid,
        arguments: &(impl Arguments + ?Sized),
        block: *mut u8,
        queue: impl FnOnce() -> QueueValues,
        buffers: &mut Vec<BufferUse>,
    ) -> Result<KernelDispatch, Box<LaunchError>> {
        let (kernel, form) = (&*self.0, arguments.form());
        let geometry = grid.check(&kernel.limits)?;
        kernel.signature.check_form(form)?;
        buffers.clear();
        let mut writer = self.writer(block, buffers);
        // The arguments' group memory comes after the kernel's own and the grid's.
        writer.group_end = u64::from(kernel.group_segment_size) + u64::from(geometry.group_memory);
        if let ArgumentForm::Packed(bytes) = form {
            // SAFETY: both have at least this size.
            unsafe { block.copy_from(bytes.as_ptr(), kernel.signature.size) };
            writer.count = writer.parameters.len();
        }
        arguments.write_to(&mut writer)?;
        let (expected, given) = (writer.parameters.len(), writer.count);
        if given != expected {
            return Err(LaunchError::ArgumentCount { expected, given }.into());
        }
        let group_segment_size = kernel.limits.check_group_memory(writer.group_end)?;
        // SAFETY: parsing put every argument inside the kernarg size.
        unsafe { kernel.hidden.write(block, &geometry, queue) };
        Ok(KernelDispatch {
            dimensions: geometry.dimensions,
            workgroup: geometry.workgroup.map(|size| size as u16),
            grid: geometry.grid,
            private_segment_size: kernel.private_segment_size,
            group_segment_size,
            kernel_object: kernel.descriptor,
            kernarg_address: block.expose_provenance() as u64,
        })
    }

    /// Replaces one argument in `block`, and returns the buffer that it is, if it is one. Group
    /// memory is refused, since the packet and later arguments depend on its size.
    ///
    /// # Safety
    ///
    /// As for [`encode`](Self::encode).
    pub(super) unsafe fn rewrite(
        &self,
        block: *mut u8,
        index: usize,
        argument: Erased<'_>,
    ) -> Result<Option<BufferUse>, Box<LaunchError>> {
        let mut buffers = Vec::new();
        let mut writer = ArgumentWriter { count: index, ..self.writer(block, &mut buffers) };
        if let Erased::GroupMemory(_) = argument
            && writer.parameters.get(index).is_some_and(Parameter::is_group_memory)
        {
            return Err(LaunchError::FixedGroupMemory { argument: ArgumentLabel::at(index) }.into());
        }
        writer.put_erased(argument)?;
        Ok(buffers.pop())
    }

    #[inline(always)]
    fn writer<'a>(&'a self, block: *mut u8, buffers: &'a mut Vec<BufferUse>) -> ArgumentWriter<'a> {
        let (gpu, parameters) = (&self.0.gpu, &self.0.signature.parameters[..]);
        ArgumentWriter { gpu, parameters, block, count: 0, declared: 0, group_end: 0, buffers }
    }
}
