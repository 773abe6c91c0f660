//! VOP3P. Packed arithmetic becomes two ordinary operations, one for each half of the result.

use super::{Field, Fields, has_narrow_result, long_sources};
use crate::decode::operand::{FIRST_VECTOR, LITERAL, ZERO};
use crate::decode::{Decoder, Word, require};
use crate::instruction::{Operation, Select, VectorOperation};
use crate::semantics::{Form, Kind, Type, Vector};

/// The modifiers for one half of the result, with a bit for each source.
#[derive(Debug, Clone, Copy)]
struct Side {
    takes_high: Word,
    negates: Word,
}

impl Decoder<'_> {
    pub(in crate::decode) fn packed_vector(&mut self, word: Word) -> Option<Operation> {
        let second = self.next_word()?;
        let mut vector = self.find(|t| t.vop3p, word.bits(16..=22))?;
        let mut fields = Fields::new(word.bits(0..=7), long_sources(second));
        fields.clamp = word.bit(15);
        self.long_extension(&mut fields)?;
        let low =
            Side { takes_high: Word(word.bits(11..=13)), negates: Word(second.bits(29..=31)) };
        let high = Side {
            takes_high: Word(second.bits(27..=28) | word.bits(14..=14) << 2),
            negates: Word(word.bits(8..=10)),
        };
        let operation = match vector.form {
            Form::Packed => {
                let low = half_of_packed(&vector, fields, low, false)?;
                return self.both(&vector, [low, half_of_packed(&vector, fields, high, true)?]);
            }
            Form::PackedMove => {
                let [first, second] = [0, 1].map(|index| {
                    let code =
                        word_of_pair(fields.sources[index as usize], low.takes_high.bit(index));
                    Some(Fields::new(fields.destination + index, [code?; 3]))
                });
                return self.both(&vector, [first?, second?]);
            }
            Form::Mixed { high: to_high } => {
                if has_narrow_result(&vector) {
                    fields.use_half_of_destination(to_high);
                }
                self.mixed(&vector, fields, low, high)?
            }
            Form::DotOfHalves => self.dot_of_halves(&vector, fields, low, high)?,
            Form::DotOfEitherSign => {
                vector.immediate = low.negates.bits(0..=1);
                self.vector_operation(&vector, fields)?
            }
            _ => {
                require(low.takes_high.0 | low.negates.0 | high.negates.0 == 0)?;
                self.vector_operation(&vector, fields)?
            }
        };
        Some(Operation::Vector(operation))
    }

    /// Here the high side's bits say which sources are `f16`, and which lose their sign.
    fn mixed(
        &mut self,
        vector: &Vector,
        mut fields: Fields,
        low: Side,
        high: Side,
    ) -> Option<VectorOperation> {
        for (index, field) in (0..).zip(&mut fields.sources) {
            (field.negate, field.absolute) = (low.negates.bit(index), high.negates.bit(index));
        }
        let mut operation = self.vector_operation(vector, fields)?;
        for (index, source) in (0..).zip(operation.sources.iter_mut().flatten()) {
            if high.takes_high.bit(index) {
                let half = Type { kind: Kind::Float, bits: 16 };
                source.operand = self.operand(fields.sources[index as usize].code, half)?;
                source.select = Select::Widened { high: low.takes_high.bit(index) };
            }
        }
        Some(operation)
    }

    fn dot_of_halves(
        &mut self,
        vector: &Vector,
        mut fields: Fields,
        low: Side,
        high: Side,
    ) -> Option<VectorOperation> {
        require(vector.sources[2].is_float() || low.negates.0 | high.negates.0 == 0)?;
        fields.sources[2].negate = low.negates.bit(2);
        let mut operation = self.vector_operation(vector, fields)?;
        for (index, source) in (0..2).zip(operation.sources.iter_mut().flatten()) {
            source.select = Select::Halves([low, high].map(|side| side.takes_high.bit(index)));
            source.negate =
                u64::from(low.negates.bit(index)) << 15 | u64::from(high.negates.bit(index)) << 31;
        }
        Some(operation)
    }
}

fn half_of_packed(vector: &Vector, mut fields: Fields, side: Side, high: bool) -> Option<Fields> {
    let is_narrow = has_narrow_result(vector);
    for (index, field) in (0..).zip(&mut fields.sources).take(vector.sources.len()) {
        field.negate = side.negates.bit(index);
        if is_narrow {
            field.use_half(side.takes_high.bit(index));
        } else {
            field.code = word_of_pair(*field, side.takes_high.bit(index))?;
        }
    }
    if is_narrow {
        fields.use_half_of_destination(high);
    } else {
        fields.destination += u32::from(high);
    }
    Some(fields)
}

/// The code of one word of a 64-bit operand. A constant is all in the low word.
fn word_of_pair(Field { code, .. }: Field, high: bool) -> Option<u32> {
    match code {
        // Only gfx9 has such operands, and there a literal cannot follow two words.
        LITERAL => None,
        ZERO..FIRST_VECTOR => Some(if high { ZERO } else { code }),
        _ => code.is_multiple_of(2).then_some(code + u32::from(high)),
    }
}
