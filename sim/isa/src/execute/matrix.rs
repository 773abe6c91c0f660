//! The matrix unit: unpacks A and B, and adds their product to C a row at a time. Every lane takes
//! part, whatever EXEC says.

use half::f16;

use crate::instruction::{Factor, Operand, Product};
use crate::semantics::matrix::{Element, Matrix};
use crate::semantics::minifloat::scale_factor;
use crate::wave::{Row, Wave};

/// How many adjacent elements of a line share a scale.
const SCALED_TOGETHER: usize = 32;

/// Stands for what a sparse A lacks. A zero would make NaN of an infinity in B.
const ABSENT: f64 = f64::MAX;

/// Room for A and B, each by block, then depth, then line, and for D as the lanes hold it.
#[derive(Debug, Default)]
pub(super) struct Unpacked {
    factors: [Vec<f64>; 2],
    sums: Vec<f64>,
}

pub(super) fn multiply(wave: &mut Wave, product: &Product, room: &mut Unpacked) {
    let matrix = &product.matrix;
    for (side, values) in room.factors.iter_mut().enumerate() {
        let (factor, element) = (&product.factors[side], matrix.factors[side]);
        // A constant type takes the choice out of the loop.
        match element {
            Element::Half => unpack(wave, matrix, factor, Element::Half, values),
            Element::Brain => unpack(wave, matrix, factor, Element::Brain, values),
            _ => unpack(wave, matrix, factor, element, values),
        }
        if product.flushes {
            let is_half = element == Element::Half;
            let least = if is_half { f16::MIN_POSITIVE.into() } else { f32::MIN_POSITIVE };
            flush(values, least);
        }
    }
    read_addend(wave, product, &mut room.sums);
    let accumulate = match matrix.size {
        4 => accumulate::<4>,
        16 => accumulate::<16>,
        _ => accumulate::<32>,
    };
    accumulate(matrix, wave.size, room);
    if product.flushes {
        flush(&mut room.sums, f32::MIN_POSITIVE);
    }
    write_sums(wave, product, &room.sums);
}

fn flush(values: &mut [f64], least_normal: f32) {
    let flushed = |value: f64| if value.abs() < least_normal.into() { value * 0.0 } else { value };
    values.iter_mut().for_each(|value| *value = flushed(*value));
}

/// A lane's bits from bit `first` of `registers` on. At least `count` of them are right.
#[inline(always)]
fn bits_at(registers: &[Row], lane: usize, first: usize, count: usize) -> u64 {
    let (word, place) = (first / 32, first % 32);
    let high = if place + count > 32 { registers[word + 1][lane] } else { 0 };
    (u64::from(registers[word][lane]) | u64::from(high) << 32) >> place
}

#[inline(always)]
fn unpack(wave: &Wave, matrix: &Matrix, factor: &Factor, element: Element, values: &mut Vec<f64>) {
    let Matrix { size, depth, blocks, .. } = *matrix;
    values.resize(blocks * depth * size, 0.0);
    let (deal, bits) = (matrix.deal(element, wave.size), element.bits());
    let (registers, count) = (&wave.vectors[factor.register..], depth / deal.shares);
    let signs = factor.negates.map(|negates| if negates { -1.0 } else { 1.0 });
    for lane in 0..deal.shares * blocks * size {
        let strip = matrix.strip(element, deal, lane);
        let origin = ((lane as u32 & factor.lanes.0) + factor.lanes.1) as usize & (wave.size - 1);
        let line = &mut values[strip.block * depth * size + strip.line..];
        let place = |index: usize| {
            let within = index & (deal.run - 1);
            ((index - within) * deal.shares + strip.share * deal.run + within) * size
        };
        let value = |index: usize| {
            element.decode(bits_at(registers, origin, index * bits, bits)) * signs[index % 2]
        };
        let Some((register, first)) = factor.indices else {
            (0..count).for_each(|index| line[place(index)] = value(index));
            continue;
        };
        (0..count).for_each(|index| line[place(index)] = ABSENT);
        for index in 0..count / 2 {
            let among_four = wave.vectors[register][lane] as usize >> (first + 2 * index) & 3;
            line[place(index / 2 * 4 + among_four)] = value(index);
        }
    }
    let Some((scales, byte)) = factor.scale else { return };
    for lane in 0..wave.size {
        let word = match scales {
            Operand::Vector(register) => wave.vectors[register][lane],
            uniform => wave.uniform(uniform, false) as u32,
        };
        let scale = scale_factor((word >> (8 * byte)) as u8);
        let line = values[lane / size * SCALED_TOGETHER * size + lane % size..].iter_mut();
        line.step_by(size).take(SCALED_TOGETHER).for_each(|value| *value *= scale);
    }
}

/// The first bit of a lane's element `index` of C or D.
fn sum_place(product: &Product, index: usize) -> usize {
    index * product.matrix.sum_pitch() + 16 * usize::from(product.in_high_halves)
}

fn read_addend(wave: &Wave, product: &Product, sums: &mut Vec<f64>) {
    let (element, count) = (product.matrix.sum, product.matrix.sums_per_lane(wave.size));
    sums.clear();
    match product.addend {
        Operand::Vector(first) if element == Element::Single => {
            for row in &wave.vectors[first..][..count] {
                sums.extend(row[..wave.size].iter().map(|&word| f64::from(f32::from_bits(word))));
            }
        }
        Operand::Vector(first) => (0..count).for_each(|index| {
            let place = sum_place(product, index);
            let code = |lane| bits_at(&wave.vectors[first..], lane, place, element.bits());
            sums.extend((0..wave.size).map(|lane| element.decode(code(lane))));
        }),
        constant => sums.resize(count * wave.size, element.decode(wave.uniform(constant, true))),
    }
    if product.absolute_addend {
        sums.iter_mut().for_each(|sum| *sum = sum.abs());
    }
    if product.negates_addend {
        sums.iter_mut().for_each(|sum| *sum = -*sum);
    }
}

fn accumulate<const SIZE: usize>(matrix: &Matrix, wave_size: usize, room: &mut Unpacked) {
    let [a, b] = room.factors.each_ref().map(|values| values.as_chunks::<SIZE>().0);
    let groups = wave_size / SIZE;
    for (at, sums) in room.sums.as_chunks_mut::<SIZE>().0.iter_mut().enumerate() {
        let (block, row) = matrix.sum_row(wave_size, at % groups, at / groups);
        let [a, b] = [a, b].map(|all| &all[block * matrix.depth..][..matrix.depth]);
        let terms = a.iter().map(|column| column[row]).zip(b);
        // Products of whole `f32` and `f64` are fused into the sum one by one.
        *sums = match matrix.factors[0] {
            _ if matrix.is_sparse => {
                add(*sums, terms.filter(|&(a, _)| a != ABSENT), |a, b, sum| a * b + sum)
            }
            Element::Double => add(*sums, terms, f64::mul_add),
            Element::Single => add(*sums, terms, |a, b, sum| ((a * b + sum) as f32).into()),
            _ => add(*sums, terms, |a, b, sum| a * b + sum),
        };
    }
}

/// A loop that the host's own vector unit can run.
#[inline]
fn add<'a, const SIZE: usize>(
    mut sums: [f64; SIZE],
    terms: impl Iterator<Item = (f64, &'a [f64; SIZE])>,
    step: impl Fn(f64, f64, f64) -> f64,
) -> [f64; SIZE] {
    for (a, row) in terms {
        sums.iter_mut().zip(row).for_each(|(sum, &b)| *sum = step(a, b, *sum));
    }
    sums
}

fn write_sums(wave: &mut Wave, product: &Product, sums: &[f64]) {
    let element = product.matrix.sum;
    for (index, sums) in sums.chunks(wave.size).enumerate() {
        let place = sum_place(product, index);
        let register = product.destination + place / 32;
        if element == Element::Single {
            let words = wave.vectors[register].iter_mut().zip(sums);
            words.for_each(|(word, &sum)| *word = Element::Single.encode(sum, false) as u32);
            continue;
        }
        for (lane, &sum) in sums.iter().enumerate() {
            let mut code = element.encode(sum, product.clamp);
            if element.bits() == 16 {
                let others = wave.vector(register, false, lane) & !(0xffff << (place % 32));
                code = code << (place % 32) | others;
            }
            wave.set_vector(register, element == Element::Double, lane, code);
        }
    }
}
