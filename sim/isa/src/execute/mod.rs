//! Runs one instruction on one wave.

mod address;
mod code;
mod matrix;
mod scalar;
mod shuffle;
mod transfer;
mod vector;

use self::address::LaneAddresses;
use self::code::Code;
use crate::decode::Target;
use crate::instruction::Operation;
use crate::processor::Family;
use crate::semantics::Batch;
use crate::semantics::memory::Fence;
use crate::wave::{M0, Wave, lanes};
use crate::{Fault, Platform, Stop};

/// What a wave reaches beyond itself.
pub(crate) struct Surroundings<'a> {
    pub(crate) platform: &'a mut dyn Platform,
    pub(crate) group_memory: &'a mut [u8],
    /// The lowest address beyond that memory which has been used.
    pub(crate) overrun: &'a mut Option<u32>,
}

impl Surroundings<'_> {
    fn note_overrun(&mut self, address: u32) {
        *self.overrun = Some(self.overrun.map_or(address, |lowest| lowest.min(address)));
    }
}

/// What a wave does after an instruction.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Flow {
    Next,
    Barrier,
    Sleep,
    End,
}

/// A [`Stop`], before the instruction's address is added.
#[derive(Debug)]
enum Problem {
    Fault(Fault),
    Trap,
    Illegal,
    ApertureViolation,
    Unknown,
}

impl From<Fault> for Problem {
    fn from(fault: Fault) -> Self {
        Self::Fault(fault)
    }
}

/// What the waves of a dispatch share: their decoded code, and room to compute in.
#[derive(Debug)]
pub(crate) struct Interpreter {
    code: Code,
    workspace: Box<Workspace>,
}

/// There are two batches and two places, for the instructions that are two in one.
#[derive(Debug)]
struct Workspace {
    batches: [Batch; 2],
    places: [LaneAddresses; 2],
    matrices: matrix::Unpacked,
}

impl Interpreter {
    pub(crate) fn new(target: Target) -> Self {
        let workspace = Workspace {
            batches: [Batch::EMPTY; 2],
            places: [LaneAddresses::EMPTY; 2],
            matrices: Default::default(),
        };
        Self { code: Code::new(target), workspace: Box::new(workspace) }
    }

    pub(crate) fn target(&self) -> Target {
        self.code.target
    }

    /// Runs the wave's next instruction.
    #[inline]
    pub(crate) fn step(
        &mut self,
        wave: &mut Wave,
        around: &mut Surroundings,
    ) -> Result<Flow, Stop> {
        let (address, family) = (wave.pc, self.code.target.processor.family());
        let instruction = self.code.at(around.platform, address)?;
        wave.pc = address.wrapping_add(instruction.length);
        let outcome = perform(&instruction.operation, family, wave, around, &mut self.workspace);
        outcome.map_err(|problem| match problem {
            Problem::Fault(fault) => Stop::Fault(fault),
            Problem::Trap => Stop::Trap { address },
            Problem::Illegal => Stop::Illegal { address },
            Problem::ApertureViolation => Stop::ApertureViolation { address },
            Problem::Unknown => code::unknown(around.platform, address),
        })
    }
}

fn perform(
    operation: &Operation,
    family: Family,
    wave: &mut Wave,
    around: &mut Surroundings,
    Workspace { batches, places, matrices }: &mut Workspace,
) -> Result<Flow, Problem> {
    match *operation {
        Operation::Nothing | Operation::Prefetch { .. } => {}
        Operation::Illegal => return Err(Problem::Illegal),
        Operation::Trap => return Err(Problem::Trap),
        Operation::End => return Ok(Flow::End),
        Operation::Barrier => return Ok(Flow::Barrier),
        Operation::Sleep => return Ok(Flow::Sleep),
        Operation::Interrupt => around.platform.interrupt(wave.scalars[M0]),
        Operation::WaveSync { arrives, count, offset } => {
            return synchronise(wave, around.platform, arrives, count, offset);
        }
        Operation::Jump { condition, target, link } => scalar::jump(wave, condition, target, link),
        Operation::Clock { destination, wide } => {
            wave.set_scalar(destination, wide, around.platform.clock());
        }
        Operation::ReadHardware { field, destination } => {
            wave.scalars[destination] = scalar::read_hardware(wave, around.platform, field);
        }
        Operation::WriteHardware { field, value } => scalar::write_hardware(wave, field, value)?,
        Operation::StartIndexing { index, operands } => {
            scalar::start_indexing(wave, index, operands);
        }
        Operation::Scalar(ref operation) => scalar::arithmetic(wave, operation)?,
        Operation::ScalarLoad(ref load) => scalar::load(wave, around.platform, load)?,
        Operation::Vector(ref operation) => vector::single(wave, operation, &mut batches[0])?,
        Operation::Uniform { ref operation, destination } => {
            wave.scalars[destination] = vector::uniform(wave, operation, &mut batches[0])?;
        }
        Operation::Dual(ref operations) => vector::dual(wave, operations, batches)?,
        Operation::Product(ref product) => matrix::multiply(wave, product, matrices),
        Operation::ReadLane { destination, source, lane } => {
            let lane = match lane {
                Some(lane) => wave.uniform(lane, false) as usize % wave.size,
                None => lanes(wave.exec()).next().unwrap_or(0),
            };
            wave.scalars[destination] = wave.vectors[source][lane];
        }
        Operation::WriteLane { destination, value, lane } => {
            let lane = wave.uniform(lane, false) as usize % wave.size;
            wave.vectors[destination][lane] = wave.uniform(value, false) as u32;
        }
        Operation::Transfer(ref transfer) => {
            places[0].resolve(wave, family, around.group_memory.len(), transfer)?;
            transfer::perform(wave, around, transfer, &places[0])?;
        }
        Operation::TransferPair(ref pair) => {
            for (transfer, places) in pair.iter().zip(&mut *places) {
                places.resolve(wave, family, around.group_memory.len(), transfer)?;
            }
            for (transfer, places) in pair.iter().zip(places) {
                transfer::perform(wave, around, transfer, places)?;
            }
        }
        Operation::Fence(Fence::Acquire(scope)) => around.platform.acquire(scope),
        Operation::Fence(Fence::Release(scope)) => around.platform.release(scope),
    }
    Ok(Flow::Next)
}

/// A wave that a global barrier holds sleeps, and runs the instruction again to look.
#[cold]
fn synchronise(
    wave: &mut Wave,
    platform: &mut dyn Platform,
    arrives: bool,
    count: usize,
    offset: u32,
) -> Result<Flow, Problem> {
    const LENGTH: u64 = 8;
    let barriers = platform.wave_sync().ok_or(Problem::ApertureViolation)?;
    let barrier = barriers.barrier((wave.scalars[M0] >> 16) + offset);
    let count = wave.vectors[count][lanes(wave.exec()).next().unwrap_or(0)];
    if !arrives {
        barrier.to_hold = count;
        return Ok(Flow::Next);
    }
    if wave.held_in.is_none() {
        wave.held_in = Some(barrier.round);
        barrier.arrive(count);
    }
    if wave.held_in.take_if(|round| *round != barrier.round).is_some() {
        return Ok(Flow::Next);
    }
    wave.pc = wave.pc.wrapping_sub(LENGTH);
    Ok(Flow::Sleep)
}
