//! The vector formats. Each is first read into [`Fields`], which then meet the opcode's semantics.

mod assemble;
mod extensions;
mod packed;

use super::operand::{FIRST_VECTOR, LITERAL, ZERO};
use super::{Decoder, Word, require};
use crate::instruction::{Operation, Part, Rest, Select, Shuffle};
use crate::processor::Family::{Gfx9, Gfx11, Gfx12};
use crate::semantics::{Form, Kind, Vector};
use crate::tables;
use crate::wave::VCC;

/// What any of the formats can say.
#[derive(Debug, Clone, Copy)]
struct Fields {
    sources: [Field; 3],
    destination: u32,
    /// Where a narrow result goes, and what becomes of the rest of its register.
    placement: (Part, Rest),
    /// The scalar register that takes the flags.
    mask: u32,
    clamp: bool,
    scale: u32,
    shuffle: Option<Shuffle>,
}

impl Fields {
    fn new(destination: u32, sources: [u32; 3]) -> Self {
        Self {
            sources: sources.map(Field::new),
            destination,
            placement: (Part::WHOLE, Rest::Zero),
            mask: VCC as u32,
            clamp: false,
            scale: 0,
            shuffle: None,
        }
    }

    fn use_half_of_destination(&mut self, high: bool) {
        self.placement = (Part::half(high), Rest::Kept);
    }
}

/// A source, as it is encoded.
#[derive(Debug, Clone, Copy)]
struct Field {
    code: u32,
    select: Select,
    absolute: bool,
    negate: bool,
}

impl Field {
    fn new(code: u32) -> Self {
        Self { code, select: Select::Whole, absolute: false, negate: false }
    }

    fn use_half(&mut self, high: bool) {
        if high {
            self.select = Select::Bits { part: Part::half(true), signed: false };
        }
    }
}

fn has_narrow_result(vector: &Vector) -> bool {
    vector.shape.value.is_some_and(|ty| ty.bits == 16)
}

/// The three sources of a format with two words.
fn long_sources(second: Word) -> [u32; 3] {
    [0..=8, 9..=17, 18..=26].map(|places| second.bits(places))
}

impl Decoder<'_> {
    /// VOP1, VOP2 and VOPC.
    pub(super) fn short_vector(&mut self, word: Word) -> Option<Operation> {
        let second = FIRST_VECTOR + word.bits(9..=16);
        let (vector, second) = match word.bits(25..=30) {
            0x3f => (self.find(|t| t.vop1, word.bits(9..=16))?, ZERO),
            0x3e => (self.find_compare(word.bits(17..=24))?, second),
            opcode => (self.find(|t| t.vop2, opcode)?, second),
        };
        let mut fields = Fields::new(word.bits(17..=24), [word.bits(0..=8), second, VCC as u32]);
        if self.keeps_high_half(&vector) {
            fields.use_half_of_destination(false);
        }
        self.short_extension(&vector, &mut fields)?;
        if matches!(self.family, Gfx11 | Gfx12) {
            name_halves_by_top_bit(&vector, &mut fields);
        }
        self.assemble(&vector, fields)
    }

    /// VOP3, which also has a long form of most short instructions.
    pub(super) fn long_vector(&mut self, word: Word) -> Option<Operation> {
        let second = self.next_word()?;
        let first_vop1 = if self.family == Gfx9 { 320 } else { 384 };
        let (mut vector, is_promoted) = match word.bits(16..=25) {
            opcode @ 0..256 => (self.find_compare(opcode)?, true),
            opcode @ 256..320 => (self.find(|t| t.vop2, opcode - 256)?, true),
            opcode if (first_vop1..first_vop1 + 128).contains(&opcode) => {
                (self.find(|t| t.vop1, opcode - first_vop1)?, true)
            }
            opcode => (self.find(|t| t.vop3, opcode)?, false),
        };
        require(!is_promoted || self.has_long_form(&vector))?;

        let mut fields = Fields::new(word.bits(0..=7), long_sources(second));
        (fields.clamp, fields.scale) = (word.bit(15), second.bits(27..=28));
        // An instruction with two results has its second where the others have modifiers.
        let has_two_results = vector.shape.flag && vector.shape.value.is_some();
        fields.mask = if has_two_results { word.bits(8..=14) } else { fields.destination };
        let modifiers = Word(if has_two_results { 0 } else { word.0 });
        for ((index, field), ty) in (0..).zip(&mut fields.sources).zip(vector.sources) {
            (field.absolute, field.negate) = (modifiers.bit(8 + index), second.bit(29 + index));
            field.use_half(ty.bits == 16 && modifiers.bit(11 + index));
        }
        if vector.form == Form::OfByte {
            let [low, high] = if self.family == Gfx12 { [12, 11] } else { [11, 12] };
            let byte = u32::from(word.bit(low)) + 2 * u32::from(word.bit(high));
            let part = Part { offset: 8 * byte, width: 8 };
            fields.sources[0].select = Select::Bits { part, signed: false };
        }
        if vector.form == Form::ToByte {
            fields.placement = (Part { offset: 8 * word.bits(13..=14), width: 8 }, Rest::Kept);
        }
        if vector.form == Form::TruthTable {
            vector.immediate = fields.scale << 6 | word.bits(8..=10) << 3 | second.bits(29..=31);
            fields.scale = 0;
            fields.sources.iter_mut().for_each(|it| (it.absolute, it.negate) = (false, false));
        }
        let keeps_high_half = match is_promoted {
            true => self.keeps_high_half(&vector),
            false => has_narrow_result(&vector) && vector.form != Form::ClearHigh,
        };
        if keeps_high_half || has_narrow_result(&vector) && modifiers.bit(14) {
            fields.use_half_of_destination(modifiers.bit(14));
        }

        if let Form::PermuteRows { crossed } | Form::GatherInRows { crossed } = vector.form {
            fields.shuffle = Some(self.row_shuffle(vector.form, &fields, crossed, word)?);
        } else {
            self.long_extension(&mut fields)?;
        }
        self.assemble(&vector, fields)
    }

    /// VOPD: two instructions at once.
    pub(super) fn dual_vector(&mut self, word: Word) -> Option<Operation> {
        let second = self.next_word()?;
        require(self.target.wave_size == 32)?;
        // The two destinations are in different banks, so one bit of the second is implied.
        let x = second.bits(24..=31);
        let y = second.bits(17..=23) << 1 | !x & 1;
        let mut half = |opcode, destination, word: Word| {
            let vector = self.find(|t| t.vopd, opcode)?;
            let sources = [word.bits(0..=8), FIRST_VECTOR + word.bits(9..=16), VCC as u32];
            self.vector_operation(&vector, Fields::new(destination, sources))
        };
        let both = [half(word.bits(22..=25), x, word)?, half(word.bits(17..=21), y, second)?];
        Some(Operation::Dual(Box::new(both)))
    }

    fn find_compare(&mut self, opcode: u32) -> Option<Vector> {
        let (name, vector) = tables::find_compare(self.target.processor, opcode)?;
        self.names.push(name);
        Some(vector)
    }

    /// Whether an instruction that has a short form leaves the high half of its destination alone.
    /// On gfx9 only those that multiply and add do.
    fn keeps_high_half(&self, vector: &Vector) -> bool {
        has_narrow_result(vector) && (self.family != Gfx9 || vector.sources.len() == 3)
    }

    fn has_long_form(&self, vector: &Vector) -> bool {
        let is_dot = vector.form == Form::Accumulate && vector.sources[0].kind != Kind::Float;
        match vector.form {
            Form::Plain | Form::Nothing | Form::ToExec | Form::Relative(_) => true,
            Form::OfByte | Form::SwapRows { .. } => true,
            Form::Accumulate => !is_dot || self.family == Gfx9,
            _ => false,
        }
    }

    /// On gfx9 a literal cannot follow two words.
    fn has_room_for_literal(&self, fields: &[Field]) -> bool {
        self.family != Gfx9 || self.used == 1 || fields.iter().all(|field| field.code != LITERAL)
    }
}

/// In the short formats since gfx11, the top bit of a 16-bit operand's number names the high half.
fn name_halves_by_top_bit(vector: &Vector, fields: &mut Fields) {
    const HIGH: u32 = 128;
    if vector.form == Form::PackedAccumulate {
        return;
    }
    for (field, ty) in fields.sources.iter_mut().zip(vector.sources) {
        if ty.bits == 16 && field.code >= FIRST_VECTOR + HIGH {
            field.code -= HIGH;
            field.use_half(true);
        }
    }
    if has_narrow_result(vector) && fields.destination >= HIGH {
        fields.destination -= HIGH;
        fields.use_half_of_destination(true);
    }
}
