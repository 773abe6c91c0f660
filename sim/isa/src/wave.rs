//! The registers of one wavefront.

use crate::instruction::{EXEC, Operand};

pub(crate) const LANES: usize = 64;

/// What registers and group memory hold before anything is written to them.
pub(crate) const JUNK: u32 = 0xbaad_f00d;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum State {
    Running,
    AtBarrier,
    Ended,
}

/// A vector register beyond those that the kernel's descriptor asks for.
#[derive(Debug)]
pub(crate) struct NoSuchRegister;

#[derive(Debug)]
pub(crate) struct Wave {
    pub(crate) state: State,
    pub(crate) pc: u64,
    pub(crate) scc: bool,
    /// By operand number, so VCC, M0 and EXEC are here too.
    pub(crate) scalars: [u32; 128],
    vectors: Vec<[u32; LANES]>,
}

impl Wave {
    pub(crate) fn new(pc: u64, vector_registers: usize) -> Self {
        let vectors = vec![[JUNK; LANES]; vector_registers];
        Self { state: State::Running, pc, scc: false, scalars: [JUNK; 128], vectors }
    }

    pub(crate) fn scalar(&self, register: usize, wide: bool) -> u64 {
        let high = if wide { self.scalars[register + 1] } else { 0 };
        u64::from(self.scalars[register]) | u64::from(high) << 32
    }

    pub(crate) fn set_scalar(&mut self, register: usize, wide: bool, value: u64) {
        self.scalars[register] = value as u32;
        if wide {
            self.scalars[register + 1] = (value >> 32) as u32;
        }
    }

    pub(crate) fn exec(&self) -> u64 {
        self.scalar(EXEC, true)
    }

    pub(crate) fn active_lanes(&self) -> impl Iterator<Item = usize> + use<> {
        let mut left = self.exec();
        std::iter::from_fn(move || {
            let lane = (left != 0).then(|| left.trailing_zeros() as usize)?;
            left &= left - 1;
            Some(lane)
        })
    }

    pub(crate) fn vectors(
        &mut self,
        first: usize,
        count: usize,
    ) -> Result<&mut [[u32; LANES]], NoSuchRegister> {
        self.vectors.get_mut(first..first + count).ok_or(NoSuchRegister)
    }

    /// An operand's value in every lane.
    pub(crate) fn lanes(
        &mut self,
        operand: Operand,
        wide: bool,
    ) -> Result<[u64; LANES], NoSuchRegister> {
        Ok(match operand {
            Operand::Constant(value) => [value; LANES],
            Operand::Scalar(register) => [self.scalar(register, wide); LANES],
            Operand::Vector(register) => match &*self.vectors(register, 1 + usize::from(wide))? {
                [low, high] => {
                    std::array::from_fn(|lane| u64::from(low[lane]) | u64::from(high[lane]) << 32)
                }
                words => words[0].map(u64::from),
            },
        })
    }

    /// Writes one lane of a register, or of a pair.
    pub(crate) fn set_lane(registers: &mut [[u32; LANES]], lane: usize, value: u64) {
        for (register, shift) in registers.iter_mut().zip([0, 32]) {
            register[lane] = (value >> shift) as u32;
        }
    }
}
