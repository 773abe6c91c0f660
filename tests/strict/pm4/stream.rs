//! The words of PM4 commands, with nothing to prevent a mistake.

use hsa::aql::{Packet, Scope};

use super::{Chip, fill};
use crate::memory::Address;

/// Bits of a dispatch's initiator.
pub const ENABLE: u32 = 1;
pub const PARTIAL_GROUPS: u32 = 1 << 1;
pub const START_AT_0: u32 = 1 << 2;
pub const COUNTS_THREADS: u32 = 1 << 5;

#[derive(Clone)]
pub struct Launch {
    pub entry: u64,
    pub resources: [u32; 3],
    pub user_data: Vec<u32>,
    pub threads: [u32; 3],
    pub dimensions: [u32; 3],
    pub initiator: u32,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Action {
    InvalidateScalar,
    InvalidateVector,
    InvalidateArray,
    InvalidateL2,
    WriteBackL2,
}

pub struct Stream {
    chip: Chip,
    pub words: Vec<u32>,
}

pub fn halves(address: Address) -> [u32; 2] {
    [address.0 as u32, (address.0 >> 32) as u32]
}

impl Stream {
    pub fn new(chip: Chip) -> Self {
        Self { chip, words: Vec::new() }
    }

    /// Puts the words in `page`, and makes a packet with the barrier bit and system fences.
    pub fn packet_at(&self, page: Address) -> Packet {
        fill(page, &self.words);
        let ([low, high], mut words) = (halves(page), [0; 16]);
        let size = self.words.len() as u32 | 1 << 23;
        words[..6].copy_from_slice(&[1 << 16, 0xc002_3f00, low, high, size, 10]);
        Packet::from_words(words).barrier(true).acquire(Scope::System).release(Scope::System)
    }

    pub fn command(&mut self, opcode: u32, body: &[u32]) -> &mut Self {
        self.words.push(3 << 30 | (body.len() as u32 - 1) << 16 | opcode << 8);
        self.words.extend(body);
        self
    }

    pub fn set(&mut self, register: u32, values: &[u32]) -> &mut Self {
        if values.is_empty() { self } else { self.command(0x76, &[&[register], values].concat()) }
    }

    /// Sets every register but the workgroup's size.
    pub fn bind(&mut self, launch: &Launch) -> &mut Self {
        let third = if self.chip.generation() == 9 { 0x22d } else { 0x228 };
        self.set(0x20c, &halves(Address(launch.entry >> 8)))
            .set(0x212, &launch.resources[..2])
            .set(third, &launch.resources[2..])
            .set(0x215, &[0])
            .set(0x240, &launch.user_data)
    }

    pub fn dispatch(&mut self, launch: &Launch) -> &mut Self {
        self.command(0x15, &[&launch.dimensions[..], &[launch.initiator]].concat())
    }

    pub fn launch(&mut self, launch: &Launch) -> &mut Self {
        self.bind(launch).set(0x207, &launch.threads).dispatch(launch)
    }

    /// `CS_PARTIAL_FLUSH`.
    pub fn drain(&mut self) -> &mut Self {
        self.command(0x46, &[0x407])
    }

    /// `ACQUIRE_MEM` for all addresses.
    pub fn flush(&mut self, action: Action) -> &mut Self {
        match self.chip.generation() {
            9 => {
                let bit = [1 << 27, 1 << 22, 0, 1 << 23, 1 << 18][action as usize];
                self.command(0x58, &[bit, !0, 0xff, 0, 0, 10])
            }
            _ => {
                let bit = 1 << [7, 8, 9, 14, 15][action as usize];
                self.command(0x58, &[0, !0, 0xff, 0, 0, 10, bit])
            }
        }
    }

    /// `RELEASE_MEM` of a word, with no flush.
    pub fn release(&mut self, to: Address, value: u32) -> &mut Self {
        let [low, high] = halves(to);
        self.command(0x49, &[0x528, 1 << 29 | 3 << 24, low, high, value, 0, 0])
    }

    /// `WRITE_DATA` through the L2.
    pub fn write(&mut self, to: Address, value: u32) -> &mut Self {
        let [low, high] = halves(to);
        self.command(0x37, &[2 << 8 | 1 << 20, low, high, value])
    }

    /// `COPY_DATA` of a word.
    pub fn copy(&mut self, to: Address, from: Address) -> &mut Self {
        self.command(0x40, &[&[2 | 2 << 8 | 1 << 20][..], &halves(from), &halves(to)].concat())
    }

    pub fn add_1(&mut self, to: Address) -> &mut Self {
        let [low, high] = halves(to);
        self.command(0x1e, &[15, low, high, 1, 0, 0, 0, 0])
    }

    pub fn wait_for(&mut self, word: Address, value: u32) -> &mut Self {
        let [low, high] = halves(word);
        self.command(0x3c, &[1 << 4 | 3, low, high, value, !0, 4])
    }

    /// Each die waits here for the others. `counter` starts at 0.
    pub fn meet(&mut self, counter: Address) -> &mut Self {
        let dies = self.chip.dies;
        self.add_1(counter).wait_for(counter, dies)
    }

    /// Only one die runs what `add` adds.
    pub fn on_die(&mut self, die: u32, add: impl FnOnce(&mut Self) -> &mut Self) -> &mut Self {
        if self.chip.dies == 1 {
            return add(self);
        }
        let start = self.command(0x23, &[1 << (24 + die)]).words.len();
        self.words[start - 1] |= (add(self).words.len() - start) as u32;
        self
    }
}
