//! Moves operands into and out of the arithmetic in [`semantics`](crate::semantics).

use super::Problem;
use crate::instruction::{EXEC, Operand, Source};
use crate::semantics::{Lane, Scalar, Vector};
use crate::wave::{LANES, Wave};

/// The value of an operand that is the same in every lane.
pub(super) fn uniform(wave: &Wave, operand: Operand, wide: bool) -> Result<u64, Problem> {
    match operand {
        Operand::Constant(value) => Ok(value),
        Operand::Scalar(register) => Ok(wave.scalar(register, wide)),
        Operand::Vector(_) => Err(Problem::Unknown),
    }
}

pub(super) fn scalar(
    wave: &mut Wave,
    op: &Scalar,
    destination: usize,
    sources: [Operand; 2],
) -> Result<(), Problem> {
    let source = |index: usize| {
        uniform(wave, sources[index], op.sources.get(index).is_some_and(|ty| ty.is_wide()))
    };
    let (a, b) = (source(0)?, if op.saves_exec { wave.exec() } else { source(1)? });
    let (value, scc) = (op.apply)(a, b, wave.scc);
    wave.scc = scc;
    if op.saves_exec {
        wave.set_scalar(destination, true, b);
        wave.set_scalar(EXEC, true, value);
    } else if let Some(ty) = op.result {
        wave.set_scalar(destination, ty.is_wide(), value);
    }
    Ok(())
}

pub(super) fn vector(
    wave: &mut Wave,
    op: &Vector,
    destination: usize,
    sources: [Source; 3],
    [mask_in, mask_out]: [usize; 2],
) -> Result<(), Problem> {
    let mut source = |index: usize| -> Result<[u64; LANES], Problem> {
        let Source { operand, clear, flip } = sources[index];
        let wide = op.sources.get(index).is_some_and(|ty| ty.is_wide());
        Ok(wave.lanes(operand, wide)?.map(|value| (value & !clear) ^ flip))
    };
    let (a, b, c) = (source(0)?, source(1)?, source(2)?);
    let incoming = if op.reads_mask { wave.scalar(mask_in, true) } else { 0 };
    let lanes = wave.active_lanes();
    let registers = match op.result {
        Some(ty) => wave.vectors(destination, 1 + usize::from(ty.is_wide()))?,
        None => &mut [],
    };
    // Inactive lanes get a 0.
    let mut outgoing = 0;
    for lane in lanes {
        let bit = incoming >> lane & 1 != 0;
        let (value, bit) =
            (op.apply)(Lane { a: a[lane], b: b[lane], c: c[lane], bit, index: lane as u32 });
        Wave::set_lane(registers, lane, value);
        outgoing |= u64::from(bit) << lane;
    }
    if op.writes_mask {
        wave.set_scalar(mask_out, true, outgoing);
    }
    Ok(())
}
