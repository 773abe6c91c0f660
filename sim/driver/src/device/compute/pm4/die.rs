//! One die's packet processor, which runs a buffer's commands in order.

use hsa_sim_isa::{Dispatch, Run};

use super::super::error::{Problem, not_modelled};
use super::super::{processor, symbols};
use super::buffer::{Buffer, Span};
use super::chip::Chip;
use super::command::{self, Command, NOP, Refusal, Word, require};
use super::dispatch;
use super::launch::Launch;
use super::pipe::Pipe;
use super::registers::Registers;
use crate::device::injections::Target;
use crate::device::queue::Turn;

const BEYOND_THE_END: &str = "it goes beyond the end of its buffer";

pub struct Die {
    /// What `PRED_EXEC` calls it.
    index: u32,
    /// It takes the workgroups that leave this remainder when they are dealt out.
    place_in_deal: u32,
    buffer: Buffer,
    registers: Registers,
    /// The command that waits.
    waiting: Option<Command>,
    /// The address and the header of the latest command.
    latest: (u64, u32),
    pub pipe: Pipe,
    packet: u64,
    seed: u64,
}

impl Die {
    pub fn new(index: u32, place_in_deal: u32) -> Self {
        let (buffer, waiting, latest, packet, seed) = Default::default();
        let (registers, pipe) = (Registers::UNSET, Pipe::new(index));
        Self { index, place_in_deal, buffer, registers, waiting, latest, pipe, packet, seed }
    }

    pub fn begin(&mut self, packet: u64, span: Span, seed: u64) {
        (self.buffer, self.registers) = (Buffer::new(span), Registers::UNSET);
        (self.packet, self.seed) = (packet, seed);
    }

    pub fn has_ended(&self) -> bool {
        self.buffer.rest.words == 0 && self.waiting.is_none()
    }

    /// Whether its share of the first `count` dispatches is done.
    pub fn is_past(&self, count: u64) -> bool {
        (self.pipe.dispatches() >= count || self.has_ended()) && self.pipe.has_retired(count)
    }

    /// Runs the next command, unless there is none or it must wait.
    pub fn run_command(
        &mut self,
        turn: &mut Turn<'_>,
        chip: &Chip,
        oldest_kernel: Option<u64>,
    ) -> Result<bool, Problem> {
        if self.has_ended() {
            return Ok(false);
        }
        let command = self.waiting.take().map_or_else(|| self.fetch(turn, chip), Ok)?;
        let may_go_on = match &command {
            Command::Dispatch { .. } => !self.pipe.is_full(),
            Command::Drain => self.pipe.has_retired(u64::MAX) && oldest_kernel.is_none(),
            Command::Poll(poll) => poll.is_over(turn, chip)?,
            Command::Atomic(atomic) => atomic.perform(turn, chip)?,
            _ => true,
        };
        if !may_go_on {
            self.waiting = Some(command);
            return Ok(false);
        }
        match command {
            Command::Nothing | Command::Drain | Command::Poll(_) | Command::Atomic(_) => {}
            Command::SetRegisters { first, values } => {
                self.registers.set(chip, first, &values).map_err(refuse(self.latest))?;
            }
            Command::Dispatch { dimensions, initiator } => {
                self.dispatch(turn, chip, dimensions, initiator)?;
            }
            Command::Flush(flush) => flush.perform(turn, self.index),
            Command::Release(release) => self.pipe.defer(release, self.packet),
            Command::Copy { to, from } => to.write(turn, chip, &from)?,
            Command::OnDies { dies, words } => {
                require(words <= self.buffer.rest.words, BEYOND_THE_END)
                    .map_err(refuse(self.latest))?;
                self.buffer.skip(if dies.bit(self.index) { 0 } else { words });
            }
            Command::Chain(span) => self.buffer = Buffer::new(span),
        }
        Ok(true)
    }

    fn fetch(&mut self, turn: &mut Turn<'_>, chip: &Chip) -> Result<Command, Problem> {
        let header = Word(self.buffer.peek(turn, chip, 1)?[0]);
        self.latest = (self.buffer.rest.address, header.0);
        let refuse = refuse(self.latest);
        let (opcode, length) = command::measure(header).map_err(&refuse)?;
        require(length <= self.buffer.rest.words, BEYOND_THE_END).map_err(&refuse)?;
        let command = match opcode {
            NOP => Ok(Command::Nothing),
            _ => Command::parse(chip, header, &self.buffer.peek(turn, chip, length)?[1..]),
        };
        self.buffer.skip(length);
        command.map_err(refuse)
    }

    fn dispatch(
        &mut self,
        turn: &mut Turn<'_>,
        chip: &Chip,
        dimensions: [u32; 3],
        initiator: Word,
    ) -> Result<(), Problem> {
        let processor = processor(chip.target_version)?;
        let plan = dispatch::plan(chip, processor, &self.registers, dimensions, initiator);
        let Some(plan) = plan.map_err(refuse(self.latest))? else { return Ok(()) };
        // The interpreter keeps private memory itself, but the client's must be there.
        plan.scratch.map(|address| turn.bus.locate(address, 1, true)).transpose()?;
        if self.place_in_deal == 0 && !turn.injections.is_empty() {
            let name = symbols::kernel_name(&mut turn.bus, plan.descriptor.entry());
            let target = name.as_deref().map_or(Target::Compute, Target::Kernel);
            turn.injections.strike(target).map_or(Ok(()), Err)?;
        }
        let (index, dies) = (self.index as usize, chip.dies as usize);
        let units =
            (!chip.is_kind).then(|| turn.caches.units_of_die(index, dies, chip.has_array_caches()));
        self.pipe.start(|number| {
            let dispatch = Dispatch {
                share: (dies > 1).then_some((self.place_in_deal, chip.dies)),
                compute_units: chip.units_per_die,
                seed: if chip.is_kind { 0 } else { self.seed.wrapping_add(number) },
                ..plan.dispatch
            };
            (u64::from(self.place_in_deal) < plan.workgroups).then(|| {
                let run = Run::new(processor, plan.descriptor, dispatch);
                Launch::new(number, run, plan.has_trap_handler, units)
            })
        });
        Ok(())
    }
}

/// A GPU would hang or go wrong without a word, so a refusal ends the process.
fn refuse((address, header): (u64, u32)) -> impl Fn(Refusal) -> Problem {
    move |reason| not_modelled(format!("PM4 command {header:#010x} at {address:#x}: {reason}"))
}
