//! Fetches and decodes each instruction once.

use rustc_hash::FxHashMap;

use crate::decode::{self, MAX_WORDS, Target};
use crate::instruction::Instruction;
use crate::{Fault, Platform, Stop};

/// Enough for a small kernel, whose launch then moves nothing.
const INITIAL_CAPACITY: usize = 32;

#[derive(Debug)]
pub(super) struct Code {
    pub(super) target: Target,
    /// In the order of their first use, each with its address.
    decoded: Vec<(u64, Instruction)>,
    indices: FxHashMap<u64, usize>,
    /// Waves mostly follow the first one's path, so the next index is a good guess.
    guess: usize,
}

impl Code {
    pub(super) fn new(target: Target) -> Self {
        Self {
            target,
            decoded: Vec::with_capacity(INITIAL_CAPACITY),
            indices: FxHashMap::with_capacity_and_hasher(INITIAL_CAPACITY, Default::default()),
            guess: 0,
        }
    }

    #[inline]
    pub(super) fn at(
        &mut self,
        platform: &mut dyn Platform,
        address: u64,
    ) -> Result<&Instruction, Stop> {
        let is_right = self.decoded.get(self.guess).is_some_and(|(at, _)| *at == address);
        let index = if is_right { self.guess } else { self.find(platform, address)? };
        self.guess = index + 1;
        Ok(&self.decoded[index].1)
    }

    fn find(&mut self, platform: &mut dyn Platform, address: u64) -> Result<usize, Stop> {
        if let Some(&index) = self.indices.get(&address) {
            return Ok(index);
        }
        let (words, shortfall) = fetch(platform, address);
        let instruction = decode::decode(self.target, address, &words)
            .ok_or(Stop::Unknown { address, encoding: words })?;
        if let Some((_, fault)) = shortfall.filter(|(count, _)| instruction.length > 4 * count) {
            return Err(fault.into());
        }
        self.indices.insert(address, self.decoded.len());
        self.decoded.push((address, instruction));
        Ok(self.decoded.len() - 1)
    }
}

pub(super) fn unknown(platform: &mut dyn Platform, address: u64) -> Stop {
    Stop::Unknown { address, encoding: fetch(platform, address).0 }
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
