//! Runs a recording on a queue.

use std::panic::Location;

use super::Queue;
use super::channel::WhenFull;
use crate::dispatch::hostcall::Provided;
use crate::dispatch::recording::{Part, Stretch};
use crate::dispatch::{Recording, Submit};
use crate::hsa::process;
use crate::{Error, Result};

impl Queue {
    /// Submits the steps of `recording`, as a [batch](Self::batch) of the calls that recorded them.
    ///
    /// The recording can be changed, replayed again or dropped at once. The call blocks only while
    /// the queue is full, or a [copy](Submit::copy) would. If it fails, the steps before the
    /// failure have been submitted.
    ///
    /// # Safety
    ///
    /// Each launch keeps to the contract of [`launch_with`](Submit::launch_with), with the
    /// arguments that it has now and what its buffers will hold.
    ///
    /// The compiler does not see which buffers the call uses. It must be one that it would accept
    /// if they were passed: nothing borrows a buffer that the recording writes, and nothing borrows
    /// mutably one that it reads. Slices, host slices and other threads' replays all count.
    #[doc(alias = "hipGraphLaunch")]
    #[track_caller]
    pub unsafe fn replay(&mut self, recording: &mut Recording) -> Result<()> {
        process::check()?;
        if recording.agent() != self.agent() {
            let (owner, agent) = (recording.agent().to_string(), self.agent().to_string());
            return Err(Error::ForeignRecording { owner, agent });
        }
        let provided = self.channel.provide(recording.needs())?;
        let (batch, caller) = (self.batch(), Location::caller());
        recording.try_each_part(provided.values(batch.0.channel.values), |part| {
            // SAFETY: the caller vouches for the kernels, and lends the buffers for this call.
            unsafe {
                match part {
                    Part::Launches(stretch) => batch.0.submit_stretch(stretch, &provided, caller),
                    Part::Copy { to, from } => batch.0.copy(to.bytes_mut(), from.bytes()),
                    Part::Fill { to, pattern } => batch.0.fill_pattern(to.bytes_mut(), pattern),
                }
            }
        })
    }

    /// # Safety
    ///
    /// As for [`Producer::submit_stretch`](super::Producer::submit_stretch).
    unsafe fn submit_stretch(
        &mut self,
        mut stretch: Stretch<'_>,
        provided: &Provided,
        caller: &Location<'_>,
    ) -> Result<()> {
        while !stretch.packets().is_empty() {
            let part = if self.channel.turn.is_some() { stretch.first() } else { stretch };
            // SAFETY: the caller's promise.
            let step =
                |producer: &mut super::Producer| unsafe { producer.submit_stretch(part, provided) };
            let submit = |queue: &mut Self| queue.in_order(WhenFull::Wait(queue.timeout), step);
            stretch =
                stretch.skip(self.alone_if_debugging(part.kernel(0), &part, caller, submit)?);
        }
        Ok(())
    }
}
