//! An indirect buffer. It is fetched in pieces as its commands are reached, so a change to a later
//! piece shows, and one to the current piece does not.

use hsa_sim_isa::{Fault, Platform, Scope};

use super::super::unit::Unit;
use super::chip::Chip;
use super::command::{INDIRECT_BUFFER, Word};
use crate::device::queue::Turn;
use crate::memory::Caches;

/// In bytes.
const PIECE: u64 = 64;

/// Where a buffer is.
#[derive(Clone, Copy, Default)]
pub struct Span {
    pub address: u64,
    pub words: u32,
}

impl Span {
    /// The buffer that an `INDIRECT_BUFFER` command names, if the command is well formed.
    pub fn of_jump([header, low, high, control]: [u32; 4]) -> Option<Self> {
        const VALID: u32 = 23;
        let (address, words) = (u64::from(low) | u64::from(high) << 32, Word(control).bits(0..=19));
        let is_jump = header >> 8 == 3 << 22 | 2 << 8 | INDIRECT_BUFFER;
        (is_jump && Word(control).bit(VALID) && words != 0 && address.is_multiple_of(4))
            .then_some(Self { address, words })
    }
}

#[derive(Default)]
pub struct Buffer {
    /// The commands that have not run.
    pub rest: Span,
    /// The first words of those.
    fetched: Vec<u32>,
}

impl Buffer {
    pub fn new(rest: Span) -> Self {
        Self { rest, fetched: Vec::new() }
    }

    /// The next `count` words, which the buffer must have.
    pub fn peek(&mut self, turn: &mut Turn<'_>, chip: &Chip, count: u32) -> Result<&[u32], Fault> {
        let mut unit = Unit { turn, cache: (!chip.is_kind).then_some(Caches::FETCH) };
        while let have = self.fetched.len()
            && have < count as usize
        {
            let address = self.rest.address.wrapping_add(4 * have as u64);
            let to_end_of_piece = (PIECE - address % PIECE) as usize / 4;
            self.fetched.resize((have + to_end_of_piece).min(self.rest.words as usize), 0);
            unit.read(address, bytemuck::cast_slice_mut(&mut self.fetched[have..]), Scope::System)?;
        }
        Ok(&self.fetched[..count as usize])
    }

    /// Passes over `count` words, which the buffer must have.
    pub fn skip(&mut self, count: u32) {
        self.fetched.drain(..self.fetched.len().min(count as usize));
        self.rest.address = self.rest.address.wrapping_add(4 * u64::from(count));
        self.rest.words -= count;
    }
}
