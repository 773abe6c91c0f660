//! DS, the format for group memory and for the moves between lanes that share its wiring.

use super::memory::DataFields;
use super::operand::WORD;
use super::{Decoder, Word, require};
use crate::instruction::{
    Address, Destination, Operand, Operation, Part, Pattern, Rest, Select, Shuffle, Source,
    VectorOperation,
};
use crate::processor::Family::{Gfx9, Gfx10, Gfx11, Gfx12};
use crate::semantics::memory::GroupMemory;
use crate::semantics::moves::v_mov_b32;

impl Decoder<'_> {
    pub(super) fn group_memory(&mut self, word: Word) -> Option<Operation> {
        let second = self.next_word()?;
        let (opcode, is_global_share) = match self.family {
            Gfx9 => (word.bits(17..=24), word.bit(16)),
            Gfx10 | Gfx11 | Gfx12 => (word.bits(18..=25), word.bit(17)),
        };
        let kind = self.find(|t| t.ds, opcode)?;
        let is_sync = matches!(kind, GroupMemory::SetGlobalBarrier | GroupMemory::GlobalBarrier);
        require(is_global_share == is_sync)?;
        let registers = DataFields {
            data: [second.bits(8..=15), second.bits(16..=23)],
            result: second.bits(24..=31),
            accumulators: self.family == Gfx9 && word.bit(25),
        };
        let (addresses, offset) = (self.vectors(second.bits(0..=7), 1)?, word.bits(0..=15));
        let address = Address::Group(addresses);
        // RDNA permutes each half of a wide wave by itself.
        let group = if self.family == Gfx9 { 64 } else { 32 };
        let data = self.vectors_in(registers.accumulators, registers.data[0], 1);
        match kind {
            GroupMemory::Single(access) | GroupMemory::Returning(access) => {
                let returns = matches!(kind, GroupMemory::Returning(_));
                let transfer = self.transfer(access, address, offset as i32, registers, returns);
                transfer.map(Operation::Transfer)
            }
            GroupMemory::Pair(access, stride) => {
                let [first, second] = [0, 1].map(|index| {
                    let offset = (offset >> (8 * index) & 0xff) * stride * access.bytes() as u32;
                    let registers = DataFields {
                        data: [registers.data[index as usize]; 2],
                        result: registers.result + index * access.words() as u32,
                        ..registers
                    };
                    self.transfer(access, address, offset as i32, registers, false)
                });
                Some(Operation::TransferPair([first?, second?]))
            }
            GroupMemory::SetGlobalBarrier | GroupMemory::GlobalBarrier => {
                // On gfx90a the count is read as the first of a pair.
                require(self.family != Gfx9 || second.bits(0..=7).is_multiple_of(2))?;
                let count = self.vectors_in(registers.accumulators, second.bits(0..=7), 1)?;
                let arrives = matches!(kind, GroupMemory::GlobalBarrier);
                Some(Operation::WaveSync { arrives, count, offset })
            }
            GroupMemory::Swizzle => self.permute(addresses, registers, swizzle(Word(offset))?),
            GroupMemory::Permute => {
                self.permute(data?, registers, Pattern::Scatter { addresses, offset, group })
            }
            GroupMemory::BackwardPermute => {
                self.permute(data?, registers, Pattern::Gather { addresses, offset, group })
            }
        }
    }

    fn permute(&self, source: usize, registers: DataFields, pattern: Pattern) -> Option<Operation> {
        let register = self.vectors_in(registers.accumulators, registers.result, 1)?;
        let operand = Operand::Vector(source);
        let source = Source { operand, ty: WORD, select: Select::Whole, absolute: 0, negate: 0 };
        Some(Operation::Vector(VectorOperation {
            compute: v_mov_b32.compute,
            sources: [Some(source), None, None, None],
            destination: Some(Destination {
                register,
                ty: WORD,
                part: Part::WHOLE,
                rest: Rest::Zero,
            }),
            masks: [None; 2],
            clamp: false,
            scale: 0,
            shuffle: Some(Shuffle { pattern, enabled: !0, reads_inactive: false, zero_fill: true }),
            relative: None,
        }))
    }
}

/// The pattern of `ds_swizzle_b32`. Its rotations and FFT steps are not modelled.
fn swizzle(control: Word) -> Option<Pattern> {
    let [and, or, xor] = [0..=4, 5..=9, 10..=14].map(|places| control.bits(places));
    match control.bits(14..=15) {
        0b00 | 0b01 => Some(Pattern::Bitwise { and: and & !or | 32, xor: or ^ xor }),
        0b10 => Some(Pattern::Listed { bits: 2, list: control.bits(0..=7) }),
        _ => None,
    }
}
