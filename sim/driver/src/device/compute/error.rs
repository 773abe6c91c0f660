//! Errors that stop one queue, and how its owner hears of them.

use hsa_sim_isa::Fault;
use hsa_sim_machine::Injection;

use super::ring::Ring;
use super::signal;
use crate::device::halt::Halt;
use crate::device::queue::Turn;

/// Offsets in the header of the context save area.
const ERROR_PAYLOAD: u64 = 24;
const ERROR_EVENT: u64 = 32;

#[derive(Clone, Copy)]
pub struct QueueError {
    /// The driver's exception code.
    code: u32,
    /// What firmware stores in the queue's inactive signal, for runtimes that predate those codes.
    legacy: u64,
    name: &'static str,
}

impl QueueError {
    pub const TRAP: Self = Self::new(2, 1 << 31, "trap");
    pub const ILLEGAL_INSTRUCTION: Self = Self::new(4, 1 << 30, "illegal instruction");
    pub const APERTURE: Self = Self::new(6, 1 << 29, "aperture violation");
    pub const DIMENSIONS: Self = Self::new(16, 2, "invalid dimensions");
    pub const GROUP_MEMORY: Self = Self::new(17, 4, "too much group memory");
    pub const CODE: Self = Self::new(18, 8, "invalid kernel object");
    pub const FORMAT: Self = Self::new(20, 32, "invalid header");
    pub const WORKGROUP: Self = Self::new(21, 64, "invalid workgroup size");
    pub const REGISTERS: Self = Self::new(22, 128, "too many registers for the workgroup");
    pub const VENDOR: Self = Self::new(23, 256, "unsupported vendor packet");

    const fn new(code: u32, legacy: u64, name: &'static str) -> Self {
        Self { code, legacy, name }
    }

    pub fn report(self, turn: &mut Turn<'_>, ring: &Ring, packet: u64) -> Result<(), Fault> {
        turn.trace(format_args!("packet {packet}: error: {}", self.name));
        let payload: u64 = turn.bus.load(ring.save_area() + ERROR_PAYLOAD)?;
        if payload == 0 {
            let inactive = ring.inactive_signal(&mut turn.bus)?;
            return signal::update(&mut turn.bus, turn.events, inactive, &|_| self.legacy)
                .map(drop);
        }
        turn.bus.update(payload, 8, &|raised| raised | 1 << (self.code - 1))?;
        let _ = turn.events.set(turn.bus.load(ring.save_area() + ERROR_EVENT)?);
        Ok(())
    }
}

/// Why a packet cannot go on.
pub enum Problem {
    Queue(QueueError),
    /// The driver resets this queue alone.
    QueueReset,
    Gpu(Halt),
}

impl From<Injection> for Problem {
    fn from(injection: Injection) -> Self {
        match injection {
            Injection::Trap => QueueError::TRAP.into(),
            Injection::Illegal => QueueError::ILLEGAL_INSTRUCTION.into(),
            Injection::BadPacket => QueueError::FORMAT.into(),
            Injection::QueueReset => Self::QueueReset,
            _ => Self::Gpu(Halt::injected(injection, 0)),
        }
    }
}

impl From<Fault> for Problem {
    fn from(fault: Fault) -> Self {
        Self::Gpu(fault.into())
    }
}

impl From<QueueError> for Problem {
    fn from(error: QueueError) -> Self {
        Self::Queue(error)
    }
}

pub fn not_modelled(what: impl ToString) -> Problem {
    Problem::Gpu(Halt::NotModelled(what.to_string()))
}
