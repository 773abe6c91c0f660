//! Joins an opcode's semantics with the fields of its encoding.

use super::{Field, Fields};
use crate::decode::operand::{FIRST_VECTOR, LITERAL, WORD};
use crate::decode::{Decoder, require};
use crate::instruction::{
    Destination, Operand, Operation, Pattern, Select, Shuffle, Source, VectorOperation,
};
use crate::processor::Family::Gfx9;
use crate::semantics::{Form, Kind, MAX_SOURCES, Type, Vector};
use crate::wave::{EXEC, VCC};

impl Decoder<'_> {
    pub(super) fn assemble(&mut self, vector: &Vector, mut fields: Fields) -> Option<Operation> {
        let [first, second, _] = fields.sources.map(|field| field.code);
        require(fields.shuffle.is_none() || can_be_shuffled(vector.form))?;
        Some(match vector.form {
            Form::Nothing => Operation::Nothing,
            Form::ReadFirstLane | Form::ReadLane => Operation::ReadLane {
                destination: self.scalars(fields.destination, 1)?,
                source: self.vectors(first.checked_sub(FIRST_VECTOR)?, 1)?,
                lane: match vector.form {
                    Form::ReadLane => Some(self.uniform(second, WORD)?),
                    _ => None,
                },
            },
            Form::WriteLane => Operation::WriteLane {
                destination: self.vectors(fields.destination, 1)?,
                value: self.uniform(first, WORD)?,
                lane: self.uniform(second, WORD)?,
            },
            Form::Uniform => {
                require(first < FIRST_VECTOR)?;
                let destination = self.scalars(fields.destination, 1)?;
                let operation =
                    self.vector_operation(vector, Fields { destination: 0, ..fields })?;
                Operation::Uniform { operation, destination }
            }
            Form::Swap => {
                let back = first.checked_sub(FIRST_VECTOR)?;
                let back = Fields::new(back, [FIRST_VECTOR + fields.destination; 3]);
                self.both(vector, [fields, back])?
            }
            Form::SwapRows { lanes } => {
                require(fields.shuffle.is_none())?;
                let back = first.checked_sub(FIRST_VECTOR)?;
                let mut back = Fields::new(back, [FIRST_VECTOR + fields.destination; 3]);
                let even_rows = u64::MAX / ((1 << lanes) + 1);
                let pattern = Pattern::Bitwise { and: !0, xor: lanes };
                [fields.shuffle, back.shuffle] = [!even_rows, even_rows].map(|enabled| {
                    Some(Shuffle { pattern, enabled, reads_inactive: true, zero_fill: true })
                });
                self.both(vector, [fields, back])?
            }
            Form::PackedAccumulate => {
                let halves = [false, true].map(|high| {
                    let mut half = fields;
                    half.sources.iter_mut().for_each(|field| field.use_half(high));
                    half.use_half_of_destination(high);
                    half
                });
                self.both(vector, halves)?
            }

            Form::SwapHalves => {
                let pattern = Pattern::Bitwise { and: !0, xor: 32 };
                // A narrow wave has no other half, and stays as it is.
                let enabled = if self.target.wave_size == 64 { !0 } else { 0 };
                fields.shuffle =
                    Some(Shuffle { pattern, enabled, reads_inactive: true, zero_fill: true });
                Operation::Vector(self.vector_operation(vector, fields)?)
            }
            _ => Operation::Vector(self.vector_operation(vector, fields)?),
        })
    }

    pub(super) fn both(&mut self, vector: &Vector, fields: [Fields; 2]) -> Option<Operation> {
        let [first, second] = fields.map(|fields| self.vector_operation(vector, fields));
        Some(Operation::Dual(Box::new([first?, second?])))
    }

    pub(super) fn vector_operation(
        &mut self,
        vector: &Vector,
        fields: Fields,
    ) -> Option<VectorOperation> {
        let shape = vector.shape;
        require(!fields.clamp || shape.clamps)?;
        require(fields.scale == 0 || shape.value.is_some_and(Type::is_float))?;
        require(self.has_room_for_literal(&fields.sources[..vector.sources.len().min(3)]))?;

        let mut sources = [None; MAX_SOURCES];
        for (index, field) in source_fields(vector, &fields).take(vector.sources.len()).enumerate()
        {
            sources[index] = Some(self.source(vector, field, vector.sources[index])?);
        }
        let accumulator = matches!(vector.form, Form::Accumulators { destination: true, .. });
        let (part, rest) = fields.placement;
        let destination = match shape.value {
            Some(ty) => {
                let register = self.vectors_in(accumulator, fields.destination, ty.words())?;
                Some(Destination { register, ty, part, rest })
            }
            None => None,
        };
        let to_exec = vector.form == Form::ToExec;
        let to_named = shape.flag && (!to_exec || self.family == Gfx9);
        let named = if to_named { Some(self.mask(fields.mask)?) } else { None };
        Some(VectorOperation {
            compute: vector.compute,
            sources,
            destination,
            masks: [named, to_exec.then_some(EXEC)],
            clamp: fields.clamp,
            scale: [0, 1, 2, -1][fields.scale as usize],
            shuffle: fields.shuffle,
            relative: if let Form::Relative(relative) = vector.form {
                Some(relative)
            } else {
                None
            },
        })
    }

    fn source(&mut self, vector: &Vector, field: Field, ty: Type) -> Option<Source> {
        let operand = match (ty.kind, vector.form) {
            (Kind::LaneIndex, _) => Operand::LaneIndex,
            (Kind::Immediate, _) => Operand::Constant(vector.immediate.into()),
            (_, Form::Accumulators { source: true, .. }) => {
                Operand::Vector(self.vectors_in(true, field.code.checked_sub(FIRST_VECTOR)?, 1)?)
            }
            _ => self.operand(field.code, ty)?,
        };
        require(ty.is_float() || !field.absolute && !field.negate)?;
        let [absolute, negate] =
            [field.absolute, field.negate].map(|is_set| if is_set { ty.sign_bit() } else { 0 });
        Some(Source { operand, ty, select: field.select, absolute, negate })
    }
}

fn can_be_shuffled(form: Form) -> bool {
    use Form::{Nothing, ReadFirstLane, ReadLane, Swap, SwapHalves, Uniform, WriteLane};
    !matches!(form, Nothing | Swap | SwapHalves | ReadFirstLane | ReadLane | WriteLane | Uniform)
}

/// The fields of the sources in their order, with those that the form implies.
fn source_fields(vector: &Vector, fields: &Fields) -> impl Iterator<Item = Field> {
    let [first, second, third] = fields.sources;
    let three = match vector.form {
        Form::LiteralFactor => [first, Field::new(LITERAL), second],
        Form::LiteralAddend => [first, second, Field::new(LITERAL)],
        Form::Accumulate | Form::PackedAccumulate => {
            let mut old =
                Field { code: FIRST_VECTOR + fields.destination, select: Select::Whole, ..third };
            old.use_half(fields.placement.0.offset == 16);
            [first, second, old]
        }
        _ => fields.sources,
    };
    three.into_iter().chain([Field::new(VCC as u32)])
}
