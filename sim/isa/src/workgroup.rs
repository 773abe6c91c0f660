//! Runs a workgroup, one wave at a time.

use fastrand::Rng;

use crate::execute::{Flow, Interpreter, Surroundings};
use crate::wave::{JUNK, Wave};
use crate::{Platform, Stop};

/// Hardware hands out group memory in blocks of this many bytes.
const GROUP_MEMORY_GRANULE: usize = 512;

/// The instructions that a wave may run in a turn, before it is suspected of spinning.
const ALLOWANCE: u32 = 2048;

/// Why a workgroup has stopped running.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Turn {
    Ended,
    /// A wave sleeps, and the others cannot go on or sleep too.
    Slept,
    /// A wave has used up its allowance.
    UsedUp,
    /// The budget has run out. The same turn goes on next time.
    Interrupted,
}

#[derive(Debug)]
pub(crate) struct Workgroup {
    /// The waves that have not ended, in the order in which they run.
    members: Vec<Member>,
    memory: Vec<u8>,
}

#[derive(Debug)]
struct Member {
    wave: Box<Wave>,
    /// What its last instruction asked for.
    flow: Flow,
    allowance: u32,
}

impl Workgroup {
    pub(crate) fn new(waves: impl Iterator<Item = Wave>, memory_size: u32, rng: &mut Rng) -> Self {
        let member = |wave| Member { wave: Box::new(wave), flow: Flow::Next, allowance: ALLOWANCE };
        let mut members: Vec<_> = waves.map(member).collect();
        rng.shuffle(&mut members);
        let words = (memory_size as usize).next_multiple_of(GROUP_MEMORY_GRANULE) / 4;
        Self { members, memory: JUNK.to_le_bytes().repeat(words) }
    }

    /// Has a turn, and takes the instructions that it runs off `budget`.
    pub(crate) fn run(
        &mut self,
        interpreter: &mut Interpreter,
        platform: &mut dyn Platform,
        overrun: &mut Option<u32>,
        budget: &mut u32,
        rng: &mut Rng,
    ) -> Result<Turn, Stop> {
        loop {
            let mut surroundings =
                Surroundings { platform, group_memory: &mut self.memory, overrun };
            for member in &mut self.members {
                while member.flow == Flow::Next && member.allowance > 0 {
                    if *budget == 0 {
                        return Ok(Turn::Interrupted);
                    }
                    member.flow = interpreter.step(&mut member.wave, &mut surroundings)?;
                    member.allowance -= 1;
                    *budget -= 1;
                }
            }
            self.members.retain(|member| member.flow != Flow::End);
            if self.members.is_empty() {
                return Ok(Turn::Ended);
            }
            rng.shuffle(&mut self.members);
            if self.members.iter().any(|member| member.flow != Flow::Barrier) {
                return Ok(self.end_turn());
            }
            self.members.iter_mut().for_each(|member| member.flow = Flow::Next);
        }
    }

    fn end_turn(&mut self) -> Turn {
        let is_busy = self.members.iter().any(|member| member.flow == Flow::Next);
        for member in &mut self.members {
            member.allowance = ALLOWANCE;
            if member.flow == Flow::Sleep {
                member.flow = Flow::Next;
            }
        }
        if is_busy { Turn::UsedUp } else { Turn::Slept }
    }
}
