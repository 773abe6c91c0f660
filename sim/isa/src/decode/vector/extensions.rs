//! The extra word that some codes of the first source announce: SDWA, which selects parts of
//! registers, and DPP, which selects other lanes.

use super::{Field, Fields};
use crate::decode::operand::{FIRST_VECTOR, WORD};
use crate::decode::{Decoder, Word, require};
use crate::instruction::{Part, Pattern, Rest, Select, Shuffle};
use crate::processor::Family::{Gfx9, Gfx10, Gfx11, Gfx12};
use crate::semantics::{Form, Vector};

const DPP8: u32 = 233;
const DPP8_READING_INACTIVE: u32 = 234;
const SDWA: u32 = 249;
const DPP16: u32 = 250;

const ROW: u32 = 16;

impl Decoder<'_> {
    pub(super) fn short_extension(&mut self, vector: &Vector, fields: &mut Fields) -> Option<()> {
        match (fields.sources[0].code, self.family) {
            (SDWA, Gfx9 | Gfx10) => self.sdwa(vector, fields)?,
            (DPP8 | DPP8_READING_INACTIVE, Gfx10 | Gfx11 | Gfx12) => self.dpp8(fields)?,
            (DPP16, _) => {
                let word = self.dpp16(fields)?;
                for (field, place) in fields.sources.iter_mut().zip([20, 22]) {
                    (field.negate, field.absolute) = (word.bit(place), word.bit(place + 1));
                }
            }
            _ => return Some(()),
        }
        require(!matches!(vector.form, Form::LiteralFactor | Form::LiteralAddend))
    }

    pub(super) fn long_extension(&mut self, fields: &mut Fields) -> Option<()> {
        match (fields.sources[0].code, self.family) {
            (DPP8 | DPP8_READING_INACTIVE, Gfx11 | Gfx12) => self.dpp8(fields),
            (DPP16, Gfx11 | Gfx12) => self.dpp16(fields).map(drop),
            _ => Some(()),
        }
    }

    /// `v_permlane16` and `v_permlanex16`, whose flags are where others select halves.
    pub(super) fn row_shuffle(
        &mut self,
        form: Form,
        fields: &Fields,
        crossed: bool,
        word: Word,
    ) -> Option<Shuffle> {
        let [_, low, high] = fields.sources;
        let pattern = if form == (Form::GatherInRows { crossed }) {
            Pattern::InRows {
                origins: self.vectors(low.code.checked_sub(FIRST_VECTOR)?, 1)?,
                crossed,
            }
        } else {
            let lists = [self.uniform(low.code, WORD)?, self.uniform(high.code, WORD)?];
            Pattern::Rows { lists, crossed }
        };
        Some(Shuffle {
            pattern,
            enabled: !0,
            reads_inactive: word.bit(11),
            zero_fill: word.bit(12),
        })
    }

    fn sdwa(&mut self, vector: &Vector, fields: &mut Fields) -> Option<()> {
        let word = self.next_word()?;
        require(matches!(vector.form, Form::Plain | Form::ToExec))?;
        // The conversions of two `fp8` select their source, and still write a whole pair.
        let is_wide = vector.shape.value.is_some_and(|ty| ty.is_wide());
        require(vector.sources.iter().all(|ty| ty.bits <= if is_wide { 16 } else { 32 }))?;
        let numbers = [word.bits(0..=7), fields.sources[1].code % FIRST_VECTOR];
        for (index, number) in numbers.into_iter().enumerate().take(vector.sources.len()) {
            let byte = Word(word.0 >> (16 + 8 * index));
            fields.sources[index] = Field {
                code: number + if byte.bit(7) { 0 } else { FIRST_VECTOR },
                select: Select::Bits { part: part(byte.bits(0..=2))?, signed: byte.bit(3) },
                negate: byte.bit(4),
                absolute: byte.bit(5),
            };
        }
        if is_wide {
            require(word.bits(13..=15) == 0)?;
        } else if vector.shape.value.is_some() {
            let rest = [Rest::Zero, Rest::Sign, Rest::Kept].get(word.bits(11..=12) as usize);
            fields.placement = (part(word.bits(8..=10))?, *rest?);
            (fields.clamp, fields.scale) = (word.bit(13), word.bits(14..=15));
        } else if word.bit(15) {
            fields.mask = word.bits(8..=14);
        }
        Some(())
    }

    fn dpp8(&mut self, fields: &mut Fields) -> Option<()> {
        let word = self.next_word()?;
        fields.shuffle = Some(Shuffle {
            pattern: Pattern::Listed { bits: 3, list: word.bits(8..=31) },
            enabled: !0,
            reads_inactive: fields.sources[0].code == DPP8_READING_INACTIVE,
            zero_fill: true,
        });
        fields.sources[0].code = FIRST_VECTOR + word.bits(0..=7);
        Some(())
    }

    fn dpp16(&mut self, fields: &mut Fields) -> Option<Word> {
        let word = self.next_word()?;
        // There is a bit for each row, and one for each bank of four lanes in a row.
        let is_enabled = |lane: &u32| word.bit(28 + lane / ROW) && word.bit(24 + lane % ROW / 4);
        fields.shuffle = Some(Shuffle {
            pattern: self.dpp_pattern(word.bits(8..=16))?,
            enabled: (0..64).filter(is_enabled).map(|lane| 1 << lane).sum(),
            reads_inactive: self.family != Gfx9 && word.bit(18),
            zero_fill: word.bit(19),
        });
        fields.sources[0].code = FIRST_VECTOR + word.bits(0..=7);
        Some(word)
    }

    fn dpp_pattern(&self, control: u32) -> Option<Pattern> {
        let count = control % ROW;
        let by = count as i32;
        Some(match (control, self.family) {
            (0..=0xff, _) => Pattern::Listed { bits: 2, list: control },
            (0x101..=0x10f, _) => Pattern::Shift { group: ROW, by, wraps: false },
            (0x111..=0x11f, _) => Pattern::Shift { group: ROW, by: -by, wraps: false },
            (0x121..=0x12f, _) => Pattern::Shift { group: ROW, by: -by, wraps: true },
            (0x130, Gfx9) => Pattern::Shift { group: 64, by: 1, wraps: false },
            (0x134, Gfx9) => Pattern::Shift { group: 64, by: 1, wraps: true },
            (0x138, Gfx9) => Pattern::Shift { group: 64, by: -1, wraps: false },
            (0x13c, Gfx9) => Pattern::Shift { group: 64, by: -1, wraps: true },
            (0x140, _) => Pattern::Bitwise { and: !0, xor: ROW - 1 },
            (0x141, _) => Pattern::Bitwise { and: !0, xor: ROW / 2 - 1 },
            (0x142, Gfx9) => Pattern::Broadcast { group: ROW },
            (0x143, Gfx9) => Pattern::Broadcast { group: 2 * ROW },
            (0x150..=0x15f, _) => Pattern::Bitwise { and: !(ROW - 1), xor: count },
            (0x160..=0x16f, Gfx10 | Gfx11 | Gfx12) => Pattern::Bitwise { and: !0, xor: count },
            _ => return None,
        })
    }
}

fn part(code: u32) -> Option<Part> {
    match code {
        0..4 => Some(Part { offset: 8 * code, width: 8 }),
        4 | 5 => Some(Part::half(code == 5)),
        6 => Some(Part::WHOLE),
        _ => None,
    }
}
