//! MFMA and WMMA, which give the fields of VOP3P other meanings.

use super::operand::{FIRST_VECTOR, LITERAL, WORD, ZERO};
use super::{Decoder, Word, require};
use crate::Processor;
use crate::instruction::{Factor, Operand, Operation, Product};
use crate::semantics::matrix::{Element, Layout, Matrix};
use crate::semantics::minifloat::{E2M1, E2M3, E3M2, E4M3, E5M2};
use crate::semantics::{Kind, Type};
use crate::tables::Name;

/// The top half of the first of two words that give the MFMA after them its scales, on gfx950.
const LOAD_SCALES: u32 = 0xd3ac;

impl Decoder<'_> {
    /// A matrix instruction, or else packed arithmetic.
    pub(super) fn matrix_or_packed(&mut self, word: Word) -> Option<Operation> {
        let product = if self.target.processor == Processor::Gfx950 && word.0 >> 16 == LOAD_SCALES {
            self.scaled_mfma(word)?
        } else {
            match self.find(|t| t.matrix, word.bits(16..=22)) {
                Some(matrix) if matrix.layout == Layout::Mfma => self.mfma(matrix, word)?,
                Some(matrix) => self.wmma(matrix, word)?,
                None => return self.packed_vector(word),
            }
        };
        Some(Operation::Product(Box::new(product)))
    }

    fn scaled_mfma(&mut self, prefix: Word) -> Option<Product> {
        let (sources, word) = (self.next_word()?, self.next_word()?);
        let matrix = self.find(|t| t.matrix, word.bits(16..=22))?;
        require(word.0 >> 23 == prefix.0 >> 23 && matrix.factors[0] == Element::AnySmall)?;
        require(word.bits(11..=14) == 1)?;
        let Name([name, ..]) = self.names.pop()?;
        self.names.push(Name(["v_mfma_scale", name.strip_prefix("v_mfma")?, ""]));
        let mut product = self.mfma(matrix, Word(word.0 & !(1 << 11)))?;
        for (index, factor) in (0..).zip(&mut product.factors) {
            let code = sources.bits(9 * index..=9 * index + 8);
            require(code != LITERAL)?;
            let byte = u32::from(prefix.bit(11 + index)) + 2 * u32::from(sources.bit(27 + index));
            factor.scale = Some((self.operand(code, WORD)?, byte));
        }
        Some(product)
    }

    fn mfma(&mut self, mut matrix: Matrix, word: Word) -> Option<Product> {
        let second = self.next_word()?;
        // The manuals call these CBSZ, ABID and BLGP.
        let (mut spread, block, mut pattern) =
            (word.bits(8..=10), word.bits(11..=14), second.bits(29..=31));
        let accumulators = [second.bit(27), second.bit(28), word.bit(15)];
        if matrix.is_sparse {
            require(pattern == 0 && spread < 4)?;
            let set = if spread == 0 { block } else { 0 };
            return self.product(matrix, [word, second], accumulators, set);
        }
        let mut negates = Word(0);
        if matrix.factors[0] == Element::AnySmall {
            let named = |field: u32| [E4M3, E5M2, E2M3, E3M2, E2M1].get(field as usize).copied();
            matrix.factors = [named(spread)?, named(pattern)?].map(Element::Small);
            (spread, pattern) = (0, 0);
        } else if matrix.sum == Element::Double {
            require(spread == 0 && (pattern == 0 || self.target.processor.is_like_gfx942()))?;
            (negates, pattern) = (Word(pattern), 0);
        }
        require(1 << spread <= matrix.blocks && block < 1 << spread)?;

        let mut product = self.product(matrix, [word, second], accumulators, 0)?;
        let [a, b] = &mut product.factors;
        let lanes = matrix.size as u32;
        a.lanes = (!(((1 << spread) - 1) * lanes), block * lanes);
        b.lanes = match pattern {
            0 => (!0, 0),
            1 | 2 => (31, 32 * (pattern - 1)),
            3 => (!0, 16),
            _ => (15, 16 * (pattern - 4)),
        };
        for (index, factor) in (0..).zip(&mut product.factors) {
            factor.negates = [negates.bit(index); 2];
        }
        product.negates_addend = negates.bit(2);
        product.flushes = self.target.processor == Processor::Gfx90a
            && matches!(matrix.factors[0], Element::Half | Element::Brain);
        Some(product)
    }

    fn wmma(&mut self, mut matrix: Matrix, word: Word) -> Option<Product> {
        let second = self.next_word()?;
        let (mut low, high) = (Word(second.bits(29..=31)), Word(word.bits(8..=10)));
        let is_integer = matches!(matrix.sum, Element::Integer { .. });
        if is_integer {
            // Tensile also sets the bit for C, which has no effect.
            require(high.0 == 0)?;
            for (index, factor) in (0..).zip(&mut matrix.factors) {
                *factor = Element::Integer { bits: factor.bits() as u32, signed: low.bit(index) };
            }
            low = Word(0);
        }
        require(matrix.factors[0].bits() == 16 || (low.0 | high.0) & 0b11 == 0)?;
        require(is_integer || !word.bit(15))?;
        require(!matrix.is_sparse || !low.bit(2) && !high.bit(2))?;

        let mut product = self.product(matrix, [word, second], [false; 3], word.bits(11..=12))?;
        for (index, factor) in (0..).zip(&mut product.factors) {
            factor.negates = [low.bit(index), high.bit(index)];
        }
        (product.negates_addend, product.absolute_addend) = (low.bit(2), high.bit(2));
        product.clamp = word.bit(15);
        product.in_high_halves = word.bit(13) && matrix.sum_pitch() > matrix.sum.bits();
        Some(product)
    }

    /// The registers, with no modifiers. `accumulators` is for A, for B, and for both C and D.
    /// A sparse product adds to D, and its third source has several sets of indices.
    fn product(
        &mut self,
        matrix: Matrix,
        [word, second]: [Word; 2],
        accumulators: [bool; 3],
        set_of_indices: u32,
    ) -> Option<Product> {
        let wave_size = self.target.wave_size as usize;
        let [mut a, b] = [0, 1].map(|index| {
            let number = Word(second.0 >> (9 * index)).bits(0..=8).checked_sub(FIRST_VECTOR)?;
            let words = matrix.factor_words(index, wave_size);
            // A sparse A of under a word has a layout of its own, which is not modelled.
            require(words > 0)?;
            let register = self.vectors_in(accumulators[index], number, words)?;
            Some(Factor {
                register,
                lanes: (!0, 0),
                negates: [false; 2],
                scale: None,
                indices: None,
            })
        });
        let sums = |number| self.vectors_in(accumulators[2], number, matrix.sum_words(wave_size));
        let destination = sums(word.bits(0..=7))?;
        let addend = match second.bits(18..=26) {
            code if matrix.is_sparse => {
                let register = self.vectors(code.checked_sub(FIRST_VECTOR)?, 1)?;
                let first = set_of_indices as usize * 2 * matrix.factors_per_lane(0, wave_size);
                a.as_mut()?.indices = Some((register, first % 32));
                Operand::Vector(destination)
            }
            code @ FIRST_VECTOR.. => Operand::Vector(sums(code - FIRST_VECTOR)?),
            code @ (ZERO..=208 | 240..=248) => {
                require(matrix.sum != Element::Brain || code == ZERO)?;
                self.operand(code, Type { kind: Kind::Float, bits: matrix.sum.bits() as u32 })?
            }
            _ => return None,
        };
        Some(Product {
            matrix,
            factors: [a?, b?],
            addend,
            destination,
            negates_addend: false,
            absolute_addend: false,
            in_high_halves: false,
            clamp: false,
            flushes: false,
        })
    }
}
