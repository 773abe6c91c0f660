//! The vector unit: gathers the sources of all lanes, computes, and stores the active ones.

use half::f16;

use super::scalar::{INDEX, INDEXED_OPERANDS};
use super::{Problem, shuffle};
use crate::instruction::{Destination, Operand, Part, Rest, Select, Source, VectorOperation};
use crate::mode::Mode;
use crate::semantics::{Batch, Kind, Type};
use crate::wave::{M0, MAX_LANES, Wave, merge_row};

pub(super) fn single(
    wave: &mut Wave,
    operation: &VectorOperation,
    batch: &mut Batch,
) -> Result<(), Problem> {
    let shifted;
    let operation = if operation.relative.is_some() || wave.mode().has(Mode::INDEXING) {
        shifted = indexed(wave, *operation);
        &shifted
    } else {
        operation
    };
    let active = evaluate(wave, operation, batch, wave.exec())?;
    commit(wave, operation, batch, active);
    Ok(())
}

pub(super) fn uniform(
    wave: &Wave,
    operation: &VectorOperation,
    batch: &mut Batch,
) -> Result<u32, Problem> {
    evaluate(wave, operation, batch, 1)?;
    Ok(batch.results[0] as u32)
}

pub(super) fn dual(
    wave: &mut Wave,
    [first, second]: &[VectorOperation; 2],
    [first_batch, second_batch]: &mut [Batch; 2],
) -> Result<(), Problem> {
    if wave.mode().has(Mode::INDEXING) {
        return Err(Problem::Unknown);
    }
    let exec = wave.exec();
    let active =
        [evaluate(wave, first, first_batch, exec)?, evaluate(wave, second, second_batch, exec)?];
    commit(wave, first, first_batch, active[0]);
    commit(wave, second, second_batch, active[1]);
    Ok(())
}

/// Adds M0's index to the registers that it applies to. As in hardware, a source that is then out
/// of range reads the first register, and such a destination is not written.
fn indexed(wave: &Wave, mut operation: VectorOperation) -> VectorOperation {
    const DESTINATION: u32 = 3;
    let m0 = wave.scalars[M0];
    let (index, operands) = match operation.relative {
        Some(is) => (m0, u32::from(is.source) | u32::from(is.destination) << DESTINATION),
        None => (INDEX.extract(m0, false), INDEXED_OPERANDS.extract(m0, false)),
    };
    let shift = |place: u32, register: usize, ty: Type| {
        let shifted = register + if operands >> place & 1 != 0 { index as usize } else { 0 };
        (shifted + ty.words() <= wave.vectors.len()).then_some(shifted)
    };
    for (place, source) in (0..DESTINATION).zip(operation.sources.iter_mut().flatten()) {
        if let Operand::Vector(register) = &mut source.operand {
            *register = shift(place, *register, source.ty).unwrap_or(0);
        }
    }
    operation.destination = operation.destination.and_then(|old| {
        Some(Destination { register: shift(DESTINATION, old.register, old.ty)?, ..old })
    });
    operation
}

/// Leaves the results in `batch`, and returns the lanes that keep theirs.
fn evaluate(
    wave: &Wave,
    operation: &VectorOperation,
    batch: &mut Batch,
    mut active: u64,
) -> Result<u64, Problem> {
    if active == 0 {
        return Ok(0);
    }
    for (source, values) in operation.sources.iter().flatten().zip(&mut batch.sources) {
        let values = &mut values[..wave.size];
        read(wave, source, values);
        modify(wave.mode(), source, values);
    }
    batch.lanes = active.trailing_zeros() as usize..MAX_LANES - active.leading_zeros() as usize;
    if let Some(shuffle) = &operation.shuffle {
        active = shuffle::apply(wave, shuffle, &mut batch.sources[0]);
    }
    let makes_minifloats = operation.destination.is_some_and(|it| it.ty.kind == Kind::Minifloats);
    batch.clamp = operation.clamp || makes_minifloats && wave.mode().has(Mode::F16_SATURATES);
    (operation.compute)(batch);
    if let Some(Destination { ty: ty @ Type { kind: Kind::Float, .. }, .. }) = operation.destination
    {
        if !wave.mode().is_modelled(ty) {
            return Err(Problem::Unknown);
        }
        wave.mode().finish(ty, operation.scale, operation.clamp, &mut batch.results[..wave.size]);
    }
    Ok(active)
}

fn read(wave: &Wave, source: &Source, values: &mut [u64]) {
    match source.operand {
        Operand::Vector(register) if source.ty.is_wide() => {
            let words = wave.vectors[register].iter().zip(&wave.vectors[register + 1]);
            for (value, (&low, &high)) in values.iter_mut().zip(words) {
                *value = u64::from(low) | u64::from(high) << 32;
            }
        }
        Operand::Vector(register) => {
            let words = &wave.vectors[register];
            values.iter_mut().zip(words).for_each(|(value, &word)| *value = word.into());
        }
        Operand::LaneIndex => values.iter_mut().zip(0..).for_each(|(value, lane)| *value = lane),
        operand if source.ty.kind == Kind::Flag => {
            let mask = wave.uniform(operand, wave.size == 64);
            values.iter_mut().enumerate().for_each(|(lane, value)| *value = mask >> lane & 1);
        }
        operand => values.fill(wave.uniform(operand, source.ty.is_wide())),
    }
}

fn modify(mode: Mode, source: &Source, values: &mut [u64]) {
    fn each(values: &mut [u64], change: impl Fn(u32) -> u32) {
        values.iter_mut().for_each(|value| *value = change(*value as u32).into());
    }
    let half = |word, high| Part::half(high).extract(word, false);
    match source.select {
        Select::Whole => {}
        Select::Bits { part, signed } => each(values, |word| part.extract(word, signed)),
        Select::Halves([low, high]) => {
            each(values, |word| half(word, low) | half(word, high) << 16)
        }
        Select::Widened { high } => {
            each(values, |word| half(word, high));
            mode.admit(Type { kind: Kind::Float, bits: 16 }, values);
            each(values, |bits| f16::from_bits(bits as u16).to_f32().to_bits());
        }
    }
    if source.absolute | source.negate != 0 {
        values.iter_mut().for_each(|value| *value = *value & !source.absolute ^ source.negate);
    }
    if source.ty.kind == Kind::Float {
        mode.admit(source.ty, values);
    }
}

fn commit(wave: &mut Wave, operation: &VectorOperation, batch: &Batch, active: u64) {
    if let Some(Destination { register, ty, part, rest }) = operation.destination {
        let results = &batch.results[..wave.size];
        let row = &mut wave.vectors[register];
        if (part, rest) == (Part::WHOLE, Rest::Zero) {
            merge_row(row, results, active, |&result, _| result as u32);
        } else {
            merge_row(row, results, active, |&result, old| part.insert(result as u32, old, rest));
        }
        if ty.is_wide() {
            merge_row(&mut wave.vectors[register + 1], results, active, |&result, _| {
                (result >> 32) as u32
            });
        }
    }
    for &register in operation.masks.iter().flatten() {
        wave.set_mask(register, batch.flags & active);
    }
}
