//! Finds where each lane's access goes.

use super::Problem;
use crate::aperture::{
    APERTURE_SIZE, PRIVATE_APERTURE, SHARED_APERTURE, WAVE_SCRATCH, is_canonical,
};
use crate::buffer::Buffer;
use crate::instruction::{Address, Transfer};
use crate::processor::Family;
use crate::wave::{FLAT_SCRATCH, MAX_LANES, Wave, lanes};

/// An address or an offset for each lane, and a mask for each memory that says which lanes go
/// there. An active lane in none of them is out of range: it reads zeros and writes nothing.
#[derive(Debug)]
pub(super) struct Places {
    pub(super) addresses: [u64; MAX_LANES],
    pub(super) global: u64,
    pub(super) group: u64,
    pub(super) private: u64,
}

#[derive(Debug, Clone, Copy)]
enum Place {
    Global(u64),
    Group(u32),
    Private(u32),
    Nowhere,
}

impl Places {
    #[inline]
    fn of(wave: &Wave, place: impl Fn(usize) -> Result<Place, Problem>) -> Result<Self, Problem> {
        let mut places = Self { addresses: [0; MAX_LANES], global: 0, group: 0, private: 0 };
        for lane in lanes(wave.exec()) {
            let (mask, address) = match place(lane)? {
                Place::Global(address) => (&mut places.global, canonical(address)?),
                Place::Group(offset) => (&mut places.group, offset.into()),
                Place::Private(offset) => (&mut places.private, offset.into()),
                Place::Nowhere => continue,
            };
            *mask |= 1 << lane;
            places.addresses[lane] = address;
        }
        Ok(places)
    }
}

pub(super) fn canonical(address: u64) -> Result<u64, Problem> {
    if is_canonical(address) { Ok(address) } else { Err(Problem::ApertureViolation) }
}

pub(super) fn resolve(
    wave: &Wave,
    family: Family,
    group_memory_size: usize,
    transfer: &Transfer,
) -> Result<Places, Problem> {
    let (offset, bytes) = (transfer.offset, transfer.access.bytes());
    let word = |register: Option<usize>, lane: usize| register.map(|at| wave.vectors[at][lane]);
    let global = |address: u64| Ok(Place::Global(address.wrapping_add_signed(offset.into())));
    let group = |address: u32| {
        let address = address.wrapping_add_signed(offset);
        (address as usize + bytes <= group_memory_size).then_some(Place::Group(address))
    };
    let has_scratch_base = wave.scalar(FLAT_SCRATCH, true) == WAVE_SCRATCH;
    let private = |address: u32| match has_scratch_base {
        true => Ok(Place::Private(address.wrapping_add_signed(offset))),
        false => Err(Problem::ApertureViolation),
    };
    match transfer.address {
        // The aperture is chosen before the offset is added.
        Address::Flat(pair) => Places::of(wave, |lane| {
            let address = wave.vector(pair, true, lane);
            match address - address % APERTURE_SIZE {
                SHARED_APERTURE => group(address as u32).ok_or(Problem::ApertureViolation),
                PRIVATE_APERTURE => private(address as u32),
                _ => global(address),
            }
        }),
        Address::Global(pair) => Places::of(wave, |lane| global(wave.vector(pair, true, lane))),
        Address::Based { base, vector } => {
            let (base, offsets) = (wave.scalar(base, true), &wave.vectors[vector]);
            Places::of(wave, |lane| global(base.wrapping_add(offsets[lane].into())))
        }
        Address::Scratch { scalar, vector } => {
            let base = wave.uniform(scalar, false) as u32;
            Places::of(wave, |lane| private(base.wrapping_add(word(vector, lane).unwrap_or(0))))
        }
        Address::Group(register) => {
            let addresses = &wave.vectors[register];
            Places::of(wave, |lane| Ok(group(addresses[lane]).unwrap_or(Place::Nowhere)))
        }
        Address::Buffer { descriptor, scalar, index, vector } => {
            let buffer = Buffer::in_registers(&wave.scalars[descriptor..]);
            let base = buffer.base() + wave.uniform(scalar, false);
            let offset = |lane| word(vector, lane).unwrap_or(0).wrapping_add_signed(offset);
            if buffer.is_scratch(wave.size as u32) && index.is_none() {
                let frame = frame(base, wave.size as u64);
                let private = |lane| Some(Place::Private(frame?.wrapping_add(offset(lane))));
                return Places::of(wave, |lane| private(lane).ok_or(Problem::ApertureViolation));
            }
            Places::of(wave, |lane| {
                let (index, offset) = (word(index, lane), u64::from(offset(lane)));
                let record = base + u64::from(index.unwrap_or(0)) * buffer.stride();
                match [offset, offset + bytes as u64 - 1].map(|at| buffer.holds(family, index, at))
                {
                    [true, true] if buffer.is_linear() => Ok(Place::Global(record + offset)),
                    [false, false] => Ok(Place::Nowhere),
                    _ => Err(Problem::Unknown),
                }
            })
        }
    }
}

/// Where `base` is in each lane's private memory. A scalar offset counts the bytes of all lanes.
fn frame(base: u64, lanes: u64) -> Option<u32> {
    let offset = u32::try_from(base.checked_sub(WAVE_SCRATCH)?).ok()?;
    offset.is_multiple_of(4 * lanes as u32).then_some(offset / lanes as u32)
}
