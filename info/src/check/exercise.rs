//! What a child does to one GPU. It says each step before it takes it, and sets no deadline: the
//! parent has one, and names the step that never ended.

use std::fmt::Display;
use std::io::Write;
use std::mem::ManuallyDrop;
use std::time::Duration;
use std::{io, thread};

use anyhow::{Context, Result, bail};
use hsa::aql::{BarrierAnd, Packet};
use hsa::{Buffer, Condition, Gpu, Grain, Placement, Pool, PoolAccess, RawQueue, Runtime, Signal};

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

/// The last step in each pool, whose name follows.
pub const IN_POOL: &str = "copy to and from the ";

/// Many pages, and little beside a running job's memory.
const WORDS: usize = 1 << 16;

/// Exercises GPU `index` alone or, given any, with its `peers`. It ends the process.
pub fn run(index: usize, peers: &[usize]) -> ! {
    match exercise(index, peers) {
        Ok(()) => finish(DONE, ""),
        Err(error) => finish(ERROR, format_args!("{error:#}")),
    }
}

/// Two threads may come here. The first to do so ends the process.
fn finish(tag: &str, text: impl Display) -> ! {
    let _only_one = io::stdout().lock();
    say(tag, text.to_string().replace('\n', " "));
    program::exit((tag != DONE).into())
}

/// The GPUs, each with whether this process uses it. The runtime opens them all.
#[derive(Clone)]
struct Watch(Vec<(Gpu, bool)>);

impl Watch {
    /// Ends the process if a GPU is lost. A reset of one stops them all.
    fn look(&self) {
        let Some(fault) = self.0.iter().find_map(|(gpu, _)| gpu.fault()) else { return };
        let is_bystander =
            |(gpu, is_used): &(Gpu, bool)| !is_used && gpu.to_string() == fault.gpu();
        match (fault.address(), self.0.iter().position(is_bystander)) {
            (Some(address), _) => finish(
                ERROR,
                format_args!("memory fault at address {address:#x}: {}", fault.reason()),
            ),
            (None, Some(other)) => {
                finish(DISTURBED, format_args!("the driver reset GPU {other} meanwhile"))
            }
            (None, None) => {
                finish(ERROR, format_args!("the driver reset the GPU: {}", fault.reason()))
            }
        }
    }

    /// ROCr's own fill never returns on a lost GPU, so a thread looks too.
    fn start(&self) -> io::Result<()> {
        let watch = self.clone();
        let keep_looking = move || loop {
            thread::sleep(Duration::from_millis(10));
            watch.look();
        };
        thread::Builder::new().spawn(keep_looking).map(drop)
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
    let watch = Watch((0..).zip(&gpus).map(|(at, gpu)| (gpu.clone(), is_used(at))).collect());
    watch.start()?;
    take_steps(&runtime, &gpus, index, peers).inspect_err(|_| watch.look())
}

fn take_steps(runtime: &Runtime, gpus: &[Gpu], index: usize, peers: &[usize]) -> Result<()> {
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
    let status = unsafe { gpu.api().hsa_amd_memory_fill(buffer.as_ptr().cast(), FILL, WORDS) };
    let (call, subject) = ("hsa_amd_memory_fill", gpu.to_string());
    hsa::Status::check(status).map_err(|status| hsa::Error::Call { call, subject, status })?;
    compare(&buffer, &vec![FILL; WORDS])?;
    say(STEP, format_args!("{IN_POOL}{pool}"));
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
    let near = gpu.memory(Placement::device().granted_to(peer))?.zeros(WORDS)?;
    copy_both_ways(near, peer.memory(Placement::device().granted_to(gpu))?.zeros(WORDS)?)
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
