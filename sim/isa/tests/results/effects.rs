//! What kernels do besides computing: traps, interrupts, and what they ask of the caches.

use hsa_sim_isa::{Processor, Scope, Stop};
use libtest_mimic::Failed;

use crate::code_object::CodeObject;
use crate::compare;
use crate::gpu::{self, Ended, Launch, OPERANDS};
use crate::memory::Event;
use crate::toolchain::{self, Build};

/// Offsets in the common buffer, as in `probes/effects.c`.
const FLAG: u64 = 0;
const PAYLOAD: u64 = 64;

type Check = fn(Ended) -> Result<(), Failed>;

const CHECKS: [(&str, Check); 15] = [
    ("trap", stops_at_the_trap),
    ("debug_trap", goes_on),
    ("interrupt", interrupts_once),
    ("agent_load", |ended| loads(ended, Scope::Agent)),
    ("agent_store", |ended| stores(ended, Scope::Agent)),
    ("agent_acquire_load", |ended| acquires(ended, Scope::Agent)),
    ("agent_acquire_fence", |ended| acquires(ended, Scope::Agent)),
    ("agent_release_store", |ended| releases(ended, Scope::Agent)),
    ("agent_release_fence", |ended| releases(ended, Scope::Agent)),
    ("system_load", |ended| loads(ended, Scope::System)),
    ("system_store", |ended| stores(ended, Scope::System)),
    ("system_acquire_load", |ended| acquires(ended, Scope::System)),
    ("system_acquire_fence", |ended| acquires(ended, Scope::System)),
    ("system_release_store", |ended| releases(ended, Scope::System)),
    ("system_release_fence", |ended| releases(ended, Scope::System)),
];

pub fn check(build: Build) -> Result<(), Failed> {
    let code = CodeObject::compile(&toolchain::source("probes/effects.c"), build)?;
    let verdicts = CHECKS.into_iter().map(|(kernel, check)| {
        let (grid, operands) = ([1; 3], vec![[0; OPERANDS]]);
        let launch = Launch { kernel: kernel.into(), grid, workgroup: grid, seed: 0, operands };
        (kernel, gpu::run(&code, &launch).and_then(check))
    });
    compare::report(&code, verdicts)
}

fn require(holds: bool, complaint: &str, ended: &Ended) -> Result<(), Failed> {
    if holds { Ok(()) } else { Err(format!("{complaint}: {:x?}", ended.events).into()) }
}

fn stops_at_the_trap(ended: Ended) -> Result<(), Failed> {
    match ended.stop {
        Some(Stop::Trap { .. }) => require(ended.outcome.common[0] == 1, "wrong place", &ended),
        stop => Err(format!("it ended with {stop:x?}").into()),
    }
}

fn goes_on(ended: Ended) -> Result<(), Failed> {
    let ended = ended.finished()?;
    require(ended.outcome.common[0] == 2, "it ended early", &ended)
}

fn interrupts_once(ended: Ended) -> Result<(), Failed> {
    let ended = ended.finished()?;
    let interrupts = ended.events.iter().filter(|event| matches!(event, Event::Interrupt(_)));
    require(interrupts.eq([&Event::Interrupt(0x5a)]), "not one interrupt with 0x5a", &ended)
}

/// When the word at `offset` of the common buffer was accessed, and in which scope.
fn access(ended: &Ended, offset: u64) -> Result<(usize, Scope), Failed> {
    let found = ended.events.iter().enumerate().find_map(|(time, event)| match *event {
        Event::Read(address, scope) | Event::Write(address, scope) => {
            (address == ended.common_address + offset).then_some((time, scope))
        }
        _ => None,
    });
    Ok(found.ok_or_else(|| format!("offset {offset} was never accessed"))?)
}

/// The scope that an instruction can name. Where the code for the GPU and for the system is the
/// same, the system is reached only through memory that is not cached at all.
fn nameable(scope: Scope, ended: &Ended, can_name_system: &[Processor]) -> Scope {
    if can_name_system.contains(&ended.processor) { scope } else { Scope::Agent }
}

const ACCESSES_NAME_SYSTEM: &[Processor] =
    &[Processor::Gfx942, Processor::Gfx950, Processor::Gfx1201];
const FENCES_NAME_SYSTEM: &[Processor] =
    &[Processor::Gfx90a, Processor::Gfx942, Processor::Gfx950, Processor::Gfx1201];

fn loads(ended: Ended, scope: Scope) -> Result<(), Failed> {
    let ended = ended.finished()?;
    let scope = nameable(scope, &ended, ACCESSES_NAME_SYSTEM);
    require(access(&ended, FLAG)?.1 == scope, "the flag is read in another scope", &ended)
}

fn stores(ended: Ended, scope: Scope) -> Result<(), Failed> {
    let ended = ended.finished()?;
    let scope = nameable(scope, &ended, ACCESSES_NAME_SYSTEM);
    require(access(&ended, FLAG)?.1 == scope, "the flag is written in another scope", &ended)
}

/// The payload is read after the flag, and after the caches were dropped.
fn acquires(ended: Ended, scope: Scope) -> Result<(), Failed> {
    let ended = ended.finished()?;
    let scope = nameable(scope, &ended, FENCES_NAME_SYSTEM);
    let ((flag, _), (payload, read)) = (access(&ended, FLAG)?, access(&ended, PAYLOAD)?);
    let between = ended.events.get(flag..payload).ok_or("the payload was read first")?;
    let dropped = between.iter().any(|event| matches!(*event, Event::Acquire(of) if of == scope));
    require(read == Scope::Workgroup, "a plain load passes the caches", &ended)?;
    require(dropped, "the payload may be stale", &ended)
}

/// The payload is written through, or written back before the flag is set. Some processors have
/// no instruction to write back with, so either will do.
fn releases(ended: Ended, scope: Scope) -> Result<(), Failed> {
    let ended = ended.finished()?;
    let scope = nameable(scope, &ended, FENCES_NAME_SYSTEM);
    let ((flag, _), (payload, written)) = (access(&ended, FLAG)?, access(&ended, PAYLOAD)?);
    let between = ended.events.get(payload..flag).ok_or("the flag was written first")?;
    let flushed = between.iter().any(|event| matches!(*event, Event::Release(to) if to == scope));
    require(flushed || written == scope, "the payload may stay in a cache", &ended)
}
