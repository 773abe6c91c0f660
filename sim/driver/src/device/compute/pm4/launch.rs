//! One die's share of a dispatch, and memory as its waves see it.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use hsa_sim_isa::{Fault, Platform, Progress, Run, Scope, Stop, WaveSync};

use super::super::diagnosis;
use super::super::error::{Problem, not_modelled};
use super::super::unit::Unit;
use super::super::work::{INSTRUCTIONS_PER_TURN, judge};
use crate::device::queue::Turn;

/// The bytes for which one write is remembered.
const LINE: u64 = 64;

pub struct Launch {
    /// It counts the die's dispatches, from 1.
    pub number: u64,
    run: Box<Run>,
    has_trap_handler: bool,
    paths: Paths,
}

struct Paths {
    /// As `Caches::units_of_die` gives them, or `None` if all memory is to be coherent.
    units: Option<[usize; 3]>,
    /// The lines that it has written. It reads those from the L2, while the vector cache keeps its
    /// old copy for later dispatches, as another compute unit's would.
    written: BTreeSet<u64>,
}

impl Launch {
    pub fn new(number: u64, run: Run, has_trap_handler: bool, units: Option<[usize; 3]>) -> Self {
        let paths = Paths { units, written: BTreeSet::new() };
        Self { number, run: Box::new(run), has_trap_handler, paths }
    }

    pub fn advance(&mut self, turn: &mut Turn<'_>) -> Result<Progress, Problem> {
        let had_overrun = self.run.group_memory_overrun().is_some();
        let mut view = View { unit: Unit { turn, cache: None }, paths: &mut self.paths };
        let outcome = self.run.resume(&mut view, INSTRUCTIONS_PER_TURN);
        let entry = self.run.descriptor().entry();
        if matches!(outcome, Err(Stop::Trap { .. })) && !self.has_trap_handler {
            return Err(not_modelled(format!(
                "{} has trapped, but its PM4 dispatch left TRAP_PRESENT clear in \
                 COMPUTE_PGM_RSRC2. A GPU would ignore the trap",
                diagnosis::describe(&mut turn.bus, entry)
            )));
        }
        judge(&mut turn.bus, &self.run, entry, had_overrun, outcome)
    }
}

enum Way {
    Scalar,
    Vector,
    Past,
}

struct View<'a, 'b> {
    unit: Unit<'a, 'b>,
    paths: &'a mut Paths,
}

impl<'a, 'b> View<'a, 'b> {
    fn by(&mut self, way: Way) -> &mut Unit<'a, 'b> {
        self.unit.cache = self.paths.units.map(|units| units[way as usize]);
        &mut self.unit
    }

    fn for_writing(&mut self, address: u64, size: usize) -> &mut Unit<'a, 'b> {
        self.paths.written.extend(lines(address, size));
        self.by(Way::Past)
    }
}

fn lines(address: u64, size: usize) -> RangeInclusive<u64> {
    address / LINE..=address.saturating_add(size.max(1) as u64 - 1) / LINE
}

impl Platform for View<'_, '_> {
    fn fetch(&mut self, address: u64, bytes: &mut [u8]) -> Result<(), Fault> {
        self.unit.fetch(address, bytes)
    }

    fn read(&mut self, address: u64, bytes: &mut [u8], scope: Scope) -> Result<(), Fault> {
        let is_written = self.paths.written.range(lines(address, bytes.len())).next().is_some();
        self.by(if is_written { Way::Past } else { Way::Vector }).read(address, bytes, scope)
    }

    fn read_scalar(&mut self, address: u64, bytes: &mut [u8], scope: Scope) -> Result<(), Fault> {
        self.by(Way::Scalar).read(address, bytes, scope)
    }

    fn write(&mut self, address: u64, bytes: &[u8], scope: Scope) -> Result<(), Fault> {
        self.for_writing(address, bytes.len()).write(address, bytes, scope)
    }

    fn update(
        &mut self,
        address: u64,
        size: usize,
        change: &dyn Fn(u64) -> u64,
    ) -> Result<u64, Fault> {
        self.for_writing(address, size).update(address, size, change)
    }

    fn acquire(&mut self, scope: Scope) {
        self.unit.acquire(scope);
    }

    fn release(&mut self, scope: Scope) {
        self.unit.release(scope);
    }

    fn interrupt(&mut self, payload: u32) {
        self.unit.interrupt(payload);
    }

    fn clock(&mut self) -> u64 {
        self.unit.clock()
    }

    fn wave_sync(&mut self) -> Option<&mut WaveSync> {
        self.unit.wave_sync()
    }
}
