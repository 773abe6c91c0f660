//! Foresees that the host will wait for a launch as soon as it is submitted.
//!
//! Such a launch closes its own epoch, which saves the GPU a barrier packet. A wrong guess costs one
//! signal and one wide fence, and ends the guessing.

/// How many lone launches in a row the host must have waited for.
const HABIT: u8 = 2;

#[derive(Default)]
pub(super) struct RoundTrips {
    /// The last epoch that had one launch and nothing else.
    lone_epoch: Option<u64>,
    streak: u8,
}

impl RoundTrips {
    pub(super) fn note_lone(&mut self, epoch: u64) {
        self.lone_epoch = Some(epoch);
    }

    /// Call this at the first launch of `epoch`, with the last epoch that the host has waited for.
    pub(super) fn expects_wait(&mut self, epoch: u64, awaited: u64) -> bool {
        let goes_on = self.lone_epoch == Some(awaited) && awaited + 1 == epoch;
        self.streak = if goes_on { HABIT.min(self.streak + 1) } else { 0 };
        if self.streak == HABIT {
            self.note_lone(epoch);
        }
        self.streak == HABIT
    }
}
