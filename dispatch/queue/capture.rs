//! Has a queue record its work in place of running it.

use super::Queue;
use crate::dispatch::Recording;
use crate::{Error, Result};

impl Queue {
    /// Adds this queue's launches, batches, copies, fills and replays to `recording` instead of
    /// running them, until [`end_capture`](Self::end_capture). So code that takes a queue can be
    /// recorded unchanged.
    ///
    /// Allocations still happen at once, and the recording keeps memory that is
    /// [freed](Self::free_raw). Waits, signals, callbacks and cooperative launches fail with
    /// [`Capturing`](Error::Capturing), and so does a wait for a [`mark`](Self::mark). The capture
    /// goes on after an error. If `recording` is empty, it inherits the queue's
    /// [dataflow order](Self::set_dataflow).
    #[doc(alias = "hipStreamBeginCapture")]
    pub fn begin_capture(&mut self, mut recording: Recording) -> Result<()> {
        self.refuse_in_capture("a second capture")?;
        recording.check_is_for(self.agent())?;
        if self.submitter.is_dataflow && recording.is_empty() {
            // SAFETY: the recording gets only this queue's launches, whose caller has promised as much.
            unsafe { recording.set_dataflow(true) };
        }
        self.capture = Some(Box::new(recording));
        Ok(())
    }

    /// Ends the capture, if there is one, and returns its recording.
    #[doc(alias = "hipStreamEndCapture")]
    pub fn end_capture(&mut self) -> Option<Recording> {
        self.capture.take().map(|recording| *recording)
    }

    /// The recording that is being captured, or `None` outside a capture. Use it to add a
    /// [callback](Recording::call).
    #[doc(alias = "hipStreamIsCapturing", alias = "hipStreamGetCaptureInfo")]
    pub fn capture(&mut self) -> Option<&mut Recording> {
        self.capture.as_deref_mut()
    }

    pub(super) fn refuse_in_capture(&self, call: &'static str) -> Result<()> {
        self.capture.as_ref().map_or(Ok(()), |_| Err(Error::Capturing { call }))
    }
}
