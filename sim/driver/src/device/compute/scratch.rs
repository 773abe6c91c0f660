//! How firmware asks the runtime for scratch memory, and gives it back.
//!
//! The interpreter keeps each wave's private memory itself, where an overrun cannot go unseen. The
//! runtime's is never touched, but must be there, so it runs out as on hardware.

use hsa_sim_isa::Fault;

use super::packet::KernelDispatch;
use super::ring::{Ring, USE_SCRATCH_ONCE};
use super::signal;
use crate::device::bus::Bus;
use crate::device::queue::Turn;

/// Offsets in `amd_queue_t`. From `LAST_ALLOWED_USE` on they need `RUNTIME_RECLAIMS`.
const CAPABILITIES: u64 = 40;
const BYTES_PER_LANE: u64 = 176;
const LAST_ALLOWED_USE: [u64; 2] = [184, 200];
const SECOND_GRID_LIMIT: u64 = 232;
const SECOND_BYTES_PER_LANE: u64 = 244;
const LAST_USE: [u64; 2] = [256, 264];

/// Whether each side can have scratch taken from an idle queue.
const FIRMWARE_RECLAIMS: u64 = 1;
const RUNTIME_RECLAIMS: u32 = 2;

/// Values of the inactive signal.
const NEED_FOR_WAVE64: u64 = 0x1;
const NEED_FOR_WAVE32: u64 = 0x401;
const GIVING_BACK: u64 = 0x200;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scratch {
    Settled,
    Requested,
    /// The packet in flight has scratch that is too large to keep.
    Lent,
    Returning,
}

impl Scratch {
    /// Whether the queue can launch packets.
    pub fn is_settled(&mut self, bus: &mut Bus<'_>, ring: &Ring) -> Result<bool, Fault> {
        let is_answered = match self {
            Self::Settled => true,
            Self::Lent => false,
            Self::Requested => {
                let inactive = ring.inactive_signal(bus)?;
                signal::value(bus, inactive)? == 0
            }
            Self::Returning => !ring.has_property(bus, USE_SCRATCH_ONCE)?,
        };
        if is_answered {
            *self = Self::Settled;
        }
        Ok(is_answered)
    }

    /// Whether the ring's next packet has the scratch that it needs. If not, it is asked for once
    /// the queue has drained, since the runtime frees what it replaces.
    pub fn secure(
        &mut self,
        turn: &mut Turn<'_>,
        ring: &Ring,
        (dispatch, wave_size): (&KernelDispatch, u32),
        is_drained: bool,
    ) -> Result<bool, Fault> {
        if dispatch.private_segment_size == 0 {
            return Ok(true);
        }
        if claim(&mut turn.bus, ring, dispatch, wave_size)? {
            if ring.has_property(&mut turn.bus, USE_SCRATCH_ONCE)? {
                *self = Self::Lent;
            }
            return Ok(true);
        }
        if is_drained {
            turn.trace(format_args!("packet {}: waits for scratch memory", ring.next));
            turn.bus
                .update(ring.descriptor() + CAPABILITIES, 4, &|bits| bits | FIRMWARE_RECLAIMS)?;
            *self = Self::Requested;
            call(turn, ring, if wave_size == 32 { NEED_FOR_WAVE32 } else { NEED_FOR_WAVE64 })?;
        }
        Ok(false)
    }

    /// The queue has drained.
    pub fn give_back(&mut self, turn: &mut Turn<'_>, ring: &Ring) -> Result<(), Fault> {
        if *self != Self::Lent {
            return Ok(());
        }
        *self = Self::Returning;
        call(turn, ring, GIVING_BACK)
    }
}

fn call(turn: &mut Turn<'_>, ring: &Ring, reason: u64) -> Result<(), Fault> {
    let inactive = ring.inactive_signal(&mut turn.bus)?;
    signal::update(&mut turn.bus, turn.events, inactive, &|_| reason).map(drop)
}

/// Takes whichever of the queue's two scratch memories suits the ring's next packet.
fn claim(
    bus: &mut Bus<'_>,
    ring: &Ring,
    dispatch: &KernelDispatch,
    wave_size: u32,
) -> Result<bool, Fault> {
    let queue = ring.descriptor();
    // The sizes count as if waves had 64 lanes.
    let needed = u64::from(dispatch.private_segment_size) * u64::from(wave_size) / 64;
    let is_enough = |bytes: u32| bytes != 0 && u64::from(bytes) >= needed;
    let first_fits = is_enough(bus.load(queue + BYTES_PER_LANE)?);
    if bus.load::<u32>(queue + CAPABILITIES)? & RUNTIME_RECLAIMS == 0 {
        return Ok(first_fits);
    }
    let limit: [u32; 3] = bus.load(queue + SECOND_GRID_LIMIT)?;
    let second_fits = is_enough(bus.load(queue + SECOND_BYTES_PER_LANE)?)
        && dispatch.grid.iter().zip(&limit).all(|(size, limit)| size <= limit);
    for (which, fits) in [first_fits, second_fits].into_iter().enumerate() {
        if fits && ring.next <= bus.load(queue + LAST_ALLOWED_USE[which])? {
            bus.store(queue + LAST_USE[which], ring.next)?;
            return Ok(true);
        }
    }
    Ok(false)
}
