//! What a die has started and not finished. Nothing here runs until a command waits, and then the
//! newest dispatch runs first.

use std::collections::VecDeque;

use hsa_sim_isa::{Fault, Progress};

use super::super::error::Problem;
use super::chip::Chip;
use super::command::Release;
use super::launch::Launch;
use crate::device::queue::Turn;

const MOST_IN_FLIGHT: usize = 64;
/// After so many turns a dispatch is suspected of spinning, and lets others run.
const TURNS_IN_A_ROW: u32 = 64;

/// How far a die has come.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Step {
    Command,
    /// A dispatch or a release has finished.
    Retired,
    /// A dispatch has used up a turn.
    Ran,
    /// A dispatch may be waiting for another.
    Yielded,
    Stuck,
}

pub struct Pipe {
    die: u32,
    dispatches: u64,
    /// In the order in which they get to run.
    launches: VecDeque<Launch>,
    /// Each with the number of dispatches before it, and the id of its packet.
    releases: VecDeque<(Release, u64, u64)>,
    turns: u32,
}

impl Pipe {
    pub fn new(die: u32) -> Self {
        Self { die, dispatches: 0, launches: VecDeque::new(), releases: VecDeque::new(), turns: 0 }
    }

    pub fn dispatches(&self) -> u64 {
        self.dispatches
    }

    pub fn is_empty(&self) -> bool {
        self.launches.is_empty() && self.releases.is_empty()
    }

    pub fn is_full(&self) -> bool {
        self.launches.len() >= MOST_IN_FLIGHT
    }

    /// Whether none of the first `count` dispatches still runs.
    pub fn has_retired(&self, count: u64) -> bool {
        self.launches.iter().all(|launch| launch.number > count)
    }

    /// Counts a dispatch. `launch` gets its number, and makes this die's share if there is one.
    pub fn start(&mut self, launch: impl FnOnce(u64) -> Option<Launch>) {
        self.dispatches += 1;
        if let Some(launch) = launch(self.dispatches) {
            self.launches.push_front(launch);
        }
    }

    pub fn defer(&mut self, release: Release, packet: u64) {
        self.releases.push_back((release, self.dispatches, packet));
    }

    /// Performs the oldest release, if everything before it has ended.
    pub fn release(
        &mut self,
        turn: &mut Turn<'_>,
        chip: &Chip,
        oldest_kernel: Option<u64>,
    ) -> Result<bool, Fault> {
        let Some(&(ref release, after, packet)) = self.releases.front() else { return Ok(false) };
        if !self.has_retired(after) || oldest_kernel.is_some_and(|id| id < packet) {
            return Ok(false);
        }
        release.flush.perform(turn, self.die);
        if let Some((to, from)) = &release.write {
            to.write(turn, chip, from)?;
        }
        release.interrupt.inspect(|&context| turn.events.interrupt(context));
        self.releases.pop_front();
        Ok(true)
    }

    pub fn advance(
        &mut self,
        turn: &mut Turn<'_>,
        chip: &Chip,
        oldest_kernel: Option<u64>,
    ) -> Result<Step, Problem> {
        if self.release(turn, chip, oldest_kernel)? {
            return Ok(Step::Retired);
        }
        let Some(launch) = self.launches.front_mut() else { return Ok(Step::Stuck) };
        let step = match launch.advance(turn)? {
            Progress::Preempted if self.turns < TURNS_IN_A_ROW => Step::Ran,
            Progress::Preempted | Progress::Sleeping => {
                self.launches.rotate_left(1);
                Step::Yielded
            }
            Progress::Finished => {
                self.launches.pop_front();
                Step::Retired
            }
        };
        self.turns = if step == Step::Ran { self.turns + 1 } else { 0 };
        Ok(step)
    }
}
