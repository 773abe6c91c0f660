//! Finds out whether a memory fault of this process may have gone unseen.
//!
//! The driver's event holds only the latest fault, so of two GPUs that fault at once it may name
//! just one. Each GPU's log shows every fault, but not whose it was. So a log never fails a GPU. It
//! can only show that a GPU has had no fault.

use std::collections::BTreeSet;
use std::mem;

/// GPUs are given by the driver's ids. Time passes in rounds, and a round ends only after a pause
/// with no event.
#[derive(Default)]
pub(super) struct Audit {
    /// The GPUs that events have named in this round.
    named: BTreeSet<u32>,
    /// Older kernels log a fault before they set the event, maybe in the round before.
    logged_last_round: BTreeSet<u32>,
}

impl Audit {
    pub(super) fn note_event(&mut self, gpu_id: u32) {
        self.named.insert(gpu_id);
    }

    /// Ends a round in which these GPUs `logged` a fault. Returns whether one may have been missed.
    pub(super) fn end_round(
        &mut self,
        logged: BTreeSet<u32>,
        is_lost: impl Fn(u32) -> bool,
    ) -> bool {
        let recent = &logged | &self.logged_last_round;
        self.logged_last_round = logged;
        let named = mem::take(&mut self.named);
        // A named GPU with an empty log shows that the logs are not complete. The driver logs
        // nothing when it faults every GPU because the process has unmapped locked memory.
        let is_explained = named.is_subset(&recent) && recent.into_iter().all(is_lost);
        !named.is_empty() && !is_explained
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each round has the GPUs that events name, and those that log a fault.
    fn ends_in_doubt(rounds: &[(&[u32], &[u32])]) -> bool {
        let (mut audit, mut lost) = (Audit::default(), Vec::new());
        rounds.iter().any(|&(named, logged)| {
            named.iter().for_each(|&gpu| audit.note_event(gpu));
            lost.extend_from_slice(named);
            audit.end_round(logged.iter().copied().collect(), |gpu| lost.contains(&gpu))
        })
    }

    #[test]
    fn faults_that_events_and_logs_agree_on_leave_no_doubt() {
        assert!(!ends_in_doubt(&[(&[1, 2], &[1, 2])]));
        assert!(!ends_in_doubt(&[(&[1], &[1]), (&[2], &[2])]));
        assert!(!ends_in_doubt(&[(&[], &[1]), (&[1], &[])]));
    }

    #[test]
    fn another_gpus_log_counts_only_around_a_fault_of_ours() {
        assert!(ends_in_doubt(&[(&[1], &[1, 2])]));
        assert!(ends_in_doubt(&[(&[], &[2]), (&[1], &[1])]));
        assert!(!ends_in_doubt(&[(&[], &[2]), (&[], &[]), (&[1], &[1]), (&[], &[2])]));
    }

    #[test]
    fn logs_that_lack_a_known_fault_prove_nothing() {
        assert!(ends_in_doubt(&[(&[1], &[])]));
    }
}
