//! Takes facts from a report: it checks those that are there, and records those that are not.

use std::fmt::Display;
use std::ops::RangeInclusive;

use anyhow::{Context, Result, ensure};
use hsa_info::report::Agent;
use hsa_info::seam::{self, harmless};

/// ROCr keeps a name in 64 bytes, with a NUL.
const LONGEST_NAME: usize = 63;

/// What was guessed of each agent.
#[derive(Default)]
pub struct Guesses {
    of_machine: Vec<&'static str>,
    of_agents: Vec<(Agent, Vec<&'static str>)>,
}

impl Guesses {
    /// Where facts about `agent` are taken.
    pub fn about<'a>(&'a mut self, agent: &'a Agent) -> Facts<'a> {
        let known = self.of_agents.iter().position(|(other, _)| other == agent);
        let place = known.unwrap_or_else(|| {
            self.of_agents.push((agent.clone(), Vec::new()));
            self.of_agents.len() - 1
        });
        Facts { agent, guessed: &mut self.of_agents[place].1 }
    }

    /// Records a guess about the machine as a whole.
    pub fn add(&mut self, what: &'static str) {
        self.of_machine.push(what);
    }

    /// A line for the machine, and one for each set of agents with the same guesses.
    pub fn list(&self) -> Vec<String> {
        let agents = seam::group_by(self.of_agents.iter().map(|(agent, what)| (what, agent)));
        let agents = agents.into_iter().map(|(what, agents)| (what, seam::agents(agents)));
        ([(&self.of_machine, "the machine".into())].into_iter().chain(agents))
            .filter(|(what, _)| !what.is_empty())
            .map(|(what, subject)| format!("guessed for {subject}: {}", what.join(", ")))
            .collect()
    }
}

/// The facts about one agent.
pub struct Facts<'a> {
    pub agent: &'a Agent,
    guessed: &'a mut Vec<&'static str>,
}

impl Facts<'_> {
    /// The reported value, or else the guess.
    pub fn take<T>(&mut self, what: &'static str, reported: Option<T>, guess: T) -> T {
        if reported.is_none() && !self.guessed.contains(&what) {
            self.guessed.push(what);
        }
        reported.unwrap_or(guess)
    }

    /// The same for a number, which must be in `range` if it is reported.
    pub fn figure<T: TryFrom<u64> + Ord + Copy + Display>(
        &mut self,
        what: &'static str,
        reported: Option<u64>,
        range: RangeInclusive<T>,
        guess: T,
    ) -> Result<T> {
        let (&least, &most) = (range.start(), range.end());
        let check = |value: u64| {
            let fitting = T::try_from(value).ok().filter(|value| range.contains(value));
            fitting.with_context(|| format!("{what}: {value} is not from {least} to {most}"))
        };
        Ok(self.take(what, reported.map(check).transpose()?, guess.clamp(least, most)))
    }

    /// The same for a name.
    pub fn name(&mut self, reported: Option<&str>, guess: &str) -> Result<String> {
        let name = self.take("name", reported, guess);
        check_text("its name", name)?;
        Ok(name.into())
    }
}

/// Refuses text that could not have come from a machine, and would not stay text in its files.
pub fn check_text(what: &str, text: &str) -> Result<()> {
    let length = text.len();
    ensure!(length <= LONGEST_NAME, "{what} has {length} bytes, and the limit is {LONGEST_NAME}");
    ensure!(harmless(text) == text, "{what}, {text:?}, has a control character");
    Ok(())
}
