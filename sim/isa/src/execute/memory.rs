//! Loads, stores and atomics. Each has finished by the time that the next instruction starts.

use super::Problem;
use crate::instruction::{Address, Operand};
use crate::semantics::{Atomic, Transfer};
use crate::wave::{LANES, Wave};
use crate::{Fault, Platform};

pub(super) fn scalar_load(
    wave: &mut Wave,
    memory: &mut dyn Platform,
    address: u64,
    destination: usize,
    words: usize,
) -> Result<(), Fault> {
    let mut loaded = [[0; 4]; 16];
    memory.read(address & !3, loaded[..words].as_flattened_mut(), crate::Scope::Workgroup)?;
    for (register, word) in wave.scalars[destination..][..words].iter_mut().zip(loaded) {
        *register = u32::from_le_bytes(word);
    }
    Ok(())
}

fn addresses(wave: &mut Wave, address: Address) -> Result<[u64; LANES], Problem> {
    let base =
        address.base.map_or(0, |base| wave.scalar(base, true)).wrapping_add_signed(address.offset);
    let lanes = wave.lanes(Operand::Vector(address.vector), address.base.is_none())?;
    Ok(lanes.map(|lane| lane.wrapping_add(base)))
}

/// Moves each active lane's data between its registers and the bytes that `access` is given.
fn each_lane(
    wave: &mut Wave,
    transfer: Transfer,
    data: usize,
    mut access: impl FnMut(usize, &mut [u8]) -> Result<(), Fault>,
) -> Result<(), Problem> {
    let (size, lanes) = (transfer.size(), wave.active_lanes());
    let registers = wave.vectors(data, size.div_ceil(4))?;
    for lane in lanes {
        let mut words = [[0; 4]; 4];
        if let Transfer::Store(_) = transfer {
            words
                .iter_mut()
                .zip(&*registers)
                .for_each(|(word, register)| *word = register[lane].to_le_bytes());
            access(lane, &mut words.as_flattened_mut()[..size])?;
            continue;
        }
        access(lane, &mut words.as_flattened_mut()[..size])?;
        if matches!(transfer, Transfer::LoadSigned(_)) && words[0][size - 1] >= 0x80 {
            words[0][size..].fill(0xff);
        }
        registers
            .iter_mut()
            .zip(words)
            .for_each(|(register, word)| register[lane] = u32::from_le_bytes(word));
    }
    Ok(())
}

pub(super) fn global(
    wave: &mut Wave,
    memory: &mut dyn Platform,
    transfer: Transfer,
    address: Address,
    data: usize,
) -> Result<(), Problem> {
    let addresses = addresses(wave, address)?;
    each_lane(wave, transfer, data, |lane, bytes| match transfer {
        Transfer::Store(_) => memory.write(addresses[lane], bytes, crate::Scope::Workgroup),
        _ => memory.read(addresses[lane], bytes, crate::Scope::Workgroup),
    })
}

pub(super) fn atomic(
    wave: &mut Wave,
    memory: &mut dyn Platform,
    op: Atomic,
    address: Address,
    data: usize,
    result: Option<usize>,
) -> Result<(), Problem> {
    let addresses = addresses(wave, address)?;
    let operands = wave.lanes(Operand::Vector(data), op.size == 8)?;
    for lane in wave.active_lanes() {
        let before =
            memory.update(addresses[lane], op.size, &|old| (op.apply)(old, operands[lane]))?;
        if let Some(result) = result {
            Wave::set_lane(wave.vectors(result, op.size / 4)?, lane, before);
        }
    }
    Ok(())
}

/// Beyond a workgroup's share, as on hardware, a load gives 0 and a store is dropped.
pub(super) fn group(
    wave: &mut Wave,
    group_memory: &mut [u8],
    transfer: Transfer,
    address: usize,
    parts: [Option<(u32, usize)>; 2],
) -> Result<(), Problem> {
    let addresses = wave.vectors(address, 1)?[0];
    for (offset, data) in parts.into_iter().flatten() {
        each_lane(wave, transfer, data, |lane, bytes| {
            let start = addresses[lane].wrapping_add(offset) as usize;
            match (group_memory.get_mut(start..start + bytes.len()), transfer) {
                (Some(place), Transfer::Store(_)) => place.copy_from_slice(bytes),
                (Some(place), _) => bytes.copy_from_slice(place),
                (None, _) => {}
            }
            Ok(())
        })?;
    }
    Ok(())
}
