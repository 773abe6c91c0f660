//! The PM4 commands with which ROCr flushes the caches after it loads code.

use hsa_sim_isa::Scope;

use super::error::{Problem, not_modelled};
use crate::device::queue::Turn;

const TYPE_3: u32 = 3;
const NOP: u32 = 0x10;
const ACQUIRE_MEM: u32 = 0x58;

pub fn run(turn: &mut Turn<'_>, commands: u64, words: u32) -> Result<(), Problem> {
    let mut at = 0;
    while at < words {
        let header: u32 = turn.bus.load(commands.wrapping_add(4 * u64::from(at)))?;
        match (header >> 30, header >> 8 & 0xff) {
            (TYPE_3, NOP) => {}
            (TYPE_3, ACQUIRE_MEM) => {
                turn.caches.release(Scope::System);
                turn.caches.acquire(Scope::System);
            }
            _ => return Err(not_modelled(format!("PM4 command {header:#010x} is not modelled"))),
        }
        at += (header >> 16 & 0x3fff) + 2;
    }
    Ok(())
}
