//! Runs one instruction on one wave.

mod alu;
mod memory;

use crate::instruction::{Operation, VCC};
use crate::semantics::Control;
use crate::wave::{NoSuchRegister, State, Wave};
use crate::{Fault, Platform, Processor, Stop, decode};

/// What a wave shares with its workgroup and its dispatch.
pub(crate) struct Context<'a> {
    pub(crate) processor: Processor,
    pub(crate) ieee_floats: bool,
    pub(crate) memory: &'a mut dyn Platform,
    pub(crate) group_memory: &'a mut [u8],
}

/// A [`Stop`], before the instruction's address is added.
enum Problem {
    Fault(Fault),
    Trap,
    Unknown,
}

impl From<Fault> for Problem {
    fn from(fault: Fault) -> Self {
        Self::Fault(fault)
    }
}

impl From<NoSuchRegister> for Problem {
    fn from(_: NoSuchRegister) -> Self {
        Self::Unknown
    }
}

/// Runs the wave's next instruction. Returns whether the wave asks to sleep.
pub(crate) fn step(wave: &mut Wave, context: &mut Context<'_>) -> Result<bool, Stop> {
    let address = wave.pc;
    let mut fetch = |address| {
        let mut word = [0; 4];
        context.memory.fetch(address, &mut word).map(|()| u32::from_le_bytes(word))
    };
    // A short instruction may be the last word of its page.
    let (first, second) = (fetch(address)?, fetch(address.wrapping_add(4)));
    let encoding = [first, second.unwrap_or(0)];
    let instruction =
        decode::decode(context.processor, encoding).ok_or(Stop::Unknown { address, encoding })?;
    if instruction.length > 4 {
        second?;
    }
    wave.pc += instruction.length;
    perform(wave, context, &instruction.operation).map_err(|problem| match problem {
        Problem::Fault(fault) => Stop::Fault(fault),
        Problem::Trap => Stop::Trap { address },
        Problem::Unknown => Stop::Unknown { address, encoding },
    })?;
    Ok(matches!(instruction.operation, Operation::Control { op: Control::Sleep, .. }))
}

fn perform(
    wave: &mut Wave,
    context: &mut Context<'_>,
    operation: &Operation,
) -> Result<(), Problem> {
    match *operation {
        Operation::Control { op, immediate } => control(wave, op, immediate)?,
        Operation::Scalar { op, destination, sources } => {
            alu::scalar(wave, op, destination, sources)?
        }
        Operation::Vector { op, destination, sources, mask_in, mask_out } => {
            if !context.ieee_floats && op.sources.iter().chain(&op.result).any(|ty| ty.is_float()) {
                return Err(Problem::Unknown);
            }
            alu::vector(wave, op, destination, sources, [mask_in, mask_out])?;
        }
        Operation::ReadFirstLane { destination, source } => {
            let lane = wave.active_lanes().next().unwrap_or(0);
            wave.scalars[destination] = wave.vectors(source, 1)?[0][lane];
        }
        Operation::ScalarLoad { words, destination, base, offset, register_offset } => {
            let address = wave.scalar(base, true).wrapping_add_signed(offset);
            let address = address.wrapping_add(alu::uniform(wave, register_offset, false)?);
            memory::scalar_load(wave, context.memory, address, destination, words)?;
        }
        Operation::Global { transfer, address, data } => {
            memory::global(wave, context.memory, transfer, address, data)?
        }
        Operation::GlobalAtomic { op, address, data, result } => {
            memory::atomic(wave, context.memory, op, address, data, result)?
        }
        Operation::Group { transfer, address, parts } => {
            memory::group(wave, context.group_memory, transfer, address, parts)?
        }
    }
    Ok(())
}

fn control(wave: &mut Wave, op: Control, words_ahead: i16) -> Result<(), Problem> {
    let branches = match op {
        Control::Trap => return Err(Problem::Trap),
        Control::Nothing | Control::Sleep => false,
        Control::Barrier | Control::End => {
            wave.state = if op == Control::End { State::Ended } else { State::AtBarrier };
            false
        }
        Control::Branch => true,
        Control::BranchIfScc(set) => wave.scc == set,
        Control::BranchIfVccZero(zero) => (wave.scalar(VCC, true) == 0) == zero,
        Control::BranchIfExecZero(zero) => (wave.exec() == 0) == zero,
    };
    if branches {
        wave.pc = wave.pc.wrapping_add_signed(4 * i64::from(words_ahead));
    }
    Ok(())
}
