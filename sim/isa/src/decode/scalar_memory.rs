//! SMEM, the format with which the scalar unit reaches memory.

use super::operand::WORD;
use super::{Decoder, Word};
use crate::Scope;
use crate::instruction::{Operand, Operation, ScalarLoad};
use crate::processor::Family::{Gfx9, Gfx11};
use crate::semantics::memory::ScalarMemory;

impl Decoder<'_> {
    pub(super) fn scalar_memory(&mut self, word: Word) -> Option<Operation> {
        let second = self.next_word()?;
        let (words, buffered) = match self.find(|t| t.smem, word.bits(18..=25))? {
            ScalarMemory::Load { words } => (words, false),
            ScalarMemory::BufferLoad { words } => (words, true),
            ScalarMemory::Fence(fence) => return Some(Operation::Fence(fence)),
            ScalarMemory::Clock => {
                let destination = self.scalars(word.bits(6..=12), 2)?;
                return Some(Operation::Clock { destination, wide: true });
            }
        };
        let has_constant = self.family != Gfx9 || word.bit(17);
        let variable_offset = if self.family != Gfx9 || word.bit(14) {
            self.uniform(second.bits(25..=31), WORD)?
        } else if has_constant {
            Operand::Constant(0)
        } else {
            self.uniform(second.bits(0..=6), WORD)?
        };
        let is_coherent = word.bit(if self.family == Gfx11 { 14 } else { 16 });
        Some(Operation::ScalarLoad(ScalarLoad {
            destination: self.scalars(word.bits(6..=12), words)?,
            words,
            base: self.scalars(2 * word.bits(0..=5), if buffered { 4 } else { 2 })?,
            buffered,
            offset: if has_constant { second.signed(0..=20).into() } else { 0 },
            variable_offset,
            scope: if is_coherent { Scope::Agent } else { Scope::Workgroup },
        }))
    }
}
