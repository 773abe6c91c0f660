//! SMEM, the format with which the scalar unit reaches memory.

use super::gfx12_memory::named_scope;
use super::operand::WORD;
use super::{Decoder, Word};
use crate::Scope;
use crate::instruction::{Operand, Operation, ScalarLoad};
use crate::processor::Family::{Gfx9, Gfx11, Gfx12};
use crate::semantics::memory::ScalarMemory;

impl Decoder<'_> {
    pub(super) fn scalar_memory(&mut self, word: Word) -> Option<Operation> {
        let second = self.next_word()?;
        let (opcode, offset_top) = if self.family == Gfx12 { (13..=20, 23) } else { (18..=25, 20) };
        let (bytes, signed, buffered) = match self.find(|t| t.smem, word.bits(opcode))? {
            ScalarMemory::Load { words } => (4 * words, false, false),
            ScalarMemory::NarrowLoad { bytes, signed } => (bytes, signed, false),
            ScalarMemory::BufferLoad { words } => (4 * words, false, true),
            ScalarMemory::Fence(fence) => return Some(Operation::Fence(fence)),
            ScalarMemory::Prefetch { base_words } => {
                let base = if base_words > 0 {
                    self.scalars(2 * word.bits(0..=5), base_words)?
                } else {
                    0
                };
                let length = self.uniform(second.bits(25..=31), WORD)?;
                return Some(Operation::Prefetch { base, base_words, length });
            }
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
        let scope = match self.family {
            Gfx12 => named_scope(word.bits(21..=22)),
            _ if word.bit(if self.family == Gfx11 { 14 } else { 16 }) => Scope::Agent,
            _ => Scope::Workgroup,
        };
        Some(Operation::ScalarLoad(ScalarLoad {
            destination: self.scalars(word.bits(6..=12), bytes.div_ceil(4))?,
            bytes,
            signed,
            base: self.scalars(2 * word.bits(0..=5), if buffered { 4 } else { 2 })?,
            buffered,
            offset: if has_constant { second.signed(0..=offset_top).into() } else { 0 },
            variable_offset,
            scope,
        }))
    }
}
