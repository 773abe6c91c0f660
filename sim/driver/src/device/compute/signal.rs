//! What firmware does with an `amd_signal_t`, whose address is a signal's handle.

use hsa_sim_isa::Fault;

use crate::device::bus::Bus;
use crate::kfd::Events;

const VALUE: u64 = 8;
const MAILBOX: u64 = 16;
const EVENT_ID: u64 = 24;
const TIMES: u64 = 32;

pub fn value(bus: &mut Bus<'_>, signal: u64) -> Result<i64, Fault> {
    bus.load(signal.wrapping_add(VALUE))
}

pub fn stamp(bus: &mut Bus<'_>, signal: u64, start_and_end: [u64; 2]) -> Result<(), Fault> {
    bus.store(signal.wrapping_add(TIMES), start_and_end)
}

/// Changes the value, and interrupts the host if the signal has an event. Returns the value before.
pub fn update(
    bus: &mut Bus<'_>,
    events: &Events,
    signal: u64,
    change: &dyn Fn(u64) -> u64,
) -> Result<u64, Fault> {
    // Read first: a client that sees the new value may destroy the signal at once.
    let (mailbox, event): (u64, u32) =
        (bus.load(signal.wrapping_add(MAILBOX))?, bus.load(signal.wrapping_add(EVENT_ID))?);
    let before = bus.update(signal.wrapping_add(VALUE), 8, change)?;
    if mailbox != 0 {
        bus.store(mailbox, u64::from(event))?;
        events.interrupt(event);
    }
    Ok(before)
}
