//! The scalar unit.

use std::slice;

use super::Problem;
use super::address::canonical;
use crate::Platform;
use crate::buffer::Buffer;
use crate::instruction::{
    HardwareField, HardwareRegister, Operand, Part, Rest, ScalarLoad, ScalarOperation,
};
use crate::mode::Mode;
use crate::semantics::control::Condition;
use crate::semantics::scalar::Routing;
use crate::semantics::{Kind, Type};
use crate::wave::{EXEC, M0, MODE, VCC, Wave};

/// Where M0 keeps the index for vector registers, and the operands to which it applies.
pub(super) const INDEX: Part = Part { offset: 0, width: 8 };
pub(super) const INDEXED_OPERANDS: Part = Part { offset: 12, width: 4 };

pub(super) fn arithmetic(wave: &mut Wave, operation: &ScalarOperation) -> Result<(), Problem> {
    let ScalarOperation { arithmetic, routing, mut sources, mut destination } = *operation;
    let wide = arithmetic.shape.value.is_some_and(|ty| ty.is_wide());
    if let Routing::Relative(relative) = routing {
        let shift = |register: usize| {
            let shifted = register + wave.scalars[M0] as usize;
            (shifted + usize::from(wide) < VCC).then_some(shifted).ok_or(Problem::Unknown)
        };
        match &mut sources[0] {
            Operand::Scalar(register) if relative.source => *register = shift(*register)?,
            _ if relative.destination => destination = shift(destination)?,
            _ => return Err(Problem::Unknown),
        }
    }

    let mut values = [0; 3];
    for ((value, source), ty) in values.iter_mut().zip(sources).zip(arithmetic.sources) {
        *value = wave.uniform(source, ty.is_wide());
        if ty.kind == Kind::Float {
            wave.mode().admit(*ty, slice::from_mut(value));
        }
    }
    let (mut result, flag) = (arithmetic.compute)(values);
    if let Some(ty @ Type { kind: Kind::Float, .. }) = arithmetic.shape.value {
        if !wave.mode().is_modelled(ty) {
            return Err(Problem::Unknown);
        }
        wave.mode().finish(ty, 0, false, slice::from_mut(&mut result));
    }
    if arithmetic.shape.flag {
        wave.scc = flag;
    }
    wave.set_scalar(
        destination,
        wide,
        if routing == Routing::SaveExec { values[1] } else { result },
    );
    if matches!(routing, Routing::SaveExec | Routing::WriteExec) {
        wave.set_scalar(EXEC, wide, result);
    }
    Ok(())
}

pub(super) fn jump(wave: &mut Wave, condition: Condition, target: Operand, link: Option<usize>) {
    let is_taken = match condition {
        Condition::Always => true,
        Condition::Scc(set) => wave.scc == set,
        Condition::VccIsZero(zero) => (wave.mask(VCC) == 0) == zero,
        Condition::ExecIsZero(zero) => (wave.exec() == 0) == zero,
    };
    if is_taken {
        let target = wave.uniform(target, true) & !3;
        if let Some(link) = link {
            wave.set_scalar(link, true, wave.pc);
        }
        wave.pc = target;
    }
}

pub(super) fn read_hardware(wave: &Wave, platform: &mut dyn Platform, field: HardwareField) -> u32 {
    let whole = match field.register {
        HardwareRegister::Stored(register) => wave.scalars[register],
        HardwareRegister::Constant(value) => value,
        HardwareRegister::Cycles { first, bits } => {
            (platform.clock() >> first) as u32 & u32::MAX >> (32 - bits)
        }
    };
    field.part.extract(whole, false)
}

pub(super) fn write_hardware(
    wave: &mut Wave,
    field: HardwareField,
    value: Operand,
) -> Result<(), Problem> {
    let HardwareRegister::Stored(register) = field.register else { return Err(Problem::Unknown) };
    let value = wave.uniform(value, false) as u32;
    wave.scalars[register] = field.part.insert(value, wave.scalars[register], Rest::Kept);
    Ok(())
}

pub(super) fn start_indexing(wave: &mut Wave, index: Operand, operands: u32) {
    let m0 = INDEX.insert(wave.uniform(index, false) as u32, wave.scalars[M0], Rest::Kept);
    wave.scalars[M0] = INDEXED_OPERANDS.insert(operands, m0, Rest::Kept);
    wave.scalars[MODE] |= 1 << Mode::INDEXING;
}

pub(super) fn load(
    wave: &mut Wave,
    platform: &mut dyn Platform,
    load: &ScalarLoad,
) -> Result<(), Problem> {
    let offset = wave.uniform(load.variable_offset, false).wrapping_add_signed(load.offset);
    let (base, present) = if load.buffered {
        let buffer = Buffer::in_registers(&wave.scalars[load.base..]);
        let size = buffer.records() * buffer.stride().max(1);
        (buffer.base(), load.bytes.min(size.saturating_sub(offset) as usize & !3))
    } else {
        (wave.scalar(load.base, true), load.bytes)
    };
    // What lies beyond the end of a buffer reads as zeros.
    let mut words = [[0; 4]; 16];
    let element = load.bytes.min(4);
    if present > 0 {
        let address = canonical(base.wrapping_add(offset) & !(element as u64 - 1))?;
        platform.read_scalar(address, &mut words.as_flattened_mut()[..present], load.scope)?;
    }
    let loaded = Part { offset: 0, width: 8 * element as u32 };
    let registers = &mut wave.scalars[load.destination..][..load.bytes.div_ceil(4)];
    for (register, word) in registers.iter_mut().zip(words) {
        *register = loaded.extract(u32::from_le_bytes(word), load.signed);
    }
    Ok(())
}
