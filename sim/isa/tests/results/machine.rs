//! How the machine treats kernels that wait for each other, rely on luck or go astray.

use std::collections::BTreeSet;

use hsa_sim_isa::{Descriptor, Processor, Stop};
use libtest_mimic::Failed;

use crate::code_object::CodeObject;
use crate::compare;
use crate::gpu::{self, Ended, Launch, OPERANDS, RESULTS};
use crate::memory::{Event, Memory};
use crate::toolchain::{self, Build};

/// As in `support/kernel.h`.
const GROUP_SIZE: u32 = 128;
const GROUPS: u32 = 6;

/// A kernel of `probes/machine.c`.
struct Probe<'a> {
    code: &'a CodeObject,
    kernel: &'a str,
}

type Check = fn(&Probe) -> Result<(), Failed>;

const CHECKS: &[(&str, Check)] = &[
    ("sleeping_relay", every_wave_gets_its_turn),
    ("spinning_relay", every_wave_gets_its_turn),
    ("grid_barrier", |probe| probe.finish(1).map(drop)),
    ("naps", reports_sleep),
    ("arrival_order", the_seed_chooses_the_order),
    ("fresh_state", starts_with_junk),
    ("adjacent_stores", merges_lanes),
    ("clocks", time_passes),
    ("beyond_group_memory", reads_zero),
    ("flat_beyond_group_memory", violates_an_aperture),
    ("beyond_private_memory", violates_an_aperture),
    ("flat_beyond_private_memory", violates_an_aperture),
    ("flat_outside_apertures", violates_an_aperture),
    ("global_in_an_aperture", violates_an_aperture),
    ("unmapped", |probe| {
        probe.stops(|stop| matches!(stop, Stop::Fault(it) if it.address == 0x1000))
    }),
    ("no_such_format", is_illegal),
    ("halt", |probe| probe.stops(|stop| matches!(stop, Stop::Trap { .. }))),
    ("round_toward_zero", is_unknown),
    ("unallocated_register", is_unknown),
    ("naps", registers_limit_the_workgroup),
];

/// The checks for what only some processors have.
fn own_checks(processor: Processor) -> &'static [(&'static str, Check)] {
    match processor {
        Processor::Gfx90a | Processor::Gfx942 | Processor::Gfx950 => &[],
        Processor::Gfx1036 | Processor::Gfx1201 => {
            &[("end_of_code", is_illegal), ("zeros", is_illegal)]
        }
        Processor::Gfx1100 | Processor::Gfx1151 => &[
            ("end_of_code", is_illegal),
            ("zeros", is_illegal),
            ("simulated_trap", interrupts_and_traps),
        ],
    }
}

pub fn check(build: Build) -> Result<(), Failed> {
    let code = CodeObject::compile(&toolchain::source("probes/machine.c"), build)?;
    let checks = CHECKS.iter().chain(own_checks(build.target.processor()?));
    let verdicts = checks.map(|&(kernel, check)| (kernel, check(&Probe { code: &code, kernel })));
    compare::report(&code, verdicts)
}

impl Probe<'_> {
    fn run(&self, seed: u64) -> Result<Ended, Failed> {
        let items = GROUPS * GROUP_SIZE;
        let launch = Launch {
            kernel: self.kernel.into(),
            grid: [items, 1, 1],
            workgroup: [GROUP_SIZE, 1, 1],
            seed,
            operands: vec![[0; OPERANDS]; items as usize],
        };
        gpu::run(self.code, &launch)
    }

    fn finish(&self, seed: u64) -> Result<Ended, Failed> {
        self.run(seed)?.finished()
    }

    fn stops(&self, is_expected: fn(&Stop) -> bool) -> Result<(), Failed> {
        let stop = self.run(0)?.stop;
        require(stop.as_ref().is_some_and(is_expected), format!("it ended with {stop:x?}"))
    }

    fn waves(&self) -> u64 {
        (GROUPS * GROUP_SIZE / self.code.target.wave_size).into()
    }
}

fn require(holds: bool, complaint: impl std::fmt::Display) -> Result<(), Failed> {
    if holds { Ok(()) } else { Err(complaint.into()) }
}

fn every_wave_gets_its_turn(probe: &Probe) -> Result<(), Failed> {
    let count = probe.finish(1)?.outcome.common[0];
    require(count == probe.waves(), format!("{count} waves got through"))
}

fn reports_sleep(probe: &Probe) -> Result<(), Failed> {
    // Once for each nap, and only when every workgroup has had its turn.
    let sleeps = probe.finish(0)?.sleeps;
    require(sleeps == 3, format!("it slept {sleeps} times"))
}

fn the_seed_chooses_the_order(probe: &Probe) -> Result<(), Failed> {
    let order =
        |seed| Ok(probe.finish(seed)?.outcome.common[1..][..probe.waves() as usize].to_vec());
    let orders: Vec<_> = (0..16).map(order).collect::<Result<_, Failed>>()?;
    require(order(0)? == orders[0], "one seed gave two orders")?;
    for order in &orders {
        let is_complete =
            order.iter().copied().collect::<BTreeSet<_>>().into_iter().eq(0..probe.waves());
        require(is_complete, format!("{order:?} misses a wave"))?;
    }
    let per_group = probe.waves() / u64::from(GROUPS);
    require(orders.iter().any(|order| order[0] / per_group != 0), "one workgroup is always first")?;
    require(orders.iter().any(|order| order[0] % per_group != 0), "one wave is always first")
}

fn starts_with_junk(probe: &Probe) -> Result<(), Failed> {
    let results = probe.finish(0)?.outcome.results;
    let mut first_items = results.chunks(RESULTS).step_by(GROUP_SIZE as usize);
    require(first_items.all(|row| !row[..4].contains(&0)), "something starts as zero")
}

fn merges_lanes(probe: &Probe) -> Result<(), Failed> {
    let events = probe.finish(0)?.events;
    let writes = events.iter().filter(|event| matches!(event, Event::Write(..))).count();
    require(writes as u64 == probe.waves(), format!("it took {writes} writes"))
}

fn time_passes(probe: &Probe) -> Result<(), Failed> {
    let elapsed = &probe.finish(0)?.outcome.results[..2];
    require(elapsed.iter().all(|ticks| (1..10).contains(ticks)), format!("it took {elapsed:?}"))
}

fn reads_zero(probe: &Probe) -> Result<(), Failed> {
    require(probe.finish(0)?.outcome.results[0] == 0, "the store was kept")
}

fn violates_an_aperture(probe: &Probe) -> Result<(), Failed> {
    probe.stops(|stop| matches!(stop, Stop::ApertureViolation { .. }))
}

fn interrupts_and_traps(probe: &Probe) -> Result<(), Failed> {
    let Ended { stop, events, .. } = probe.run(0)?;
    let is_right =
        matches!(stop, Some(Stop::Trap { .. })) && events.contains(&Event::Interrupt(0x400));
    require(is_right, format!("it ended with {stop:x?} after {events:x?}"))
}

fn is_illegal(probe: &Probe) -> Result<(), Failed> {
    probe.stops(|stop| matches!(stop, Stop::Illegal { .. }))
}

fn is_unknown(probe: &Probe) -> Result<(), Failed> {
    probe.stops(|stop| matches!(stop, Stop::Unknown { .. }))
}

fn registers_limit_the_workgroup(probe: &Probe) -> Result<(), Failed> {
    /// Where a descriptor counts its vector registers, in the low six bits.
    const RESOURCES: u64 = 48;
    let (target, mut memory) = (probe.code.target, Memory::default());
    let (processor, address) =
        (target.processor()?, probe.code.load(&mut memory, probe.kernel)?.descriptor);
    let largest = |memory: &mut Memory| {
        let descriptor = Descriptor::read(memory, address)?;
        Ok::<_, Failed>((1..2048).rfind(|&items| descriptor.fits(processor, items)))
    };
    require(largest(&mut memory)? == Some(1024), "a small kernel has another limit")?;

    let granules = if target.is_widened() { 64 } else { 32 };
    let count = &mut memory.bytes(address + RESOURCES, 1)?[0];
    *count = *count & !63 | (granules - 1);
    // With 256 registers, each of four SIMDs holds two waves of 64 or four of 32. From gfx11 on
    // there are half as many registers again, but it rounds the kernel's up to 264.
    let expected = if target.version >= 110000 && target.wave_size == 32 { 640 } else { 512 };
    let found = largest(&mut memory)?;
    require(found == Some(expected), format!("the limit is {found:?}"))
}
