//! The module and the buffers that a launch uses.

use std::iter;

use crate::dispatch::Module;
use crate::dispatch::arguments::BufferUse;
use crate::pools::Block;
use crate::sync::{Access, Completion, Obstacle, Producer, Usage};

#[derive(Clone, Copy)]
pub(crate) struct Footprint<'a> {
    module: &'a Module,
    buffers: &'a [BufferUse],
}

impl<'a> Footprint<'a> {
    /// # Safety
    ///
    /// The buffers are borrowed or held for `'a`.
    #[inline(always)]
    pub(crate) unsafe fn new(module: &'a Module, buffers: &'a [BufferUse]) -> Self {
        Self { module, buffers }
    }

    pub(crate) fn buffers(self) -> &'a [BufferUse] {
        self.buffers
    }

    #[inline(always)]
    pub(crate) fn blocks(self) -> impl Iterator<Item = (&'a Block, Access)> + Clone {
        // SAFETY: the promise made to `new`.
        self.buffers.iter().map(|used| (unsafe { used.block() }, used.access))
    }

    #[inline(always)]
    fn buffer_usages(self) -> impl Iterator<Item = (&'a Usage, Access)> + Clone {
        self.blocks().map(|(block, access)| (&block.usage, access))
    }

    pub(crate) fn usages(self) -> impl Iterator<Item = (&'a Usage, Access)> {
        iter::once((self.module.usage(), Access::Read)).chain(self.buffer_usages())
    }

    /// Records the launch in the producer's open epoch, which has room for a packet.
    #[inline(always)]
    pub(crate) fn record(self, producer: &mut Producer) -> Result<(), Obstacle> {
        producer.record(iter::once((self.module.usage(), Access::Read)))?;
        producer.record(self.buffer_usages())
    }

    /// The unfinished work that the launch must come after.
    pub(crate) fn conflicts(self) -> impl Iterator<Item = Completion> {
        self.usages().flat_map(|(usage, access)| usage.conflicts(access))
    }
}
