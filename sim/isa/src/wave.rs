//! The state of one wavefront.

use crate::instruction::Operand;
use crate::mode::Mode;
use crate::private::PrivateMemory;

pub(crate) const MAX_LANES: usize = 64;

/// What registers and memory hold before anything is written to them.
pub(crate) const JUNK: u32 = 0xbaad_f00d;

// Scalar registers have the numbers that gfx9 gives them. Those from 128 on have none there.
pub(crate) const VCC: usize = 106;
/// The first of the trap handler's registers.
pub(crate) const TTMP: usize = 108;
pub(crate) const M0: usize = 124;
pub(crate) const EXEC: usize = 126;
pub(crate) const FLAT_SCRATCH: usize = 128;
/// A pair that takes what is written to `null`.
pub(crate) const DISCARD: usize = 130;
pub(crate) const MODE: usize = 132;

/// A word for each lane.
pub(crate) type Row = [u32; MAX_LANES];

#[derive(Debug)]
pub(crate) struct Wave {
    pub(crate) size: usize,
    pub(crate) pc: u64,
    pub(crate) scc: bool,
    pub(crate) scalars: [u32; MODE + 1],
    pub(crate) vectors: Vec<Row>,
    pub(crate) private: PrivateMemory,
    /// The round of the global barrier that holds it.
    pub(crate) held_in: Option<u64>,
}

impl Wave {
    pub(crate) fn new(size: usize, pc: u64, vector_registers: usize, private_bytes: u32) -> Self {
        Self {
            size,
            pc,
            scc: true,
            scalars: [JUNK; MODE + 1],
            vectors: vec![[JUNK; MAX_LANES]; vector_registers],
            private: PrivateMemory::new(private_bytes),
            held_in: None,
        }
    }

    #[inline]
    pub(crate) fn scalar(&self, register: usize, wide: bool) -> u64 {
        let high = if wide { self.scalars[register + 1] } else { 0 };
        u64::from(self.scalars[register]) | u64::from(high) << 32
    }

    #[inline]
    pub(crate) fn set_scalar(&mut self, register: usize, wide: bool, value: u64) {
        self.scalars[register] = value as u32;
        if wide {
            self.scalars[register + 1] = (value >> 32) as u32;
        }
    }

    /// The scalar registers that hold a bit for each lane.
    #[inline]
    pub(crate) fn mask(&self, register: usize) -> u64 {
        self.scalar(register, self.size == 64)
    }

    #[inline]
    pub(crate) fn set_mask(&mut self, register: usize, mask: u64) {
        self.set_scalar(register, self.size == 64, mask);
    }

    #[inline]
    pub(crate) fn exec(&self) -> u64 {
        self.mask(EXEC)
    }

    #[inline]
    pub(crate) fn mode(&self) -> Mode {
        Mode(self.scalars[MODE])
    }

    /// One lane of a vector register, or of a pair.
    #[inline]
    pub(crate) fn vector(&self, register: usize, wide: bool, lane: usize) -> u64 {
        let high = if wide { self.vectors[register + 1][lane] } else { 0 };
        u64::from(self.vectors[register][lane]) | u64::from(high) << 32
    }

    #[inline]
    pub(crate) fn set_vector(&mut self, register: usize, wide: bool, lane: usize, value: u64) {
        self.vectors[register][lane] = value as u32;
        if wide {
            self.vectors[register + 1][lane] = (value >> 32) as u32;
        }
    }

    /// An operand's value in the first lane, for those that are the same in all.
    #[inline]
    pub(crate) fn uniform(&self, operand: Operand, wide: bool) -> u64 {
        match operand {
            Operand::Constant(value) if wide => value,
            Operand::Constant(value) => (value as u32).into(),
            Operand::Scalar(register) => self.scalar(register, wide),
            Operand::Vector(register) => self.vector(register, wide, 0),
            Operand::Scc => self.scc.into(),
            Operand::LaneIndex => 0,
        }
    }
}

/// The lanes whose bits are set, from the lowest.
#[inline]
pub(crate) fn lanes(mut mask: u64) -> impl Iterator<Item = usize> + Clone {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize % MAX_LANES)?;
        mask &= mask - 1;
        Some(lane)
    })
}

/// Changes the active lanes of `row`, given a value for each lane of the wave. With all of them
/// active, this is a loop that the host's own vector unit can run.
#[inline]
pub(crate) fn merge_row<T>(
    row: &mut Row,
    values: &[T],
    active: u64,
    merge: impl Fn(&T, u32) -> u32,
) {
    if active.trailing_ones() as usize == values.len() {
        row.iter_mut().zip(values).for_each(|(word, value)| *word = merge(value, *word));
    } else {
        lanes(active).for_each(|lane| row[lane] = merge(&values[lane], row[lane]));
    }
}
