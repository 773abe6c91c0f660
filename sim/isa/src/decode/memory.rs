//! The memory formats: SMEM, DS, FLAT and MUBUF.

use super::operand::{LITERAL, WORD};
use super::{Decoder, Word, require};
use crate::instruction::{
    Address, Destination, Operand, Operation, Part, Pattern, Rest, ScalarLoad, Select, Shuffle,
    Source, Transfer, VectorOperation,
};
use crate::processor::Family::{Gfx9, Gfx10, Gfx11};
use crate::semantics::memory::{Access, Fence, GroupMemory, ScalarMemory};
use crate::semantics::moves::v_mov_b32;
use crate::tables::Name;
use crate::{Processor, Scope};

/// In the place of a scalar address, this says that there is none.
const OFF: u32 = 0x7f;

/// The families of instructions that share their opcodes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Segment {
    Flat,
    Scratch,
    Global,
    Buffer,
}

/// The two bits that steer the caches.
#[derive(Debug, Clone, Copy)]
struct CacheBits {
    /// GLC, or SC0 on gfx942. It also asks an atomic for the old value.
    first: bool,
    /// DLC, or SC1 on gfx942.
    second: bool,
}

/// The fields that name the data of a transfer.
#[derive(Debug, Clone, Copy)]
struct Registers {
    data: [u32; 2],
    result: u32,
    accumulators: bool,
}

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

    pub(super) fn flat_memory(&mut self, word: Word) -> Option<Operation> {
        let second = self.next_word()?;
        let (segment, offset_top, [first_bit, second_bit]) = match self.family {
            Gfx9 => (word.bits(14..=15), 12, [16, 25]),
            Gfx10 => (word.bits(14..=15), 11, [16, 12]),
            Gfx11 => (word.bits(16..=17), 12, [14, 13]),
        };
        let segment = *[Segment::Flat, Segment::Scratch, Segment::Global].get(segment as usize)?;
        let access = self.find_access(segment, word.bits(18..=24))?;
        let (vector, scalar) = (second.bits(0..=7), second.bits(16..=22));
        let has_scalar = scalar != OFF && !self.is_null(scalar);
        let address = match segment {
            Segment::Scratch => {
                let has_vector = match self.target.processor {
                    Processor::Gfx90a => !has_scalar,
                    Processor::Gfx942 => word.bit(13),
                    Processor::Gfx1036 => self.is_null(scalar),
                    Processor::Gfx1100 => second.bit(23),
                };
                Address::Scratch {
                    scalar: if has_scalar {
                        self.uniform(scalar, WORD)?
                    } else {
                        Operand::Constant(0)
                    },
                    vector: if has_vector { Some(self.vectors(vector, 1)?) } else { None },
                }
            }
            Segment::Global if has_scalar => {
                Address::Based { base: self.scalars(scalar, 2)?, vector: self.vectors(vector, 1)? }
            }
            Segment::Global => Address::Global(self.vectors(vector, 2)?),
            _ => Address::Flat(self.vectors(vector, 2)?),
        };
        // Elsewhere this bit sends the data to group memory.
        let bit_13_is_taken = self.family == Gfx11
            || self.target.processor == Processor::Gfx942 && segment == Segment::Scratch;
        require(bit_13_is_taken || !word.bit(13))?;
        let offset = word.signed(0..=offset_top);
        require(segment != Segment::Flat || offset >= 0)?;

        let data = second.bits(8..=15);
        let registers = Registers {
            data: [data, data + access.words() as u32],
            result: second.bits(24..=31),
            accumulators: self.family == Gfx9 && second.bit(23),
        };
        let bits = CacheBits { first: word.bit(first_bit), second: word.bit(second_bit) };
        let transfer = self.transfer(access, address, offset, registers, bits.first)?;
        Some(Operation::Transfer(Transfer { scope: self.scope(access, bits), ..transfer }))
    }

    pub(super) fn buffer_memory(&mut self, word: Word) -> Option<Operation> {
        let second = self.next_word()?;
        let opcode = word.bits(18..=25);
        let second_bit = if self.family == Gfx11 { 13 } else { 15 };
        let bits = CacheBits { first: word.bit(14), second: word.bit(second_bit) };
        if let Some(fence) = self.find(|t| t.fences, opcode) {
            return Some(Operation::Fence(match (fence, self.target.processor) {
                (Fence::Acquire(_), Processor::Gfx942) => Fence::Acquire(bits.gfx942_scope()),
                (Fence::Release(_), Processor::Gfx942) => Fence::Release(bits.gfx942_scope()),
                _ => fence,
            }));
        }
        let access = self.find_access(Segment::Buffer, opcode)?;
        // Loads into group memory and reports of failed fetches are not modelled.
        let (has_offset, has_index, is_exotic) = match self.family {
            Gfx9 => (word.bit(12), word.bit(13), word.bit(16)),
            Gfx10 => (word.bit(12), word.bit(13), word.bit(16) || second.bit(23)),
            Gfx11 => (second.bit(22), second.bit(23), second.bit(21)),
        };
        require(!is_exotic && second.bits(24..=31) != LITERAL)?;
        let count = usize::from(has_index) + usize::from(has_offset);
        let first = if count > 0 { self.vectors(second.bits(0..=7), count)? } else { 0 };
        let address = Address::Buffer {
            descriptor: self.scalars(4 * second.bits(16..=20), 4)?,
            scalar: self.uniform(second.bits(24..=31), WORD)?,
            index: has_index.then_some(first),
            vector: has_offset.then_some(first + usize::from(has_index)),
        };
        let data = second.bits(8..=15);
        let registers = Registers {
            data: [data, data + access.words() as u32],
            result: data,
            accumulators: self.family == Gfx9 && second.bit(23),
        };
        let offset = word.bits(0..=11) as i32;
        let transfer = self.transfer(access, address, offset, registers, bits.first)?;
        Some(Operation::Transfer(Transfer { scope: self.scope(access, bits), ..transfer }))
    }

    pub(super) fn group_memory(&mut self, word: Word) -> Option<Operation> {
        let second = self.next_word()?;
        let (opcode, is_global_share) = match self.family {
            Gfx9 => (word.bits(17..=24), word.bit(16)),
            Gfx10 | Gfx11 => (word.bits(18..=25), word.bit(17)),
        };
        require(!is_global_share)?;
        let registers = Registers {
            data: [second.bits(8..=15), second.bits(16..=23)],
            result: second.bits(24..=31),
            accumulators: self.family == Gfx9 && word.bit(25),
        };
        let (addresses, offset) = (self.vectors(second.bits(0..=7), 1)?, word.bits(0..=15));
        let address = Address::Group(addresses);
        // RDNA permutes each half of a wide wave by itself.
        let group = if self.family == Gfx9 { 64 } else { 32 };
        let data = self.vectors_in(registers.accumulators, registers.data[0], 1);
        match self.find(|t| t.ds, opcode)? {
            kind @ (GroupMemory::Single(access) | GroupMemory::Returning(access)) => {
                let returns = matches!(kind, GroupMemory::Returning(_));
                let transfer = self.transfer(access, address, offset as i32, registers, returns);
                transfer.map(Operation::Transfer)
            }
            GroupMemory::Pair(access, stride) => {
                let [first, second] = [0, 1].map(|index| {
                    let offset = (offset >> (8 * index) & 0xff) * stride * access.bytes() as u32;
                    let registers = Registers {
                        data: [registers.data[index as usize]; 2],
                        result: registers.result + index * access.words() as u32,
                        ..registers
                    };
                    self.transfer(access, address, offset as i32, registers, false)
                });
                Some(Operation::TransferPair([first?, second?]))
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

    /// A move between lanes, which uses group memory's wiring and none of its contents.
    fn permute(&self, source: usize, registers: Registers, pattern: Pattern) -> Option<Operation> {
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

    fn find_access(&mut self, segment: Segment, opcode: u32) -> Option<Access> {
        let access = self.find(|t| t.memory, opcode)?;
        let Name([name, ..]) = self.names.pop()?;
        let is_missing = match (segment, self.target.processor) {
            (Segment::Scratch, _) => matches!(access, Access::Atomic(_)),
            (Segment::Flat, Processor::Gfx90a) => name.ends_with("f32") || name.ends_with("f16"),
            (Segment::Flat, _) => name.contains("csub"),
            (Segment::Buffer, _) => name.ends_with("bf16"),
            (Segment::Global, _) => false,
        };
        let prefix = ["flat_", "scratch_", "global_", "buffer_"][segment as usize];
        self.names.push(Name([prefix, name, ""]));
        (!is_missing).then_some(access)
    }

    fn transfer(
        &self,
        access: Access,
        address: Address,
        offset: i32,
        registers: Registers,
        returns: bool,
    ) -> Option<Transfer> {
        let (operands, has_result) = match access {
            Access::Load { .. } => (0, true),
            Access::Store { .. } => (1, false),
            Access::Atomic(atomic) => (atomic.operands, returns),
        };
        let register = |is_used: bool, number| match is_used {
            true => self.vectors_in(registers.accumulators, number, access.words()).map(Some),
            false => Some(None),
        };
        let [first, second] = registers.data;
        let data = [register(operands > 0, first)?, register(operands > 1, second)?];
        let result = register(has_result, registers.result)?;
        Some(Transfer { access, address, offset, data, result, scope: Scope::Workgroup })
    }

    /// Only gfx942 names scopes. The others write through to the cache that the whole GPU shares,
    /// and read from it on request. What they share with the system is a matter of page tables.
    fn scope(&self, access: Access, bits: CacheBits) -> Scope {
        let is_shared = match (self.target.processor, access) {
            (Processor::Gfx942, _) => return bits.gfx942_scope(),
            (Processor::Gfx1036, Access::Load { .. }) => bits.first && bits.second,
            (_, Access::Load { .. }) => bits.first,
            _ => true,
        };
        if is_shared { Scope::Agent } else { Scope::Workgroup }
    }
}

impl CacheBits {
    fn gfx942_scope(self) -> Scope {
        match (self.second, self.first) {
            (false, _) => Scope::Workgroup,
            (true, false) => Scope::Agent,
            (true, true) => Scope::System,
        }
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
