//! The one path of a launch, from a queue, a stream, a batch or a shared queue.
//!
//! Under the queue's lock, a launch finds room, checks and writes its arguments, records what it
//! uses, and gives its packet to the [producer](crate::sync::Producer). An obstacle ends that
//! attempt before anything is submitted, and [`Channel::submit`] clears it and tries again.

use std::hint;
use std::mem::MaybeUninit;
use std::panic::Location;

use super::channel::{Channel, Locked};
use super::submitter::Submitter;
use super::{Queue, StreamOrder};
use crate::Result;
use crate::dispatch::arguments::BufferUse;
use crate::dispatch::copy::Transfer;
use crate::dispatch::hostcall::{Epilogue, Provided};
use crate::dispatch::kernel::{BufferRoom, Footprint, HeldLaunch};
use crate::dispatch::{ArgumentWriter, Arguments, Grid, Kernel, LaunchOptions};
use crate::sync::{Access, Doorbell, Obstacle, Producer, Usage, WorkSet};

/// What a caller asks to launch, besides its arguments.
#[derive(Clone, Copy)]
pub(super) struct Launch<'a> {
    pub(super) kernel: &'a Kernel,
    pub(super) grid: Grid,
    pub(super) options: LaunchOptions,
    pub(super) doorbell: Doorbell,
    /// Set for a built-in copy or fill.
    pub(super) transfer: Option<&'a Transfer>,
}

impl<'a> Launch<'a> {
    #[inline(always)]
    pub(super) fn new(
        kernel: &'a Kernel,
        grid: Grid,
        options: LaunchOptions,
        doorbell: Doorbell,
    ) -> Self {
        Self { kernel, grid, options, doorbell, transfer: None }
    }
}

impl Queue {
    /// # Safety
    ///
    /// As for [`launch_with`](crate::Submit::launch_with).
    #[inline(always)]
    #[track_caller]
    pub(super) unsafe fn submit_launch(
        &mut self,
        launch: Launch<'_>,
        arguments: impl Arguments,
    ) -> Result<()> {
        if self.capture.is_none()
            // SAFETY: the caller's promise.
            && unsafe { self.channel.launch_at_once(&mut self.submitter, launch, &arguments) }
        {
            return Ok(());
        }
        // Copied here, or every launch would store both for a call that it does not make.
        let (launch, arguments) = hint::black_box((launch, arguments));
        // SAFETY: the caller's promise.
        unsafe { self.choose_and_launch(launch, &arguments, Location::caller()) }
    }

    /// # Safety
    ///
    /// As for [`launch_with`](crate::Submit::launch_with).
    #[cold]
    unsafe fn choose_and_launch(
        &mut self,
        launch: Launch<'_>,
        arguments: &dyn Arguments,
        caller: &Location<'_>,
    ) -> Result<()> {
        if let Some(recording) = &mut self.capture {
            return recording.add_launch(launch.kernel, launch.grid, arguments, launch.options);
        }
        // SAFETY: the caller's promise.
        self.on_best_hardware_queue(|Self { channel, submitter, .. }| unsafe {
            channel.prepare_and_launch(submitter, launch, arguments, caller)
        })
    }
}

impl Channel {
    /// The first attempt, which is compiled into the caller for its types of arguments. Returns
    /// `false` if the launch needs [`prepare_and_launch`](Self::prepare_and_launch).
    ///
    /// # Safety
    ///
    /// As for [`launch_with`](crate::Submit::launch_with).
    #[inline(always)]
    pub(super) unsafe fn launch_at_once(
        &self,
        submitter: &mut Submitter,
        launch: Launch<'_>,
        arguments: &impl Arguments,
    ) -> bool {
        let order = submitter.order();
        launch.kernel.ready_on() == self.ready_on
            && self
                .try_submit(
                    submitter,
                    true,
                    #[inline(always)]
                    // SAFETY: the caller's promise. The kernel suits, and needs no service.
                    |locked| unsafe {
                        self.attempt_launch(locked, launch, order, arguments, None, &mut None)
                    },
                )
                .is_ok()
    }

    /// # Safety
    ///
    /// As for [`launch_at_once`](Self::launch_at_once).
    #[cold]
    pub(super) unsafe fn prepare_and_launch(
        &self,
        submitter: &mut Submitter,
        launch: Launch<'_>,
        arguments: &dyn Arguments,
        caller: &Location<'_>,
    ) -> Result<()> {
        launch.kernel.check_suits(&self.gpu, self.max_kernarg_size)?;
        let (provided, mut earlier) = (self.provide(launch.kernel.host_needs())?, None);
        let order = submitter.order();
        // SAFETY: the caller's promise.
        let attempt = |locked: &mut Locked| unsafe {
            self.attempt_launch(locked, launch, order, arguments, Some(&provided), &mut earlier)
        };
        let submit = |submitter: &mut _| self.submit(submitter, launch.options.blocks, attempt);
        if self.debug_turn.is_none() {
            return submit(submitter);
        }
        let held = HeldLaunch::new(launch.kernel, launch.grid, arguments)?;
        self.alone_if_debugging(submitter, &held, caller, submit)
    }

    /// # Safety
    ///
    /// As for [`launch_at_once`](Self::launch_at_once). The kernel suits this queue, whose services
    /// have `provided` for it.
    #[inline(always)]
    pub(super) unsafe fn attempt_launch(
        &self,
        locked: &mut Locked,
        launch: Launch<'_>,
        order: StreamOrder,
        arguments: &(impl Arguments + ?Sized),
        provided: Option<&Provided>,
        earlier: &mut Option<WorkSet>,
    ) -> Result<(), Obstacle> {
        let Launch { kernel, grid, options, doorbell, transfer } = launch;
        let (producer, queue) = (&mut locked.producer, &mut *locked.queue);
        let (layout, prints) =
            (kernel.kernarg_layout(), provided.is_some() && kernel.host_needs().printf_buffer);
        let calls_host = provided.is_some() && kernel.host_needs().any();
        let packets = if prints { 1 + Epilogue::PACKETS } else { 1 };
        let room = queue.kernargs.next_block(layout, producer);
        let room = room.and_then(|block| producer.make_room(packets).map(|()| block));

        // A launch that finds no room is still checked, so that a bad one does not wait to be told.
        let block = room.unwrap_or_else(|_| queue.kernargs.spare_block());
        let values = || provided.map_or(self.values, |provided| provided.values(self.values));
        let mut buffers: BufferRoom = [const { MaybeUninit::uninit() }; _];
        // SAFETY: the block is free, and as large as the layout.
        let (mut dispatch, permitted) = unsafe {
            kernel.encode(grid, arguments, block, values, Some((producer, &mut buffers)))
        }
        .map_err(|problem| kernel.refusal(problem))?;
        room?;

        let module = kernel.module().usage();
        let may_overlap = order.is_dataflow || options.is_independent || queue.is_shared;
        let (has_barrier, options) = match permitted {
            Some(footprint) if producer.has_permit(module, Access::Read) => {
                producer.use_epoch();
                producer.record_permitted(module, Access::Read);
                for used in footprint.buffers {
                    // SAFETY: `arguments` borrows the buffers.
                    producer.record_permitted(&unsafe { used.block() }.usage, used.access);
                }
                let has_untracked = footprint.has_untracked || calls_host;
                match may_overlap {
                    true => queue.overlap.join(
                        Footprint { has_untracked, ..footprint },
                        producer.epoch_packets(),
                        order,
                        options,
                    ),
                    false => (true, options),
                }
            }
            _ => {
                let has_untracked = ArgumentWriter::list_buffers(arguments, &mut queue.buffers);
                // SAFETY: `arguments` borrows the buffers.
                unsafe { record_without_permits(producer, module, &queue.buffers, earlier) }?;
                // SAFETY: as above.
                let footprint =
                    unsafe { Footprint::new(&queue.buffers, has_untracked || calls_host) };
                match may_overlap {
                    true => queue.overlap.join_out_of_line(
                        footprint,
                        producer.epoch_packets(),
                        order,
                        options,
                    ),
                    false => (true, options),
                }
            }
        };
        let timer =
            timer_for(producer, kernel, transfer).inspect_err(|_| queue.overlap.end_group())?;
        dispatch.kernarg_address = queue.kernargs.take(block, layout, producer);
        if prints {
            producer.acquire_at_system_scope();
        }
        let acquire = options.acquire.max(producer.begin_launches(&[kernel.raw()]));
        let packet =
            options.packet(dispatch).acquire(acquire).barrier(has_barrier).completion(timer);
        // The packet that closes an epoch is its last, and has the epoch's signal.
        let can_close = timer == 0 && !prints;
        let closes = can_close
            && (transfer.is_some_and(|it| it.closes)
                || producer.is_last_launch(options.is_independent));
        // SAFETY: there is room, and the open epoch keeps the code, the buffers and the arguments
        // until it finishes.
        unsafe {
            producer.push(packet, closes, doorbell);
            if !can_close {
                push_epilogue(producer, provided.and_then(|it| it.epilogue(kernel)), doorbell);
                producer.close_if_full();
            }
        }
        Ok(())
    }
}

/// The completion signal that times the next launch for a trace, or 0.
#[inline(always)]
pub(super) fn timer_for(
    producer: &Producer,
    kernel: &Kernel,
    transfer: Option<&Transfer>,
) -> Result<u64, Obstacle> {
    match transfer {
        Some(&Transfer { timer: timer @ 1.., .. }) => Ok(timer),
        _ => producer.timer(move |trace, queue, epoch| match transfer {
            Some(transfer) => trace.blit(transfer.direction, transfer.bytes, epoch),
            None => trace.dispatch(&kernel.info().name, &queue.to_string(), epoch),
        }),
    }
}

/// # Safety
///
/// The buffers are borrowed.
#[cold]
unsafe fn record_without_permits(
    producer: &mut Producer,
    module: &Usage,
    buffers: &[BufferUse],
    earlier: &mut Option<WorkSet>,
) -> Result<(), Obstacle> {
    // SAFETY: the caller's promise.
    let buffers = buffers.iter().map(|used| (&unsafe { used.block() }.usage, used.access));
    producer.record_all(buffers.chain([(module, Access::Read)]), earlier)
}

/// Adds the packets that follow a kernel which prints into a buffer.
///
/// # Safety
///
/// That launch has just been pushed, and there is room for them.
#[cold]
pub(super) unsafe fn push_epilogue(
    producer: &mut Producer,
    epilogue: Option<Epilogue>,
    doorbell: Doorbell,
) {
    for packet in epilogue.into_iter().flat_map(Epilogue::commit) {
        // SAFETY: the caller's promise, and the services keep the packet's signals.
        unsafe { producer.push(packet, false, doorbell) };
    }
}
