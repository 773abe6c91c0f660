//! What differs between GPUs, and the commands that order dispatches.

use super::{
    ACQUIRE_MEM, ATOMIC_MEM, EVENT_WRITE, PRED_EXEC, WAIT_REG_MEM, WRITE_DATA, command, halves,
    set_registers,
};
use crate::Scope;

const START_X: u32 = 0x204;
const RESOURCE_LIMITS: u32 = 0x215;
const TMPRING_SIZE: u32 = 0x218;
const RESTART_X: u32 = 0x21b;

const CS_PARTIAL_FLUSH: u32 = 0x407;
const POLL_INTERVAL: u32 = 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Family {
    /// The offset of `COMPUTE_PGM_RSRC3`.
    pub(super) third_resources: u32,
    /// The unit of `LDS_SIZE`, in bytes.
    pub(super) group_granule: u32,
    /// The bits that firmware adds to a descriptor's `COMPUTE_PGM_RSRC1` and `COMPUTE_PGM_RSRC2`.
    pub(super) added_resources: [u32; 2],
    caches: Caches,
}

/// The bits of `ACQUIRE_MEM` for each cache operation.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
struct Caches {
    /// Whether the bits go in the command's last word, and not its first.
    is_last_word: bool,
    invalidate_instructions: u32,
    /// The scalar, vector and shader array caches. They hold no writes.
    invalidate_near: u32,
    write_back_l2: u32,
    /// Writes it back too.
    invalidate_l2: u32,
}

/// Without this a wave ignores its traps. gfx12 has given the bit another meaning.
const TRAP_PRESENT: u32 = 1 << 6;
/// The first gfx11 chips can be preempted only in this mode.
const PRIVILEGED: u32 = 1 << 20;

const MI300: Family = Family {
    third_resources: 0x22d,
    group_granule: 512,
    added_resources: [0, TRAP_PRESENT],
    caches: Caches {
        is_last_word: false,
        invalidate_instructions: 1 << 29,
        invalidate_near: 1 << 27 | 1 << 22,
        write_back_l2: 1 << 18 | 1 << 3,
        invalidate_l2: 1 << 23 | 1 << 18,
    },
};

const GFX11: Family = Family {
    third_resources: 0x228,
    group_granule: 512,
    added_resources: [0, TRAP_PRESENT],
    caches: Caches {
        is_last_word: true,
        invalidate_instructions: 1,
        invalidate_near: 1 << 7 | 1 << 8 | 1 << 9,
        write_back_l2: 1 << 15,
        invalidate_l2: 1 << 14 | 1 << 15,
    },
};

const FAMILIES: [(&[&str], Family); 5] = [
    (&["gfx942"], MI300),
    (&["gfx950"], Family { group_granule: 1280, ..MI300 }),
    (
        &["gfx1100", "gfx1101", "gfx1102", "gfx1103"],
        Family { added_resources: [PRIVILEGED, TRAP_PRESENT], ..GFX11 },
    ),
    (&["gfx1150", "gfx1151", "gfx1152", "gfx1153"], GFX11),
    (&["gfx1200", "gfx1201"], Family { added_resources: [0, 0], ..GFX11 }),
];

/// The properties of a GPU that its PM4 commands depend on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Chip {
    pub(super) family: &'static Family,
    dies: u32,
}

/// The counters by which the dies of an MI300 wait for each other, within one command buffer.
///
/// Each die runs the whole buffer and a share of each dispatch, and has an L2 cache of its own.
#[derive(Debug)]
pub struct Meetings {
    counters: u64,
    held: u32,
}

impl Meetings {
    /// `counters` is the address of two words of fine-grained memory. They must be 0 when the
    /// command buffer starts, and are 0 again when it ends. Nothing else may use them meanwhile. A
    /// GPU with one die ignores them.
    pub const fn at(counters: u64) -> Self {
        Self { counters, held: 0 }
    }
}

impl Chip {
    /// Describes a `processor`, such as `gfx942`, with `dies` compute dies in its partition.
    /// Returns `None` unless the processor is gfx942, gfx950, gfx11 or gfx120x.
    pub fn new(processor: &str, dies: u32) -> Option<Self> {
        let (_, family) = FAMILIES.iter().find(|(names, _)| names.contains(&processor))?;
        Some(Self { family, dies: dies.max(1) })
    }

    /// Whether its buffers need counters for their [`Meetings`].
    pub fn has_several_dies(self) -> bool {
        self.dies > 1
    }

    /// Appends the commands that start a buffer. They reset the registers that no dispatch sets,
    /// since an earlier packet may have changed them.
    pub fn begin(self, out: &mut impl Extend<u32>) {
        let caches = &self.family.caches;
        self.flush(out, caches.invalidate_instructions | caches.invalidate_near);
        set_registers(out, START_X, &[0; 3]);
        set_registers(out, RESOURCE_LIMITS, &[0]);
        set_registers(out, TMPRING_SIZE, &[0]);
        set_registers(out, RESTART_X, &[0; 3]);
    }

    /// Appends a barrier: later dispatches wait for all earlier ones, and see their writes. With a
    /// `scope` of `System`, writes also pass between the dispatches and other agents.
    pub fn barrier(self, out: &mut impl Extend<u32>, scope: Scope, meetings: &mut Meetings) {
        let caches = &self.family.caches;
        command(out, EVENT_WRITE, [CS_PARTIAL_FLUSH]);
        if self.has_several_dies() {
            self.flush(out, caches.write_back_l2);
            meetings.held += 1;
            add_one(out, meetings.counters);
            wait_for(out, meetings.counters, meetings.held * self.dies);
        }
        let is_l2_stale = self.has_several_dies() || scope == Scope::System;
        self.flush(
            out,
            caches.invalidate_near | if is_l2_stale { caches.invalidate_l2 } else { 0 },
        );
    }

    /// Appends the commands that end a buffer. They wait for its dispatches, since the packet would
    /// otherwise complete before them.
    pub fn end(self, out: &mut impl Extend<u32>, meetings: Meetings) {
        const FIRST_DIE: u32 = 1 << 24;
        const RESET_WORDS: u32 = 7 + 6;
        const TO_MEMORY_CONFIRMED: u32 = 5 << 8 | 1 << 20;
        command(out, EVENT_WRITE, [CS_PARTIAL_FLUSH]);
        if meetings.held > 0 {
            // The first counter can be cleared only when no die still waits on it.
            let ([low, high], ended) = (halves(meetings.counters), meetings.counters + 4);
            add_one(out, ended);
            command(out, PRED_EXEC, [FIRST_DIE | RESET_WORDS]);
            wait_for(out, ended, self.dies);
            command(out, WRITE_DATA, [TO_MEMORY_CONFIRMED, low, high, 0, 0]);
        }
    }

    /// Applies the cache `operations` to all addresses.
    fn flush(self, out: &mut impl Extend<u32>, operations: u32) {
        match self.family.caches.is_last_word {
            true => command(out, ACQUIRE_MEM, [0, !0, 0xff, 0, 0, POLL_INTERVAL, operations]),
            false => command(out, ACQUIRE_MEM, [operations, !0, 0xff, 0, 0, POLL_INTERVAL]),
        }
    }
}

fn add_one(out: &mut impl Extend<u32>, counter: u64) {
    const ADD_32: u32 = 15;
    let [low, high] = halves(counter);
    command(out, ATOMIC_MEM, [ADD_32, low, high, 1, 0, 0, 0, POLL_INTERVAL]);
}

fn wait_for(out: &mut impl Extend<u32>, counter: u64, least: u32) {
    const MEMORY_AT_LEAST: u32 = 1 << 4 | 5;
    let [low, high] = halves(counter);
    command(out, WAIT_REG_MEM, [MEMORY_AT_LEAST, low, high, least, !0, POLL_INTERVAL]);
}
