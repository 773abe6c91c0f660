//! Names the format of an instruction, for messages.

use super::Word;
use crate::processor::Family::{self, Gfx9, Gfx10, Gfx11, Gfx12};

pub(crate) fn format_name(family: Family, word: u32) -> &'static str {
    let word = Word(word);
    match (word.bits(26..=31), family) {
        (0b00_0000..=0b01_1111, _) => match word.bits(25..=30) {
            0x3f => "VOP1",
            0x3e => "VOPC",
            _ => "VOP2",
        },
        (0b10_0000..=0b10_1111, _) => match word.bits(23..=29) {
            0x7d => "SOP1",
            0x7e => "SOPC",
            0x7f => "SOPP",
            0x60.. => "SOPK",
            _ => "SOP2",
        },
        (0b11_0000, Gfx9) | (0b11_1101, Gfx10 | Gfx11 | Gfx12) => "SMEM",
        (0b11_0100, Gfx9) if word.bits(23..=25) == 0b111 => "VOP3P",
        (0b11_0011, Gfx10 | Gfx11 | Gfx12) if word.bits(23..=25) == 0 => "VOP3P",
        (0b11_0100, Gfx9) | (0b11_0101, Gfx10 | Gfx11 | Gfx12) => "VOP3",
        (0b11_0010, Gfx11 | Gfx12) => "VOPD",
        (0b11_0110, _) => "DS",
        (0b11_0111, Gfx9 | Gfx10 | Gfx11) => "FLAT",
        (0b11_1000, Gfx9 | Gfx10 | Gfx11) => "MUBUF",
        (0b11_1010, Gfx9 | Gfx10 | Gfx11) => "MTBUF",
        (0b11_1100, Gfx9 | Gfx10 | Gfx11) => "MIMG",
        (0b11_1011, Gfx12) => "VFLAT",
        (0b11_0001, Gfx12) => "VBUFFER",
        (0b11_0100, Gfx12) => "VIMAGE",
        (0b11_1001, Gfx12) => "VSAMPLE",
        _ => "one for graphics",
    }
}
