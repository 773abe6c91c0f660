//! Loads, stores and atomics, once each lane knows its place.

use std::ops::Range;

use super::address::LaneAddresses;
use super::{Problem, Surroundings};
use crate::instruction::{Part, Rest, Transfer};
use crate::semantics::memory::{Access, Atomic, Half};
use crate::wave::{M0, MAX_LANES, Wave, lanes, merge_row};

pub(super) fn perform(
    wave: &mut Wave,
    around: &mut Surroundings,
    transfer: &Transfer,
    places: &LaneAddresses,
) -> Result<(), Problem> {
    if let Some(address) = places.beyond_group {
        around.note_overrun(address);
    }
    // Constant sizes spare a call to `memcpy` for each lane.
    let mover = match (transfer.access, transfer.access.bytes()) {
        (Access::Atomic(atomic), _) => return update(wave, around, transfer, atomic, places),
        (_, 1) => load_or_store::<1>,
        (_, 2) => load_or_store::<2>,
        (_, 4) => load_or_store::<4>,
        (_, 8) => load_or_store::<8>,
        (_, 12) => load_or_store::<12>,
        _ => load_or_store::<16>,
    };
    mover(wave, around, transfer, places)
}

fn load_or_store<const BYTES: usize>(
    wave: &mut Wave,
    around: &mut Surroundings,
    transfer: &Transfer,
    places: &LaneAddresses,
) -> Result<(), Problem> {
    let mut data = [[0; BYTES]; MAX_LANES];
    match (transfer.access, transfer.data, transfer.result) {
        (Access::Load { signed, half, .. }, _, Some(register)) => {
            load(wave, around, transfer, places, &mut data)?;
            to_registers(wave, register, &data, signed, half.map(|half| (half, transfer.rest)));
            Ok(())
        }
        (Access::LoadTransposed { element_bits }, _, Some(register)) => {
            load(wave, around, transfer, places, &mut data)?;
            to_registers(wave, register, &transposed(&data, element_bits), false, None);
            Ok(())
        }
        (Access::LoadSquares { .. }, _, Some(register)) => {
            load(wave, around, transfer, places, &mut data)?;
            to_registers(wave, register, &transposed_squares(&data), false, None);
            Ok(())
        }
        (Access::LoadToGroup { signed, .. }, ..) => {
            load(wave, around, transfer, places, &mut data)?;
            to_group(wave, around, transfer.offset, &data, signed);
            Ok(())
        }
        (Access::Store { from, .. }, [Some(register), _], _) => {
            from_registers(wave, register, &mut data, from);
            store(wave, around, transfer, places, &data)
        }
        _ => unreachable!("a load has a result, and a store has data"),
    }
}

fn load<const BYTES: usize>(
    wave: &mut Wave,
    around: &mut Surroundings,
    transfer: &Transfer,
    places: &LaneAddresses,
    data: &mut [[u8; BYTES]; MAX_LANES],
) -> Result<(), Problem> {
    let mut previous: Option<usize> = None;
    for run in adjacent_runs(places, BYTES) {
        let address = places.addresses[run.start];
        match previous.filter(|&lane| run.len() == 1 && places.addresses[lane] == address) {
            Some(lane) => data[run.start] = data[lane],
            None => {
                let bytes = data[run.clone()].as_flattened_mut();
                around.platform.read(address, bytes, transfer.scope)?;
            }
        }
        previous = Some(run.end - 1);
    }
    for lane in lanes(places.cut) {
        let bytes = &mut data[lane][..places.kept[lane].into()];
        around.platform.read(places.addresses[lane], bytes, transfer.scope)?;
    }
    for lane in lanes(places.group) {
        data[lane]
            .copy_from_slice(&around.group_memory[places.addresses[lane] as usize..][..BYTES]);
    }
    lanes(places.private).try_for_each(|lane| {
        let offset = places.addresses[lane] as usize;
        wave.private.read(lane, offset, &mut data[lane]).ok_or(Problem::ApertureViolation)
    })
}

fn store<const BYTES: usize>(
    wave: &mut Wave,
    around: &mut Surroundings,
    transfer: &Transfer,
    places: &LaneAddresses,
    data: &[[u8; BYTES]; MAX_LANES],
) -> Result<(), Problem> {
    for run in adjacent_runs(places, BYTES) {
        let address = places.addresses[run.start];
        around.platform.write(address, data[run].as_flattened(), transfer.scope)?;
    }
    for lane in lanes(places.cut) {
        let bytes = &data[lane][..places.kept[lane].into()];
        around.platform.write(places.addresses[lane], bytes, transfer.scope)?;
    }
    for lane in lanes(places.group) {
        around.group_memory[places.addresses[lane] as usize..][..BYTES]
            .copy_from_slice(&data[lane]);
    }
    lanes(places.private).try_for_each(|lane| {
        let offset = places.addresses[lane] as usize;
        wave.private.write(lane, offset, &data[lane]).ok_or(Problem::ApertureViolation)
    })
}

/// The runs of neighbouring lanes whose global addresses follow each other, so that each run takes
/// one call to the platform.
fn adjacent_runs(places: &LaneAddresses, bytes: usize) -> impl Iterator<Item = Range<usize>> {
    let mut left = places.global;
    std::iter::from_fn(move || {
        let start = lanes(left).next()?;
        let neighbours =
            places.addresses[start..][..(left >> start).trailing_ones() as usize].windows(2);
        let followers = neighbours.take_while(|pair| pair[1] == pair[0].wrapping_add(bytes as u64));
        let end = start + 1 + followers.count();
        left &= u64::MAX.unbounded_shl(end as u32);
        Some(start..end)
    })
}

fn to_registers<const BYTES: usize>(
    wave: &mut Wave,
    first: usize,
    data: &[[u8; BYTES]; MAX_LANES],
    signed: bool,
    half: Option<(Half, Rest)>,
) {
    let (active, data) = (wave.exec(), &data[..wave.size]);
    if BYTES < 4 {
        let loaded = Part { offset: 0, width: 8 * BYTES as u32 };
        let (part, rest) = half.map_or((Part::WHOLE, Rest::Zero), |(half, rest)| {
            (Part::half(half == Half::High), rest)
        });
        return merge_row(&mut wave.vectors[first], data, active, |bytes, old| {
            part.insert(loaded.extract(little_endian(bytes) as u32, signed), old, rest)
        });
    }
    for (index, row) in wave.vectors[first..][..BYTES / 4].iter_mut().enumerate() {
        merge_row(row, data, active, |bytes, _| u32::from_le_bytes(bytes.as_chunks().0[index]));
    }
}

/// Each lane has a word of group memory, or four words if it loads more than one.
fn to_group<const BYTES: usize>(
    wave: &Wave,
    around: &mut Surroundings,
    offset: i32,
    data: &[[u8; BYTES]; MAX_LANES],
    signed: bool,
) {
    let (first, pitch) = (wave.scalars[M0].wrapping_add_signed(offset), BYTES.next_power_of_two());
    for lane in lanes(wave.exec()) {
        let address = first.wrapping_add((lane * pitch.max(4)) as u32);
        let start = address as usize;
        let Some(place) = around.group_memory.get_mut(start..start + BYTES.max(4)) else {
            around.note_overrun(address);
            continue;
        };
        place.fill(if signed && data[lane][BYTES - 1] >= 0x80 { u8::MAX } else { 0 });
        place[..BYTES].copy_from_slice(&data[lane]);
    }
}

/// See [`Access::LoadTransposed`].
fn transposed<const BYTES: usize>(
    data: &[[u8; BYTES]; MAX_LANES],
    bits: usize,
) -> [[u8; BYTES]; MAX_LANES] {
    let words = data.map(|bytes| little_endian(&bytes));
    std::array::from_fn(|lane| {
        let column = (0..64 / bits).fold(0, |column, row| {
            let place = (16 * row + lane % 16) * bits;
            let element = words[lane / 16 * 16 + place / 64] >> (place % 64) & ((1 << bits) - 1);
            column | element << (row * bits)
        });
        std::array::from_fn(|byte| column.unbounded_shr(8 * byte as u32) as u8)
    })
}

/// See [`Access::LoadSquares`].
fn transposed_squares<const BYTES: usize>(
    data: &[[u8; BYTES]; MAX_LANES],
) -> [[u8; BYTES]; MAX_LANES] {
    let size = BYTES / 8;
    let origin = |lane: usize, row: usize| match size {
        1 => lane / 16 * 16 + row / 4 * 8 + lane / 8 % 2 * 4 + row % 4,
        _ => lane / 8 * 8 + row,
    };
    std::array::from_fn(|lane| {
        std::array::from_fn(|byte| data[origin(lane, byte / size)][lane % 8 * size + byte % size])
    })
}

fn from_registers<const BYTES: usize>(
    wave: &Wave,
    first: usize,
    data: &mut [[u8; BYTES]; MAX_LANES],
    from: Half,
) {
    for (index, row) in wave.vectors[first..][..BYTES.div_ceil(4)].iter().enumerate() {
        for (bytes, word) in data.iter_mut().zip(&row[..wave.size]) {
            let word = (word >> from as u32).to_le_bytes();
            bytes[4 * index..][..BYTES.min(4)].copy_from_slice(&word[..BYTES.min(4)]);
        }
    }
}

fn little_endian(bytes: &[u8]) -> u64 {
    bytes.iter().rfold(0, |value, &byte| value << 8 | u64::from(byte))
}

fn update(
    wave: &mut Wave,
    around: &mut Surroundings,
    transfer: &Transfer,
    atomic: Atomic,
    places: &LaneAddresses,
) -> Result<(), Problem> {
    // Compilers never aim an atomic at private memory knowingly, and hardware gets it wrong.
    if places.private != 0 {
        return Err(Problem::Unknown);
    }
    let wide = atomic.bytes == 8;
    for lane in lanes(wave.exec()) {
        let [a, b] = transfer.data.map(|data| data.map_or(0, |at| wave.vector(at, wide, lane)));
        let change = |old| (atomic.change)([old, a, b]);
        let address = places.addresses[lane];
        let mut old = 0;
        if places.global >> lane & 1 != 0 {
            old = around.platform.update(address, atomic.bytes, &change)?;
        } else if places.group >> lane & 1 != 0 {
            let bytes = &mut around.group_memory[address as usize..][..atomic.bytes];
            old = little_endian(bytes);
            bytes.copy_from_slice(&change(old).to_le_bytes()[..atomic.bytes]);
        }
        if let Some(register) = transfer.result {
            wave.set_vector(register, wide, lane, old);
        }
    }
    Ok(())
}
