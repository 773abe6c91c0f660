//! FLAT and MUBUF, the formats with which the vector unit reaches global and private memory
//! before gfx12.

use super::operand::{LITERAL, WORD};
use super::{Decoder, Word, require};
use crate::instruction::{Address, BufferAddress, Operand, Operation, Rest, Transfer};
use crate::processor::Family::{Gfx9, Gfx10, Gfx11, Gfx12};
use crate::semantics::memory::Access;
use crate::tables::Name;
use crate::{Processor, Scope};

/// In the place of a scalar address, this says that there is none.
const OFF: u32 = 0x7f;

/// The families of instructions that share their opcodes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Segment {
    Flat,
    Scratch,
    Global,
    Buffer,
}

impl Segment {
    pub(super) fn numbered(number: u32) -> Option<Self> {
        [Self::Flat, Self::Scratch, Self::Global].get(number as usize).copied()
    }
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
pub(super) struct DataFields {
    pub(super) data: [u32; 2],
    pub(super) result: u32,
    pub(super) accumulators: bool,
}

impl Decoder<'_> {
    pub(super) fn flat_memory(&mut self, word: Word) -> Option<Operation> {
        let second = self.next_word()?;
        let (segment, offset_top, [first_bit, second_bit]) = match self.family {
            Gfx9 => (word.bits(14..=15), 12, [16, 25]),
            Gfx10 => (word.bits(14..=15), 11, [16, 12]),
            Gfx11 => (word.bits(16..=17), 12, [14, 13]),
            Gfx12 => return None,
        };
        let segment = Segment::numbered(segment)?;
        let mut access = self.find_access(segment, word.bits(18..=24))?;
        let (vector, scalar) = (second.bits(0..=7), second.bits(16..=22));
        let scratch_has_vector = match self.family {
            Gfx9 if self.target.processor.is_like_gfx942() => word.bit(13),
            Gfx9 => scalar == OFF,
            Gfx10 => self.is_null(scalar),
            _ => second.bit(23),
        };
        let address = self.flat_address(segment, vector, scalar, scratch_has_vector)?;
        // Elsewhere this bit sends the data to group memory.
        let bit_13_is_taken = self.family == Gfx11
            || self.target.processor.is_like_gfx942() && segment == Segment::Scratch;
        if word.bit(13) && !bit_13_is_taken {
            require(segment != Segment::Flat && !self.target.processor.is_like_gfx942())?;
            access = self.sent_to_group(access)?;
        }
        let offset = word.signed(0..=offset_top);
        require(segment != Segment::Flat || offset >= 0)?;

        let data = second.bits(8..=15);
        let registers = DataFields {
            data: [data, data + access.words() as u32],
            result: second.bits(24..=31),
            accumulators: self.family == Gfx9 && second.bit(23),
        };
        let bits = CacheBits { first: word.bit(first_bit), second: word.bit(second_bit) };
        let transfer = self.transfer(access, address, offset, registers, bits.first)?;
        Some(Operation::Transfer(Transfer { scope: self.scope(access, bits), ..transfer }))
    }

    pub(super) fn flat_address(
        &self,
        segment: Segment,
        vector: u32,
        scalar: u32,
        scratch_has_vector: bool,
    ) -> Option<Address> {
        let has_scalar = scalar != OFF && !self.is_null(scalar);
        Some(match segment {
            Segment::Scratch => {
                let scalar = if has_scalar { Some(self.scalars(scalar, 1)?) } else { None };
                Address::Scratch {
                    scalar: scalar.map_or(Operand::Constant(0), Operand::Scalar),
                    vector: if scratch_has_vector { Some(self.vectors(vector, 1)?) } else { None },
                }
            }
            Segment::Global if has_scalar => {
                Address::Based { base: self.scalars(scalar, 2)?, vector: self.vectors(vector, 1)? }
            }
            Segment::Global => Address::Global(self.vectors(vector, 2)?),
            _ => Address::Flat(self.vectors(vector, 2)?),
        })
    }

    pub(super) fn buffer_memory(&mut self, word: Word) -> Option<Operation> {
        let second = self.next_word()?;
        let opcode = word.bits(18..=25);
        let second_bit = if self.family == Gfx11 { 13 } else { 15 };
        let bits = CacheBits { first: word.bit(14), second: word.bit(second_bit) };
        if let Some(fence) = self.find(|t| t.fences, opcode) {
            let names_scope = self.target.processor.is_like_gfx942();
            return Some(Operation::Fence(if names_scope {
                fence.within(bits.gfx942_scope())
            } else {
                fence
            }));
        }
        let mut access = self.find_access(Segment::Buffer, opcode)?;
        if word.bit(16) && self.family != Gfx11 {
            access = self.sent_to_group(access)?;
        }
        // Reports of failed fetches are not modelled.
        let (has_offset, has_index, is_exotic) = match self.family {
            Gfx9 => (word.bit(12), word.bit(13), false),
            Gfx10 => (word.bit(12), word.bit(13), second.bit(23)),
            Gfx11 => (second.bit(22), second.bit(23), second.bit(21)),
            Gfx12 => return None,
        };
        require(!is_exotic && second.bits(24..=31) != LITERAL)?;
        let fields = [4 * second.bits(16..=20), second.bits(24..=31), second.bits(0..=7)];
        let address = self.buffer_address(fields, has_index, has_offset)?;
        let data = second.bits(8..=15);
        let registers = DataFields {
            data: [data, data + access.words() as u32],
            result: data,
            accumulators: self.family == Gfx9 && second.bit(23),
        };
        let offset = word.bits(0..=11) as i32;
        let transfer = self.transfer(access, address, offset, registers, bits.first)?;
        Some(Operation::Transfer(Transfer { scope: self.scope(access, bits), ..transfer }))
    }

    /// What a load becomes under the bit that sends its data to group memory.
    fn sent_to_group(&self, access: Access) -> Option<Access> {
        let Access::Load { bytes, signed, half: None } = access else { return None };
        require(bytes <= 4 || bytes >= 12 && self.target.processor == Processor::Gfx950)?;
        Some(Access::LoadToGroup { bytes, signed })
    }

    pub(super) fn buffer_address(
        &mut self,
        [descriptor, scalar, vector]: [u32; 3],
        has_index: bool,
        has_offset: bool,
    ) -> Option<Address> {
        let count = usize::from(has_index) + usize::from(has_offset);
        let first = if count > 0 { self.vectors(vector, count)? } else { 0 };
        Some(Address::Buffer(BufferAddress {
            descriptor: self.scalars(descriptor, 4)?,
            scalar: self.uniform(scalar, WORD)?,
            index: has_index.then_some(first),
            vector: has_offset.then_some(first + usize::from(has_index)),
        }))
    }

    pub(super) fn find_access(&mut self, segment: Segment, opcode: u32) -> Option<Access> {
        let access = self.find(|t| t.memory, opcode)?;
        let Name([name, ..]) = self.names.pop()?;
        let is_missing = match (segment, self.target.processor) {
            // A wave of 64 has another layout, for which no reference is known.
            _ if matches!(access, Access::LoadSquares { .. }) => {
                segment != Segment::Global || self.target.wave_size != 32
            }
            (Segment::Flat | Segment::Buffer, _) if name.contains("_lds_") => true,
            (Segment::Scratch, _) if name.contains("_lds_") => access.bytes() > 4,
            (Segment::Scratch, _) => matches!(access, Access::Atomic(_)),
            (Segment::Flat, Processor::Gfx90a) => name.ends_with("f32") || name.ends_with("f16"),
            (Segment::Flat, _) => name.contains("csub"),
            (Segment::Buffer, processor) => {
                name.ends_with("bf16") && processor == Processor::Gfx942
            }
            (Segment::Global, _) => false,
        };
        let prefix = ["flat_", "scratch_", "global_", "buffer_"][segment as usize];
        self.names.push(Name([prefix, name, ""]));
        (!is_missing).then_some(access)
    }

    pub(super) fn transfer(
        &self,
        access: Access,
        address: Address,
        offset: i32,
        registers: DataFields,
        returns: bool,
    ) -> Option<Transfer> {
        let (operands, has_result) = match access {
            Access::Load { .. } | Access::LoadTransposed { .. } | Access::LoadSquares { .. } => {
                (0, true)
            }
            Access::LoadToGroup { .. } => (0, false),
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
        // CDNA's registers have ECC, so a load writes all of one. rocBLAS counts on the zeros.
        let rest = if self.family == Gfx9 { Rest::Zero } else { Rest::Kept };
        Some(Transfer { access, address, offset, data, result, rest, scope: Scope::Workgroup })
    }

    /// Only gfx942 and gfx950 name scopes here. The others write through to the cache that the whole GPU shares,
    /// and read from it on request. What they share with the system is a matter of page tables.
    fn scope(&self, access: Access, bits: CacheBits) -> Scope {
        let is_shared = match (self.target.processor, access) {
            (Processor::Gfx942 | Processor::Gfx950, _) => return bits.gfx942_scope(),
            (Processor::Gfx1036, Access::Load { .. } | Access::LoadToGroup { .. }) => {
                bits.first && bits.second
            }
            (_, Access::Load { .. } | Access::LoadToGroup { .. }) => bits.first,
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
