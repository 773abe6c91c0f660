//! VFLAT and VBUFFER, the formats of three words with which gfx12 reaches global and private memory.

use super::memory::{DataFields, Segment};
use super::{Decoder, Word, require};
use crate::Scope;
use crate::instruction::{Address, Operation, Transfer};
use crate::semantics::memory::Access;

impl Decoder<'_> {
    pub(super) fn gfx12_flat_memory(&mut self, word: Word) -> Option<Operation> {
        let (second, third) = (self.next_word()?, self.next_word()?);
        let (segment, opcode) = (Segment::numbered(word.bits(24..=25))?, word.bits(14..=21));
        if segment == Segment::Global
            && let Some(fence) = self.find(|t| t.fences, opcode)
        {
            return Some(Operation::Fence(fence.within(named_scope(second.bits(18..=19)))));
        }
        let access = self.find_access(segment, opcode)?;
        let address =
            self.flat_address(segment, third.bits(0..=7), word.bits(0..=6), second.bit(17))?;
        self.gfx12_transfer(access, address, second.bits(23..=30), [second, third])
    }

    pub(super) fn gfx12_buffer_memory(&mut self, word: Word) -> Option<Operation> {
        let (second, third) = (self.next_word()?, self.next_word()?);
        let access = self.find_access(Segment::Buffer, word.bits(14..=21))?;
        // Reports of failed fetches are not modelled, and a buffer's offset is never negative.
        require(!word.bit(22) && !third.bit(31))?;
        let fields = [second.bits(9..=17), word.bits(0..=6), third.bits(0..=7)];
        let address = self.buffer_address(fields, second.bit(31), second.bit(30))?;
        self.gfx12_transfer(access, address, second.bits(0..=7), [second, third])
    }

    fn gfx12_transfer(
        &self,
        access: Access,
        address: Address,
        data: u32,
        [second, third]: [Word; 2],
    ) -> Option<Operation> {
        let registers = DataFields {
            data: [data, data + access.words() as u32],
            result: second.bits(0..=7),
            accumulators: false,
        };
        let scope = match (access, named_scope(second.bits(18..=19))) {
            // Every store is written through to the cache that the whole GPU shares.
            (Access::Store { .. } | Access::Atomic(_), Scope::Workgroup) => Scope::Agent,
            (_, named) => named,
        };
        let transfer =
            self.transfer(access, address, third.signed(8..=31), registers, second.bit(20))?;
        Some(Operation::Transfer(Transfer { scope, ..transfer }))
    }
}

/// The field counts up from a compute unit, through a shader engine and the GPU, to the system.
pub(super) fn named_scope(field: u32) -> Scope {
    [Scope::Workgroup, Scope::Workgroup, Scope::Agent, Scope::System][field as usize]
}
