//! A copy engine. Positions count bytes and never wrap, and no packet crosses the end of the ring.

mod packet;

use std::time::Instant;

use hsa_sim_isa::{Fault, Scope};

use self::packet::{BoxFields, Packet};
use super::Doorbell;
use super::halt::Halt;
use super::injections::Target;
use super::queue::Turn;
use crate::gpu_clock;
use crate::kfd::abi;

const PACKETS_PER_TURN: usize = 64;

pub struct CopyEngine {
    setup: abi::CreateQueue,
    doorbell: Doorbell,
    position: u64,
    announced: u64,
    packets_read: u64,
    current: Option<Current>,
    corrupts: bool,
    box_fields: BoxFields,
}

#[derive(Clone, Copy)]
struct Current {
    packet: Packet,
    words: u64,
    not_before: Option<Instant>,
}

impl CopyEngine {
    pub fn new(
        setup: &abi::CreateQueue,
        doorbell: Doorbell,
        corrupts: bool,
        target_version: u32,
    ) -> Self {
        let box_fields = BoxFields::of(target_version);
        let (position, announced, packets_read) = (0, 0, 0);
        Self {
            setup: *setup,
            doorbell,
            position,
            announced,
            packets_read,
            current: None,
            corrupts,
            box_fields,
        }
    }

    pub fn is_idle(&self) -> bool {
        self.position >= self.announced && !self.doorbell.has_rung()
    }

    /// Takes a turn, and returns whether it got anywhere.
    pub fn run(&mut self, turn: &mut Turn<'_>) -> Result<bool, Halt> {
        self.announced = self.doorbell.poll().unwrap_or(self.announced);
        let before = (self.position, self.packets_read);
        for _ in 0..PACKETS_PER_TURN {
            if self.position >= self.announced {
                break;
            }
            let current = self.current.map_or_else(|| self.fetch(turn), Ok)?;
            let is_due = current.not_before.is_none_or(|time| time <= Instant::now());
            if !is_due || !self.perform(turn, current.packet)? {
                self.current = Some(current);
                break;
            }
            (self.current, self.position) = (None, self.position + 4 * current.words);
            turn.bus.store(self.setup.read_pointer, self.position)?;
        }
        Ok((self.position, self.packets_read) != before)
    }

    fn fetch(&mut self, turn: &mut Turn<'_>) -> Result<Current, Halt> {
        let address = self.setup.ring + (self.position & u64::from(self.setup.ring_size - 1));
        let (packet, words) = Packet::read(&mut turn.bus, address, self.box_fields)?;
        if matches!(packet, Packet::Nothing) {
            return Ok(Current { packet, words, not_before: None });
        }
        turn.trace(format_args!("packet {}: {packet}", self.packets_read));
        if let Some(to) = packet.destination()
            && let Some(injection) = turn.injections.strike(Target::Copy)
        {
            return Err(Halt::injected(injection, to));
        }
        let not_before = turn.chance.branch(self.packets_read).late_start(self.packets_read);
        self.packets_read += 1;
        Ok(Current { packet, words, not_before })
    }

    /// Returns whether the packet is done, and need not wait.
    fn perform(&self, turn: &mut Turn<'_>, packet: Packet) -> Result<bool, Fault> {
        let Turn { bus, caches, events, .. } = turn;
        match packet {
            Packet::Nothing => {}
            Packet::Copy { to, from, size } => {
                bus.copy(to, from, size)?;
                if self.corrupts {
                    let byte: u8 = bus.load(to)?;
                    bus.store(to, byte.wrapping_add(1))?;
                }
            }
            Packet::CopyWindow { to, from, width, rows, slices } => {
                for slice in 0..slices {
                    for row in 0..rows {
                        bus.copy(to.row(row, slice), from.row(row, slice), width)?;
                    }
                }
            }
            Packet::Fill { to, value, words } => {
                bus.write(to, bytemuck::cast_slice(&vec![value; words]))?
            }
            Packet::Store { address, value } => bus.store(address, value)?,
            Packet::Interrupt { event } => events.interrupt(event),
            Packet::Poll { address, wanted, mask } => {
                return Ok(bus.load::<u32>(address)? & mask == wanted);
            }
            Packet::Add { address, addend } => {
                bus.update(address, 8, &|value| value.wrapping_add(addend))?;
            }
            Packet::Timestamp { address } => bus.store(address, gpu_clock())?,
            Packet::Flush { writes_back, invalidates } => {
                if writes_back {
                    caches.release(Scope::System);
                }
                if invalidates {
                    caches.acquire(Scope::System);
                }
            }
        }
        Ok(true)
    }
}
