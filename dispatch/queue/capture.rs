//! Has a queue record its work in place of running it.

use super::Queue;
use crate::dispatch::Recording;
use crate::{Error, Result};

impl Queue {
    /// Adds all that this queue is given to `recording`, until [`end_capture`](Self::end_capture):
    /// launches, batches, copies, fills and replays. So code that takes a queue records unchanged.
    ///
    /// Allocations are made at once, and the recording keeps what is [freed](Self::free_raw). Waits,
    /// signals, callbacks and cooperative launches fail with [`Capturing`](Error::Capturing), and so
    /// does a wait for a [`mark`](Self::mark). The capture goes on after an error. An empty recording
    /// takes on the queue's [dataflow order](Self::set_dataflow).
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

    /// The recording so far, during a capture. It can be given a [callback](Recording::call).
    #[doc(alias = "hipStreamIsCapturing", alias = "hipStreamGetCaptureInfo")]
    pub fn capture(&mut self) -> Option<&mut Recording> {
        self.capture.as_deref_mut()
    }

    pub(super) fn refuse_in_capture(&self, call: &'static str) -> Result<()> {
        self.capture.as_ref().map_or(Ok(()), |_| Err(Error::Capturing { call }))
    }
}
