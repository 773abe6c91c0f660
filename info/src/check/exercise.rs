//! What a child does to one GPU. It says each step before it takes it, and sets no deadline: the
//! parent has one, and names the step that never ended.

use std::ffi::c_void;
use std::fmt::Display;
use std::io::{self, Write};
use std::mem::ManuallyDrop;
use std::ptr;
use std::sync::OnceLock;

use anyhow::{Context, Result, anyhow, bail};
use hsa::aql::{BarrierAnd, Packet};
use hsa::{
    Buffer, Condition, Gpu, Grain, Placement, Pool, PoolAccess, RawQueue, Runtime, Signal, sys,
};
use hsa_core::call;

use crate::program;

/// These start the child's own lines, which ROCr's may come between.
pub const STEP: &str = "@step ";
/// Takes back the last step, which these GPUs cannot take.
pub const SKIPPED: &str = "@skipped";
pub const ERROR: &str = "@error ";
/// What stopped it was no fault of its GPU's.
pub const DISTURBED: &str = "@disturbed ";
pub const DONE: &str = "@done";

/// The first step, which is not any one GPU's.
pub const OPENING: &str = "open the runtime";
/// The peer's index follows.
pub const WITH_PEER: &str = "copy to and from GPU ";

/// Many pages, and little beside a running job's memory.
const WORDS: usize = 1 << 16;

/// Exercises GPU `index` alone or, given any, with its `peers`. It ends the process.
pub fn run(index: usize, peers: &[usize]) -> ! {
    finish(exercise(index, peers))
}

fn finish(outcome: Result<()>) -> ! {
    match &outcome {
        Ok(()) => say(DONE, ""),
        Err(error) => say(ERROR, format!("{error:#}").replace('\n', " ")),
    }
    program::exit(outcome.is_err().into())
}

/// Each GPU, by its index, and whether this process uses it. The runtime opens them all.
static GPUS: OnceLock<Vec<(u64, bool)>> = OnceLock::new();

/// Says in one line what ROCr would say in many before it aborts.
unsafe extern "C" fn on_event(
    event: *const sys::hsa_amd_event_t,
    _: *mut c_void,
) -> sys::hsa_status_t {
    // SAFETY: ROCr passes an event that lasts for the call.
    let event = unsafe { &*event };
    match event.event_type {
        sys::HSA_AMD_GPU_MEMORY_FAULT_EVENT => {
            // SAFETY: this type of event has this member.
            let address = unsafe { event.__bindgen_anon_1.memory_fault.virtual_address };
            finish(Err(anyhow!("memory fault at address {address:#x}")))
        }
        sys::HSA_AMD_GPU_HW_EXCEPTION_EVENT => {
            // SAFETY: this type of event has this member.
            let agent = unsafe { event.__bindgen_anon_1.hw_exception.agent };
            let mut gpus = GPUS.get().into_iter().flatten();
            if let Some(other) = gpus.position(|&gpu| gpu == (agent.handle, false)) {
                say(DISTURBED, format_args!("the driver reset GPU {other} meanwhile"));
                program::exit(1);
            }
            finish(Err(anyhow!("the driver reset the GPU")))
        }
        _ => sys::HSA_STATUS_ERROR,
    }
}

fn say(kind: &str, text: impl Display) {
    // ROCr's last words may lack their line feed.
    let _ = io::stdout().write_all(format!("\n{kind}{text}\n").as_bytes());
}

fn exercise(index: usize, peers: &[usize]) -> Result<()> {
    say(STEP, OPENING);
    let runtime = Runtime::open()?;
    let gpus = runtime.gpus()?;
    let is_used = |at: usize| at == index || peers.contains(&at);
    GPUS.get_or_init(|| {
        (0..).zip(&gpus).map(|(at, gpu)| (gpu.raw().handle, is_used(at))).collect()
    });
    // SAFETY: the handler uses no data, and is part of the program.
    unsafe {
        call!(*runtime, hsa_amd_register_system_event_handler(Some(on_event), ptr::null_mut()))?
    };
    let gpu_at = |index: usize| gpus.get(index).with_context(|| format!("GPU {index} is gone"));
    let gpu = gpu_at(index)?;
    for &peer in peers {
        copy_with_peer(gpu, gpu_at(peer)?, peer)?;
    }
    if peers.is_empty() {
        round_trip(gpu)?;
        let cpus = runtime.agents()?.into_iter().filter(hsa::Agent::is_cpu);
        for owner in [gpu.agent().clone()].into_iter().chain(cpus) {
            for pool in Pool::all(&owner)? {
                if pool.is_allocatable()? && pool.size()? > 0 && reaches(gpu, &pool)? {
                    use_pool(gpu, &pool)?;
                }
            }
        }
    }
    Ok(())
}

fn reaches(gpu: &Gpu, pool: &Pool) -> Result<bool> {
    Ok(pool.access(gpu)? != PoolAccess::NEVER)
}

fn round_trip(gpu: &Gpu) -> Result<()> {
    say(STEP, "make a queue");
    let done = ManuallyDrop::new(Signal::new(gpu.instance(), 1)?);
    let mut queue = RawQueue::new(gpu, gpu.queue_min_size()?)?;
    say(STEP, "round-trip a packet");
    let packet = Packet::from(BarrierAnd::default()).completion(done.raw().handle);
    // SAFETY: the packet refers only to the signal, which is never destroyed.
    unsafe { queue.push(packet) }.ok().context("the new queue is full")?;
    queue.ring_doorbell();
    queue.wait_for_signal(&done, Condition::Less(1), None)?;
    Ok(())
}

fn use_pool(gpu: &Gpu, pool: &Pool) -> Result<()> {
    const FILL: u32 = 0x5a3c_96e1;
    say(STEP, format_args!("allocate from the {pool}"));
    let buffer = gpu.memory(pool)?.zeros::<u32>(WORDS)?;
    say(STEP, format_args!("fill the {pool}"));
    // SAFETY: the buffer has that many words, nothing else uses it, and the call waits for the end.
    unsafe { call!(gpu, hsa_amd_memory_fill(buffer.as_ptr().cast(), FILL, WORDS))? };
    compare(&buffer, &vec![FILL; WORDS])?;
    say(STEP, format_args!("copy to and from the {pool}"));
    copy_both_ways(gpu.zeros(WORDS)?, buffer)
}

fn copy_with_peer(gpu: &Gpu, peer: &Gpu, index: usize) -> Result<()> {
    say(STEP, format_args!("{WITH_PEER}{index}"));
    let (own, theirs) =
        (Pool::with_grain(gpu, Grain::Coarse)?, Pool::with_grain(peer, Grain::Coarse)?);
    if !reaches(gpu, &theirs)? || !reaches(peer, &own)? {
        say(SKIPPED, "");
        return Ok(());
    }
    // Each GPU copies from its own memory to the other's.
    let near = gpu.memory(Placement::device().shared_with(peer))?.zeros(WORDS)?;
    copy_both_ways(near, peer.memory(Placement::device().shared_with(gpu))?.zeros(WORDS)?)
}

fn copy_both_ways(mut from: Buffer<u32>, mut to: Buffer<u32>) -> Result<()> {
    for seed in [0x9e37_79b9u32, 0x85eb_ca6b] {
        let pattern = Vec::from_iter((1..=WORDS as u32).map(|word| word.wrapping_mul(seed)));
        from.copy_from(&pattern)?;
        to.copy_from(&from)?;
        compare(&to, &pattern)?;
        std::mem::swap(&mut from, &mut to);
    }
    Ok(())
}

fn compare(buffer: &Buffer<u32>, expected: &[u32]) -> Result<()> {
    let found = buffer.to_vec()?;
    if found == expected {
        return Ok(());
    }
    let word = found.iter().zip(expected).take_while(|(found, expected)| found == expected).count();
    bail!("wrong data: word {word} is {:#010x}, not {:#010x}", found[word], expected[word])
}
