//! Turns machine code into [`Instruction`]s. `None` always means that something is not modelled.

mod format;
mod gfx12_memory;
mod group_memory;
mod matrix;
mod memory;
mod operand;
mod scalar;
mod scalar_memory;
mod vector;

use std::ops::RangeInclusive;

pub(crate) use self::format::format_name;
use crate::Processor;
use crate::instruction::{Instruction, Operation};
use crate::processor::Family::{self, Gfx9, Gfx10, Gfx11, Gfx12};
use crate::tables::{self, Name, Table, Tables};

/// The longest instruction, in words.
pub(crate) const MAX_WORDS: usize = 4;

/// What decoding depends on, besides the code.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Target {
    pub(crate) processor: Processor,
    pub(crate) wave_size: u32,
    /// How many a wave has, with its accumulators.
    pub(crate) vector_registers: usize,
    pub(crate) first_accumulator: usize,
}

impl Target {
    /// A wave of the usual size, with every register that an instruction can name.
    pub(crate) fn largest(processor: Processor) -> Self {
        let (wave_size, vector_registers) =
            if processor.family() == Gfx9 { (64, 512) } else { (32, 256) };
        Self { processor, wave_size, vector_registers, first_accumulator: 256 }
    }
}

/// Decodes the instruction at `address`, which starts with `words`.
pub(crate) fn decode(target: Target, address: u64, words: &[u32]) -> Option<Instruction> {
    let family = target.processor.family();
    let mut decoder =
        Decoder { target, family, address, words, used: 1, literal: None, names: Vec::new() };
    let operation = decoder.operation()?;
    Some(Instruction {
        name: decoder.names.first().copied().unwrap_or_default(),
        partner: decoder.names.get(1).copied(),
        length: decoder.length(),
        operation,
    })
}

struct Decoder<'a> {
    target: Target,
    family: Family,
    address: u64,
    words: &'a [u32],
    used: usize,
    literal: Option<u32>,
    names: Vec<Name>,
}

impl Decoder<'_> {
    fn operation(&mut self) -> Option<Operation> {
        let word = Word(*self.words.first()?);
        match (word.bits(26..=31), self.family) {
            // This is `v_illegal`, so that a wave that strays into zeros stops.
            (_, Gfx10 | Gfx11 | Gfx12) if word.0 == 0 => Some(Operation::Illegal),
            (0b00_0000..=0b01_1111, _) => self.short_vector(word),
            (0b10_0000..=0b10_1111, _) => self.scalar(word),
            (0b11_0000, Gfx9) | (0b11_1101, Gfx10 | Gfx11 | Gfx12) => self.scalar_memory(word),
            (0b11_0100, Gfx9) if word.bits(23..=25) == 0b111 => self.matrix_or_packed(word),
            (0b11_0011, Gfx10 | Gfx11 | Gfx12) if word.bits(23..=25) == 0 => {
                self.matrix_or_packed(word)
            }
            (0b11_0100, Gfx9) | (0b11_0101, Gfx10 | Gfx11 | Gfx12) => self.long_vector(word),
            (0b11_0010, Gfx11 | Gfx12) => self.dual_vector(word),
            (0b11_0110, _) => self.group_memory(word),
            (0b11_0111, Gfx9 | Gfx10 | Gfx11) => self.flat_memory(word),
            (0b11_1000, Gfx9 | Gfx10 | Gfx11) => self.buffer_memory(word),
            (0b11_1011, Gfx12) => self.gfx12_flat_memory(word),
            (0b11_0001, Gfx12) => self.gfx12_buffer_memory(word),
            // Typed buffers, images, interpolation and exports.
            (0b11_1010 | 0b11_1100, Gfx9 | Gfx10 | Gfx11)
            | (0b11_0100 | 0b11_1001, Gfx12)
            | (0b11_0001 | 0b11_0101, Gfx9)
            | (0b11_0010 | 0b11_0011 | 0b11_1110, Gfx10 | Gfx11 | Gfx12) => None,
            _ => Some(Operation::Illegal),
        }
    }

    fn next_word(&mut self) -> Option<Word> {
        let word = *self.words.get(self.used)?;
        self.used += 1;
        Some(Word(word))
    }

    /// The constant after the instruction, which all of its operands share.
    fn literal(&mut self) -> Option<u32> {
        if self.literal.is_none() {
            self.literal = Some(self.next_word()?.0);
        }
        self.literal
    }

    fn length(&self) -> u64 {
        4 * self.used as u64
    }

    fn find<T: Copy + 'static>(&mut self, format: fn(&Tables) -> Table<T>, code: u32) -> Option<T> {
        let (name, semantics) = tables::find(self.target.processor, format, code)?;
        self.names.push(name);
        Some(semantics)
    }
}

#[derive(Debug, Clone, Copy)]
struct Word(u32);

impl Word {
    fn bit(self, place: u32) -> bool {
        self.0 >> place & 1 != 0
    }

    fn bits(self, places: RangeInclusive<u32>) -> u32 {
        self.0 << (31 - places.end()) >> (31 - places.end() + places.start())
    }

    fn signed(self, places: RangeInclusive<u32>) -> i32 {
        (self.0 as i32) << (31 - places.end()) >> (31 - places.end() + places.start())
    }
}

/// Lets `?` refuse an encoding.
fn require(condition: bool) -> Option<()> {
    condition.then_some(())
}
