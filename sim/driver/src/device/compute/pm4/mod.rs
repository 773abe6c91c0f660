//! Runs the buffer of PM4 commands that a vendor packet names.
//!
//! Each die of a GPU runs the whole buffer, and no die waits for another unless the commands make
//! it. One die goes as far as it can before the next moves, so that a missing wait shows at once.

mod access;
mod buffer;
mod chip;
mod command;
mod die;
mod dispatch;
mod flush;
mod launch;
mod pipe;
mod registers;

use std::time::{Duration, Instant};

use hsa_sim_isa::Progress;
use hsa_sim_machine::Model;

pub use self::buffer::Span;
use self::chip::Chip;
use self::die::Die;
use self::pipe::Step;
use super::error::Problem;
use crate::device::queue::Turn;

const COMMANDS_PER_TURN: u32 = 256;
/// How many commands the end of a dispatch counts for.
const COST_OF_DISPATCH: u32 = 4;
/// How long dispatches that outlive their buffer are held back. It is far longer than a packet's
/// late start, so that the client and its next packets come first.
const STRAY_DELAY: Duration = Duration::from_millis(4);

pub struct Engine {
    chip: Chip,
    dies: Vec<Die>,
    /// The die whose turn it is.
    current: usize,
    /// When the work that the last buffer left unfinished goes on, unless another buffer runs.
    strays_resume: Option<Instant>,
}

impl Engine {
    pub fn new(model: &Model, queue_id: u32, is_kind: bool) -> Self {
        let chip = Chip::new(model, is_kind);
        // The driver gives each new queue's first workgroup to another die.
        let dies = (0..chip.dies).map(|index| Die::new(index, (index + queue_id) % chip.dies));
        Self { dies: dies.collect(), chip, current: 0, strays_resume: None }
    }

    /// Takes the buffer of the packet with this id.
    pub fn begin(&mut self, packet: u64, span: Span, seed: u64) {
        self.dies.iter_mut().for_each(|die| die.begin(packet, span, seed));
        (self.current, self.strays_resume) = (seed as usize % self.dies.len(), None);
    }

    pub fn is_idle(&self) -> bool {
        self.strays_resume.is_none()
    }

    /// Whether dispatches that no command has waited for are due to go on.
    pub fn has_strays(&self) -> bool {
        self.strays_resume.is_some_and(|time| time <= Instant::now())
    }

    /// Runs the buffer for a while. It is finished when every die has run its last command.
    /// `oldest_kernel` is the queue's oldest dispatch packet that has not finished.
    pub fn advance(
        &mut self,
        turn: &mut Turn<'_>,
        oldest_kernel: Option<u64>,
    ) -> Result<Progress, Problem> {
        let (mut cost, mut stuck) = (0, 0);
        while cost < COMMANDS_PER_TURN {
            // A die that has ended works on only when another seems to wait for it.
            let is_awaited = stuck >= self.dies.len();
            let step = self.step(turn, oldest_kernel, is_awaited)?;
            if matches!(step, Step::Stuck | Step::Yielded) {
                self.current = (self.current + 1) % self.dies.len();
            }
            match step {
                Step::Command => (cost, stuck) = (cost + 1, 0),
                Step::Retired => (cost, stuck) = (cost + COST_OF_DISPATCH, 0),
                Step::Ran | Step::Yielded => break,
                Step::Stuck if self.has_ended() => {
                    return self.end(turn, oldest_kernel).map(|()| Progress::Finished);
                }
                Step::Stuck if stuck < 2 * self.dies.len() => stuck += 1,
                Step::Stuck if cost == 0 => return Ok(Progress::Sleeping),
                Step::Stuck => break,
            }
        }
        Ok(Progress::Preempted)
    }

    /// Returns whether it got anywhere.
    pub fn advance_strays(
        &mut self,
        turn: &mut Turn<'_>,
        oldest_kernel: Option<u64>,
    ) -> Result<bool, Problem> {
        let mut progressed = false;
        for die in &mut self.dies {
            progressed |= die.pipe.advance(turn, &self.chip, oldest_kernel)? != Step::Stuck;
        }
        self.strays_resume.take_if(|_| self.dies.iter().all(|die| die.pipe.is_empty()));
        Ok(progressed)
    }

    fn has_ended(&self) -> bool {
        self.dies.iter().all(|die| die.has_ended() && (!self.chip.is_kind || die.pipe.is_empty()))
    }

    fn step(
        &mut self,
        turn: &mut Turn<'_>,
        oldest_kernel: Option<u64>,
        is_awaited: bool,
    ) -> Result<Step, Problem> {
        let own = &self.dies[self.current].pipe;
        // A kind GPU finishes each dispatch on every die before the next command.
        let is_held = self.chip.is_kind
            && !(own.is_empty() && self.dies.iter().all(|die| die.is_past(own.dispatches())));
        let die = &mut self.dies[self.current];
        if !is_held && die.run_command(turn, &self.chip, oldest_kernel)? {
            Ok(Step::Command)
        } else if die.has_ended() && !is_awaited {
            Ok(Step::Stuck)
        } else {
            die.pipe.advance(turn, &self.chip, oldest_kernel)
        }
    }

    fn end(&mut self, turn: &mut Turn<'_>, oldest_kernel: Option<u64>) -> Result<(), Problem> {
        for die in &mut self.dies {
            while die.pipe.release(turn, &self.chip, oldest_kernel)? {}
        }
        let has_strays = self.dies.iter().any(|die| !die.pipe.is_empty());
        self.strays_resume = has_strays.then(|| Instant::now() + STRAY_DELAY);
        Ok(())
    }
}
