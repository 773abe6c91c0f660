//! Which of the reports in a paste is meant.

use crate::report::{Report, Source};

pub struct Candidate {
    pub report: Report,
    /// Where it starts in the paste.
    pub line: usize,
    /// How much of it was understood, in its format's own measure.
    pub size: usize,
    /// What ended it before the end of the paste, and where.
    pub damage: Option<String>,
}

#[derive(Default)]
pub struct Choice {
    pub fullest: Option<Candidate>,
    /// How many there are, without excerpts.
    pub reports: usize,
}

impl Choice {
    /// Of equals, the first stays.
    pub fn offer(&mut self, candidate: Candidate) {
        self.reports += usize::from(!candidate.is_excerpt());
        if self.fullest.as_ref().is_none_or(|fullest| candidate.rank() > fullest.rank()) {
            self.fullest = Some(candidate);
        }
    }
}

impl Candidate {
    /// Such as the `rocminfo | grep Name` that bug templates ask for.
    fn is_excerpt(&self) -> bool {
        let Report { cut_off, failure, system, agents, check, .. } = &self.report;
        let has_substance = failure.is_some()
            || check.is_some()
            || system.runtime_version.is_some()
            || agents.iter().any(|agent| !agent.pools.is_empty());
        *cut_off && !has_substance
    }

    fn rank(&self) -> impl Ord {
        let Report { agents, cut_off, source, .. } = &self.report;
        (!self.is_excerpt(), agents.len(), !cut_off, *source != Source::Rocminfo, self.size)
    }
}
