//! Fetches and decodes each instruction once.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use crate::decode::{self, MAX_WORDS, Target};
use crate::instruction::Instruction;
use crate::{Fault, Platform, Stop};

#[derive(Debug)]
pub(super) struct Code {
    pub(super) target: Target,
    decoded: FxHashMap<u64, Box<Instruction>>,
}

impl Code {
    pub(super) fn new(target: Target) -> Self {
        Self { target, decoded: FxHashMap::default() }
    }

    #[inline]
    pub(super) fn at(
        &mut self,
        platform: &mut dyn Platform,
        address: u64,
    ) -> Result<&Instruction, Stop> {
        Ok(match self.decoded.entry(address) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(load(self.target, platform, address)?),
        })
    }
}

#[cold]
fn load(target: Target, platform: &mut dyn Platform, at: u64) -> Result<Box<Instruction>, Stop> {
    let (words, shortfall) = fetch(platform, at);
    match (decode::decode(target, at, &words), shortfall) {
        (Some(instruction), Some((count, fault))) if instruction.length > 4 * count => {
            Err(fault.into())
        }
        (Some(instruction), _) => Ok(Box::new(instruction)),
        (None, _) => Err(unknown(platform, at)),
    }
}

pub(super) fn unknown(platform: &mut dyn Platform, address: u64) -> Stop {
    let ([first, second, _], _) = fetch(platform, address);
    Stop::Unknown { address, encoding: [first, second] }
}

/// The words at `address`. An instruction may be the last of its page, so those that cannot be read
/// are zeros, and come with the count of those that can.
fn fetch(platform: &mut dyn Platform, address: u64) -> ([u32; MAX_WORDS], Option<(u64, Fault)>) {
    let mut words = [[0; 4]; MAX_WORDS];
    let shortfall = platform.fetch(address, words.as_flattened_mut()).err().and_then(|_| {
        words = [[0; 4]; MAX_WORDS];
        (0..).zip(&mut words).find_map(|(index, word)| {
            Some((index, platform.fetch(address.wrapping_add(4 * index), word).err()?))
        })
    });
    (words.map(u32::from_le_bytes), shortfall)
}
