//! Runs a recording on a queue.

use std::panic::Location;
use std::ptr;

use hsa_aql::Scope;

use super::Queue;
use super::bare::Reading;
use super::channel::Locked;
use super::launch::{push_epilogue, timer_for};
use crate::Result;
use crate::dispatch::Recording;
use crate::dispatch::hostcall::{Epilogue, Provided};
use crate::dispatch::recording::{Piece, Stretch};
use crate::hsa::process;
use crate::pools::Origin;
use crate::pools::Overwrite;
use crate::sync::{Doorbell, Obstacle, WorkSet};

impl Queue {
    /// Submits the steps of `recording` in order, as if their calls were made again on a
    /// [batch](Self::batch).
    ///
    /// The recording can be changed, replayed again or dropped at once. The call blocks only while
    /// the queue is full, or where a [copy](crate::Submit::copy) would block. If it fails, the
    /// steps before the failure have been submitted.
    ///
    /// # Safety
    ///
    /// Each launch must meet the contract of [`launch_with`](crate::Submit::launch_with), with its
    /// current arguments and with the contents that its buffers will have.
    ///
    /// The compiler does not see which buffers the call uses, so the caller upholds the borrow
    /// rules: nothing borrows a buffer that the recording writes, and nothing mutably borrows a
    /// buffer that it reads. Slices, host slices and other threads' replays all count.
    #[doc(alias = "hipGraphLaunch")]
    #[track_caller]
    pub unsafe fn replay(&mut self, recording: &mut Recording) -> Result<()> {
        process::check()?;
        recording.check_is_for(self.agent())?;
        if let Some(capture) = &mut self.capture {
            return capture.append(recording);
        }
        let caller = Location::caller();
        self.on_best_hardware_queue(|queue| {
            let mut has_begun = false;
            queue.submitter.must_stay = true;
            // SAFETY: the caller's promise.
            let outcome = unsafe { queue.submit_recording(recording, caller, &mut has_begun) };
            recording.kept().iter().for_each(|memory| queue.keep_for_work_so_far(memory));
            queue.submitter.must_stay = false;
            match outcome {
                // A replay that has begun must not start again on another hardware queue.
                Err(error) if has_begun => Ok(Err(error)),
                outcome => outcome.map(Ok),
            }
        })?
    }

    /// # Safety
    ///
    /// As for [`replay`](Self::replay).
    unsafe fn submit_recording(
        &mut self,
        recording: &mut Recording,
        caller: &Location<'_>,
        has_begun: &mut bool,
    ) -> Result<()> {
        let needs = recording.prepare(&self.channel.timeline, self.channel.debug_turn.is_some());
        let provided = self.channel.provide(needs)?;
        let batch = self.batch();
        recording.try_each_piece(provided.values(batch.0.channel.values), |piece| {
            let before = batch.0.submitter.packets_end;
            // SAFETY: the caller vouches for the kernels, and lends the buffers for this call.
            let outcome = unsafe {
                match piece {
                    Piece::Launches(stretch) => batch.0.submit_stretch(stretch, &provided, caller),
                    Piece::Copy { to, from, plan } => batch.0.submit_copy(
                        to.bytes_mut(),
                        Origin::Buffer(from.bytes()),
                        plan,
                        Doorbell::Later,
                    ),
                    Piece::Fill { to, pattern } => {
                        batch.0.submit_fill(to.bytes_mut(), pattern, Doorbell::Later)
                    }
                    Piece::Pageable { to, from, plan } => {
                        let [to, from] =
                            [to, from].map(|it| ptr::with_exposed_provenance_mut(it.0 as usize));
                        batch.0.submit_bare_copy(
                            (to, from),
                            plan,
                            Reading::InItsTurn,
                            Doorbell::Later,
                        )
                    }
                    Piece::Call(callback) => {
                        let callback = callback.clone();
                        batch.0.call(move |outcome| callback(outcome)).map(drop)
                    }
                }
            };
            *has_begun |= outcome.is_ok() || batch.0.submitter.packets_end != before;
            outcome
        })
    }

    /// # Safety
    ///
    /// As for [`attempt_stretch`].
    unsafe fn submit_stretch(
        &mut self,
        mut stretch: Stretch<'_>,
        provided: &Provided,
        caller: &Location<'_>,
    ) -> Result<()> {
        let Self { channel, submitter, .. } = self;
        let overwrites = stretch.overwrite(&channel.timeline);
        while !stretch.packets().is_empty() {
            let next = if channel.debug_turn.is_some() { stretch.first() } else { stretch };
            // Blits need only their ranges, which matters in a buffer that a failure has spoiled in part.
            let mut earlier = next.conflicts_if_spoiled(&channel.timeline);
            // SAFETY: the caller's promise.
            let attempt = |locked: &mut Locked| unsafe {
                attempt_stretch(locked, next, provided, &mut earlier)
            };
            let submit = |submitter: &mut _| channel.submit(submitter, true, attempt);
            let submitted =
                channel.alone_if_debugging(submitter, next.first_launch(), caller, submit)?;
            stretch = stretch.skip(submitted);
        }
        overwrites.into_iter().for_each(Overwrite::confirm);
        Ok(())
    }
}

/// Submits as much of `stretch` as the open epoch has room for, and returns how many packets that
/// was. The doorbell is left to the caller.
///
/// # Safety
///
/// The stretch was encoded for this queue, and for what its services have `provided`. Its kernels
/// touch only their modules and buffers, which the caller lends.
unsafe fn attempt_stretch(
    locked: &mut Locked,
    stretch: Stretch<'_>,
    provided: &Provided,
    earlier: &mut Option<WorkSet>,
) -> Result<usize, Obstacle> {
    let (producer, kernel) = (&mut locked.producer, &stretch.first_launch().kernel);
    producer.close_if_full();
    // A launch that has an epilogue is a stretch by itself.
    let epilogue = provided.epilogue(kernel);
    producer.make_room(1 + epilogue.as_ref().map_or(0, |_| Epilogue::PACKETS))?;
    stretch.record(producer, earlier)?;
    // A trace that has begun during this replay cannot time the launches of a PM4 buffer.
    let timer =
        if stretch.is_pm4() { 0 } else { timer_for(producer, kernel, stretch.first_transfer())? };
    let most = if producer.is_traced() { 1 } else { producer.room_in_epoch() };
    let count = stretch.packets().len().min(most as usize);
    let (first, rest) = (stretch.packets()[0], &stretch.packets()[1..count]);
    if epilogue.is_some() {
        producer.acquire_at_system_scope();
    }
    let first = match producer.begin_launches(stretch.descriptors(count)) {
        Scope::System => first.acquire(Scope::System),
        _ => first,
    };
    // SAFETY: there is room, and the open epoch keeps the code, the buffers and the arguments until
    // it finishes.
    unsafe {
        producer.push(first.barrier(true).completion(timer), false, Doorbell::Later);
        producer.push_all(rest);
        push_epilogue(producer, epilogue, Doorbell::Later);
    }
    Ok(count)
}
