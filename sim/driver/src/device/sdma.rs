//! A copy engine. Positions count bytes and never wrap, and no packet crosses the end of the ring.

use super::bus::Bus;
use super::{Doorbell, Halt};
use crate::gpu_clock;
use crate::kfd::{Events, abi};

const PACKETS_PER_TURN: usize = 64;

const NOP: u32 = 0;
const COPY: u32 = 1;
const FENCE: u32 = 5;
const TRAP: u32 = 6;
const POLL: u32 = 8;
const ATOMIC: u32 = 10;
const TIMESTAMP: u32 = 13;

const COPY_LINEAR: u32 = 0;
const TIMESTAMP_GLOBAL: u32 = 2;
const ATOMIC_ADD_64: u32 = 47;
/// The top four bits of a poll that waits for a word of memory to equal a value.
const POLL_MEMORY_EQUAL: u32 = 0b1011;

pub struct CopyEngine {
    setup: abi::CreateQueue,
    doorbell: Doorbell,
    position: u64,
    announced: u64,
    corrupts: bool,
}

impl CopyEngine {
    pub fn new(setup: &abi::CreateQueue, doorbell: Doorbell, corrupts: bool) -> Self {
        Self { setup: *setup, doorbell, position: 0, announced: 0, corrupts }
    }

    /// Takes a turn, and returns whether it got anywhere.
    pub fn run(&mut self, bus: &mut Bus<'_>, events: &Events) -> Result<bool, Halt> {
        self.announced = self.doorbell.poll().unwrap_or(self.announced);
        let first = self.position;
        for _ in 0..PACKETS_PER_TURN {
            if self.position >= self.announced {
                break;
            }
            let packet = self.setup.ring + (self.position & u64::from(self.setup.ring_size - 1));
            let Some(words) = perform(bus, events, packet, self.corrupts)? else { break };
            self.position += 4 * words;
            bus.store(self.setup.read_pointer, self.position)?;
        }
        Ok(self.position != first)
    }
}

/// Returns the packet's length in words, or `None` if it must wait.
fn perform(
    bus: &mut Bus<'_>,
    events: &Events,
    packet: u64,
    corrupts: bool,
) -> Result<Option<u64>, Halt> {
    let word = |index: u64| packet + 4 * index;
    let header: u32 = bus.load(packet)?;
    Ok(Some(match (header & 0xff, header >> 8 & 0xff) {
        (NOP, _) => 1 + u64::from(header >> 16 & 0x3fff),
        (COPY, COPY_LINEAR) => {
            let size = (bus.load::<u32>(word(1))? & 0x3fff_ffff) as usize + 1;
            let [from, to] = bus.load(word(3))?;
            bus.copy(to, from, size)?;
            if corrupts {
                let byte: u8 = bus.load(to)?;
                bus.store(to, byte.wrapping_add(1))?;
            }
            7
        }
        (FENCE, _) => {
            let (address, value): (u64, u32) = (bus.load(word(1))?, bus.load(word(3))?);
            bus.store(address, value)?;
            4
        }
        (TRAP, _) => {
            events.interrupt(bus.load::<u32>(word(1))? & 0xfff_ffff);
            2
        }
        // A poll of a register is how ROCr flushes the host data path, which holds nothing here.
        (POLL, _) if header >> 31 == 0 => 6,
        (POLL, _) if header >> 28 == POLL_MEMORY_EQUAL => {
            let (address, [wanted, mask]): (u64, [u32; 2]) =
                (bus.load(word(1))?, bus.load(word(3))?);
            return Ok((bus.load::<u32>(address)? & mask == wanted).then_some(6));
        }
        (ATOMIC, _) if header >> 25 == ATOMIC_ADD_64 => {
            let [address, addend] = bus.load(word(1))?;
            bus.update(address, 8, &|value| value.wrapping_add(addend))?;
            8
        }
        (TIMESTAMP, TIMESTAMP_GLOBAL) => {
            let address = bus.load(word(1))?;
            bus.store(address, gpu_clock())?;
            3
        }
        _ => {
            return Err(Halt::NotModelled(format!(
                "copy engine packet {header:#010x} at {packet:#x} is not modelled"
            )));
        }
    }))
}
