//! Checks a launch and writes its arguments, in one pass.

use std::mem::MaybeUninit;

use hsa_aql::KernelDispatch;

use super::signature::Parameter;
use super::{ArgumentWriter, BufferRoom, Footprint, Kernel, QueueValues};
use crate::Result;
use crate::agents::Agent;
use crate::dispatch::arguments::{BufferUse, Erased};
use crate::dispatch::{ArgumentForm, ArgumentLabel, Arguments, Grid, LaunchError};
use crate::pools::Block;
use crate::sync::Producer;

/// Checks and writes the explicit arguments of one launch.
pub(super) struct Encoder<'a> {
    gpu: &'a Agent,
    parameters: &'a [Parameter],
    /// Holds every parameter.
    block: *mut u8,
    /// How many arguments have been put, and how many buffers declared.
    count: usize,
    declared: usize,
    /// Where the group memory so far ends.
    group_end: u64,
    /// The producer of the launch's queue, if the launch is for one.
    producer: Option<&'a Producer>,
    /// Whether that has had the permit for every buffer, and each has found room in `buffers`.
    is_permitted: bool,
    buffers: &'a mut [MaybeUninit<BufferUse>],
    buffer_count: usize,
    has_untracked: bool,
}

impl Encoder<'_> {
    #[inline(always)]
    pub(super) fn put(&mut self, argument: Erased<'_>) -> Result<(), Box<LaunchError>> {
        let (index, count) = (self.count, self.parameters.len());
        let Some(parameter) = self.parameters.get(index) else {
            return Err(LaunchError::NoSuchArgument { index, count }.into());
        };
        if let Erased::Buffer(used) = argument {
            self.check_buffer(used, move |owner| LaunchError::ForeignBuffer {
                argument: ArgumentLabel::at(index),
                owner,
            })?;
        }
        self.count += 1;
        self.has_untracked |= argument.is_untracked();
        // SAFETY: the block holds every parameter.
        unsafe { parameter.write(self.block, index, argument, &mut self.group_end) }
    }

    #[inline(always)]
    pub(super) fn declare(&mut self, used: BufferUse) -> Result<(), Box<LaunchError>> {
        let index = self.declared;
        self.declared += 1;
        self.check_buffer(used, move |owner| LaunchError::ForeignDeclaredBuffer { index, owner })
    }

    /// `refuse` is given the name of the buffer's GPU, if the kernel's GPU cannot reach the buffer.
    #[inline(always)]
    fn check_buffer(
        &mut self,
        used: BufferUse,
        refuse: impl FnOnce(String) -> LaunchError,
    ) -> Result<(), Box<LaunchError>> {
        #[cold]
        fn refusal(block: &Block, refuse: impl FnOnce(String) -> LaunchError) -> Box<LaunchError> {
            refuse(block.gpu().to_string()).into()
        }
        // SAFETY: the argument that `used` came from still borrows the buffer.
        let block = unsafe { used.block() };
        self.is_permitted &=
            self.producer.is_some_and(|it| it.has_permit(&block.usage, used.access));
        match self.buffers.get_mut(self.buffer_count) {
            Some(room) => _ = room.write(used),
            None => self.is_permitted = false,
        }
        self.buffer_count += 1;
        if block.is_reached_by(self.gpu) { Ok(()) } else { Err(refusal(block, refuse)) }
    }
}

impl Kernel {
    /// Checks a launch, and writes all its arguments to `block`. Bytes that the metadata gives to
    /// no argument are left as they are.
    ///
    /// Also returns the launch's footprint, if the producer has the permit for each of its buffers
    /// and they fit the room.
    ///
    /// # Safety
    ///
    /// `block` is writable for this kernel's [`kernarg_layout`](Self::kernarg_layout).
    #[inline(always)]
    pub(crate) unsafe fn encode<'a>(
        &'a self,
        grid: Grid,
        arguments: &(impl Arguments + ?Sized),
        block: *mut u8,
        queue: impl FnOnce() -> QueueValues,
        tracking: Option<(&Producer, &'a mut BufferRoom)>,
    ) -> Result<(KernelDispatch, Option<Footprint<'a>>), Box<LaunchError>> {
        let (kernel, form) = (&*self.0, arguments.form());
        let geometry = grid.check(&kernel.limits)?;
        // SAFETY: parsing put every argument inside the kernarg size.
        unsafe { kernel.hidden.write(block, &geometry, queue) };
        kernel.signature.check_form(form)?;
        let (producer, room) = tracking.unzip();
        let room = room.map_or(&mut [][..], |room| room);
        let is_permitted = producer.is_some();
        let mut encoder =
            Encoder { producer, is_permitted, buffers: &mut *room, ..self.encoder(block) };
        // The arguments' group memory comes after the kernel's own and the grid's.
        encoder.group_end = u64::from(kernel.group_segment_size) + u64::from(geometry.group_memory);
        if let ArgumentForm::Packed(bytes) = form {
            // SAFETY: both have at least this size.
            unsafe { block.copy_from(bytes.as_ptr(), bytes.len().min(kernel.signature.room)) };
            encoder.count = encoder.parameters.len();
        }
        let Encoder {
            parameters, count, group_end, is_permitted, buffer_count, has_untracked, ..
        } = ArgumentWriter::encode(arguments, encoder)?;
        if count != parameters.len() {
            return Err(
                LaunchError::ArgumentCount { expected: parameters.len(), given: count }.into()
            );
        }
        let group_segment_size = kernel.limits.check_group_memory(group_end)?;
        let dispatch = KernelDispatch {
            dimensions: geometry.dimensions,
            workgroup: geometry.workgroup.map(|size| size as u16),
            grid: geometry.grid,
            private_segment_size: kernel.private_segment_size,
            group_segment_size,
            kernel_object: kernel.descriptor,
            kernarg_address: block.expose_provenance() as u64,
        };
        let footprint = is_permitted.then(|| Footprint {
            // SAFETY: `is_permitted` is still set, so the encoder has written that many.
            buffers: unsafe { room.get_unchecked(..buffer_count).assume_init_ref() },
            has_untracked: has_untracked || buffer_count == 0 && form.is_packed(),
            // No queue has a permit for a variable.
            has_variable: false,
        });
        Ok((dispatch, footprint))
    }

    /// Replaces one argument in `block`. Group memory is refused, since the packet and later
    /// arguments depend on its size.
    ///
    /// # Safety
    ///
    /// As for [`encode`](Self::encode).
    pub(super) unsafe fn rewrite(
        &self,
        block: *mut u8,
        index: usize,
        argument: Erased<'_>,
    ) -> Result<(), Box<LaunchError>> {
        let mut encoder = Encoder { count: index, ..self.encoder(block) };
        if let Erased::GroupMemory(_) = argument
            && encoder.parameters.get(index).is_some_and(Parameter::is_group_memory)
        {
            return Err(LaunchError::FixedGroupMemory { argument: ArgumentLabel::at(index) }.into());
        }
        encoder.put(argument)
    }

    #[inline(always)]
    fn encoder(&self, block: *mut u8) -> Encoder<'_> {
        Encoder {
            gpu: &self.0.gpu,
            parameters: &self.0.signature.parameters,
            block,
            count: 0,
            declared: 0,
            group_end: 0,
            producer: None,
            is_permitted: false,
            buffers: &mut [],
            buffer_count: 0,
            has_untracked: false,
        }
    }
}
