//! One recorded call, with all that it refers to.

use std::convert::Infallible;

use hsa_aql::{KernelDispatch, Packet};

use crate::Result;
use crate::dispatch::arguments::Erased;
use crate::dispatch::footprint::Footprint;
use crate::dispatch::kernel::{Launch, QueueValues, Resource};
use crate::dispatch::{Arguments, Kernel, LaunchOptions};
use crate::pools::Held;
use crate::sync::Access;

pub(super) enum Step {
    Launch(Box<RecordedLaunch>),
    Copy { to: Held, from: Held },
    Fill { to: Held, pattern: Box<[u8]> },
}

pub(super) struct RecordedLaunch {
    pub(super) kernel: Kernel,
    pub(super) options: LaunchOptions,
    /// Each with its position among the arguments, unless it was declared.
    pub(super) buffers: Vec<(Option<usize>, Held, Access)>,
    dispatch: KernelDispatch,
    /// As large as the kernel's layout.
    kernargs: Box<[u8]>,
}

/// What a new argument has made stale.
pub(super) enum Change {
    Value,
    Buffer,
}

impl Step {
    pub(super) fn launch(&self) -> Option<&RecordedLaunch> {
        if let Self::Launch(launch) = self { Some(launch) } else { None }
    }
}

impl RecordedLaunch {
    pub(super) fn new(launch: &Launch<'_, impl Arguments>, options: LaunchOptions) -> Self {
        let kernel = launch.kernel();
        let mut kernargs = vec![0; kernel.kernarg_layout().size].into_boxed_slice();
        // SAFETY: the block is as large as the layout.
        let dispatch = unsafe { launch.write(kernargs.as_mut_ptr(), &QueueValues::default()) };
        let mut buffers = Vec::new();
        let Ok(()) = launch.try_each_buffer(|index, block, addresses, access| {
            // SAFETY: the launch borrows this range of the block's buffer.
            buffers.push((index, unsafe { Held::new(block, addresses) }, access));
            Ok::<(), Infallible>(())
        });
        Self { kernel: kernel.clone(), options, buffers, dispatch, kernargs }
    }

    pub(super) fn set_argument(&mut self, index: usize, argument: Erased<'_>) -> Result<Change> {
        let (kernel, gpu) = (&self.kernel, self.kernel.module().agent());
        let block = self.kernargs.as_mut_ptr();
        Kernel::check_reach(gpu, index, argument)
            // SAFETY: the block is as large as the layout.
            .and_then(|()| unsafe { kernel.rewrite_argument(block, index, argument) })
            .map_err(|problem| kernel.refusal(gpu, problem))?;

        let had_buffer = self.buffers.extract_if(.., |(at, ..)| *at == Some(index)).count() > 0;
        if let Erased::Buffer(used) = argument {
            // SAFETY: the argument borrows this range of the block's buffer.
            let held = unsafe { Held::new(used.block, used.range()) };
            self.buffers.push((Some(index), held, used.access));
            return Ok(Change::Buffer);
        }
        Ok(if had_buffer { Change::Buffer } else { Change::Value })
    }

    /// Writes its arguments to the start of `block`, which GPUs find at `address`.
    pub(super) fn encode(&self, block: &mut [u8], address: u64, queue: &QueueValues) -> Packet {
        let block = &mut block[..self.kernargs.len()];
        block.copy_from_slice(&self.kernargs);
        // SAFETY: the block is as large as the layout.
        unsafe { self.kernel.rewrite_queue_values(block.as_mut_ptr(), queue) };
        self.options.packet(KernelDispatch { kernarg_address: address, ..self.dispatch })
    }
}

impl Footprint for RecordedLaunch {
    fn try_each_resource<E>(
        &self,
        mut visit: impl FnMut(Resource<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        visit(Resource::module(self.kernel.module()))?;
        self.buffers.iter().try_for_each(|(_, held, access)| visit(Resource::held(held, *access)))
    }
}
