//! A checked launch that is submitted later, or to another hardware queue than its caller's.

use std::{iter, mem};

use hsa_aql::KernelDispatch;

use super::{ArgumentWriter, Footprint, Kernel, QueueValues};
use crate::Result;
use crate::dispatch::arguments::{BufferUse, Erased};
use crate::dispatch::{Arguments, Grid};
use crate::pools::{Block, Held};
use crate::sync::{Access, Completion, Usage};

/// Keeps its module loaded and its buffers' memory allocated.
#[derive(Clone)]
pub(crate) struct HeldLaunch {
    pub(crate) kernel: Kernel,
    /// Its `kernarg_address` is a placeholder, which [`write`](Self::write) replaces.
    pub(crate) dispatch: KernelDispatch,
    /// As large as the kernel's layout.
    kernargs: Box<[u8]>,
    buffers: Vec<BufferUse>,
    /// One for each of `buffers`.
    owners: Vec<Held>,
    /// Whether an argument has ever led to untracked memory.
    has_untracked: bool,
}

impl HeldLaunch {
    /// Checks a launch on the kernel's own GPU, which the caller has found to suit the kernel.
    pub(crate) fn new(kernel: &Kernel, grid: Grid, arguments: &dyn Arguments) -> Result<Self> {
        let mut kernargs = vec![0; kernel.kernarg_layout().size].into_boxed_slice();
        let (block, mut buffers) = (kernargs.as_mut_ptr(), Vec::new());
        // SAFETY: the block is as large as the layout.
        let (dispatch, _) =
            unsafe { kernel.encode(grid, arguments, block, QueueValues::default, None) }
                .map_err(|problem| kernel.refusal(problem))?;
        let has_untracked = ArgumentWriter::list_buffers(arguments, &mut buffers);
        // SAFETY: `arguments` borrows these buffers.
        let owners = buffers.iter().map(|used| unsafe { hold(used) }).collect();
        Ok(Self { kernel: kernel.clone(), dispatch, kernargs, buffers, owners, has_untracked })
    }

    pub(crate) fn buffers(&self) -> &[BufferUse] {
        &self.buffers
    }

    pub(crate) fn footprint(&self) -> Footprint<'_> {
        // SAFETY: `owners` holds the buffers.
        unsafe { Footprint::new(&self.buffers, self.has_untracked) }
    }

    pub(crate) fn blocks(&self) -> impl Iterator<Item = (&Block, Access)> + Clone {
        self.owners.iter().zip(&self.buffers).map(|(owner, used)| (owner.block(), used.access))
    }

    /// Whether it may touch more than its buffers, or uses a variable that other launches use
    /// unlisted.
    pub(crate) fn is_opaque(&self) -> bool {
        let Footprint { has_untracked, has_variable, .. } = self.footprint();
        has_untracked || has_variable || self.kernel.host_needs().any()
    }

    /// Takes the grid and the values of `other`, if it differs in nothing else. Returns whether it did.
    pub(crate) fn update(&mut self, other: &mut Self) -> bool {
        let is_alike = self.kernel.is_same_as(&other.kernel)
            && self.has_untracked == other.has_untracked
            && self.buffers == other.buffers;
        if is_alike {
            self.dispatch = other.dispatch;
            mem::swap(&mut self.kernargs, &mut other.kernargs);
        }
        is_alike
    }

    /// The usage records of its module and its buffers.
    pub(crate) fn usages(&self) -> impl Iterator<Item = (&Usage, Access)> + Clone {
        let buffers = self.blocks().map(|(block, access)| (&block.usage, access));
        iter::once((self.kernel.module().usage(), Access::Read)).chain(buffers)
    }

    /// The unfinished work that it must come after.
    pub(crate) fn conflicts(&self) -> impl Iterator<Item = Completion> {
        self.usages().flat_map(|(usage, access)| usage.conflicts(access))
    }

    /// Replaces one argument. Returns whether that has changed what the launch may touch.
    pub(crate) fn set_argument(&mut self, index: usize, argument: Erased<'_>) -> Result<bool> {
        // SAFETY: the block is as large as the layout.
        unsafe { self.kernel.rewrite(self.kernargs.as_mut_ptr(), index, argument) }
            .map_err(|problem| self.kernel.refusal(problem))?;
        let new = if let Erased::Buffer(used) = argument { Some(used.at(index)) } else { None };
        let old = self.buffers.iter().position(|used| used.argument as usize == index);
        let becomes_untracked = argument.is_untracked() && !self.has_untracked;
        self.has_untracked |= becomes_untracked;
        if old.map(|old| self.buffers[old]) == new {
            return Ok(becomes_untracked);
        }
        if let Some(old) = old {
            self.buffers.swap_remove(old);
            self.owners.swap_remove(old);
        }
        self.buffers.extend(new);
        // SAFETY: `argument` borrows the buffer.
        self.owners.extend(new.map(|used| unsafe { hold(&used) }));
        Ok(true)
    }

    /// Writes the arguments, for a queue with these values, to the start of `block`. `address` is
    /// the block's address on the GPU.
    pub(crate) fn write(
        &self,
        block: &mut [u8],
        address: u64,
        queue: &QueueValues,
    ) -> KernelDispatch {
        let block = &mut block[..self.kernargs.len()];
        block.copy_from_slice(&self.kernargs);
        self.kernel.write_queue_values(block, queue);
        KernelDispatch { kernarg_address: address, ..self.dispatch }
    }
}

impl Kernel {
    /// Writes the hidden arguments that come from `queue`, to the arguments that `block` starts
    /// with.
    pub(crate) fn write_queue_values(&self, block: &mut [u8], queue: &QueueValues) {
        let block = &mut block[..self.kernarg_layout().size];
        // SAFETY: the block is as large as the layout.
        unsafe { self.0.hidden.write_queue_values(block.as_mut_ptr(), queue) };
    }
}

/// # Safety
///
/// The buffer is borrowed.
unsafe fn hold(used: &BufferUse) -> Held {
    // SAFETY: the caller's promise.
    unsafe { Held::new(used.block(), used.range()) }
}
